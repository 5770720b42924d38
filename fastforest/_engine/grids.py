"""Lays lookups out as grids, with an axis for each term, so that a row needs no key or search.

A test's axis has two places. A hash's axis has one for each known hash of its feature, and a last
one for all others. A grid serves only if the known hashes account for every key of its lookup.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model.lookups import OTHER_KEY, OUTCOMES, Lookups, TermKind, all_sums, padded_width

SPREAD = 0x1E3779B97F4A7C15
"""Times a hash, it gives a key whose top bits are even."""
_MOST_PLACES = 2**16
_SPARE_CELLS, _CELLS_PER_KEY = 2**23, 16


class KnownHashes(NamedTuple):
    """Those of one feature, in the order of their keys."""

    hashes: NDArray[np.uint64]
    keys: NDArray[np.uint64]
    """Ascending, with `OTHER_KEY` after them."""


class Grid(NamedTuple):
    strides: list[int]
    cells: NDArray[np.uint8]
    """Shape (derived columns, places)."""


def order_hashes(lookups: Lookups) -> dict[int, KnownHashes]:
    """Give the known hashes of each hashed feature their places on its axis."""
    known = {}
    for feature, signed in lookups.known_hashes.items():
        hashes = signed.view(np.uint64)
        keys, firsts = np.unique(hashes * np.uint64(SPREAD), return_index=True)
        known[feature] = KnownHashes(hashes[firsts], np.append(keys, OTHER_KEY))
    return known


def build_grids(lookups: Lookups, known: dict[int, KnownHashes]) -> dict[int, Grid]:
    """Return the grids by the numbers of their lookups, as many as a budget of memory allows."""
    terms = zip(lookups.term_features.tolist(), lookups.term_kinds.tolist(), strict=True)
    hashes = [known[feature].hashes if kind == TermKind.HASH else None for feature, kind in terms]
    axes = [hashes[start:stop] for start, stop in pairwise(lookups.term_starts.tolist())]
    # Longer lists of axes are too large anyway, and their product is slow.
    shapes = [[2 if axis is None else len(axis) + 1 for axis in own[:64]] for own in axes]
    widths, line_starts = np.diff(lookups.column_starts), lookups.line_starts
    line_widths = padded_width(widths)
    grids, budget = {}, _SPARE_CELLS + _CELLS_PER_KEY * len(lookups.keys)
    for size, index in sorted((math.prod(shape), index) for index, shape in enumerate(shapes)):
        budget -= size * int(widths[index])
        if size > _MOST_PLACES or budget < 0:
            break
        keys = lookups.keys[lookups.key_starts[index] : lookups.key_starts[index + 1]]
        weights = lookups.term_weights[lookups.term_starts[index] :]
        if len(axes[index]) < 32 and (found := _find_lines(keys, axes[index], weights)) is not None:
            lines = lookups.lines[line_starts[index] : line_starts[index + 1]]
            cells = lines.reshape(-1, line_widths[index]).T[: widths[index]].take(found.ravel(), 1)
            strides = [math.prod(found.shape[axis + 1 :]) for axis in range(found.ndim)]
            grids[index] = Grid(strides, cells)
    return grids


def _find_lines(
    keys: NDArray[np.uint64], axes: list[NDArray[np.uint64] | None], weights: NDArray[np.uint64]
) -> NDArray[np.intp] | None:
    """Return the line of each place of a grid, or None if some key has no place."""
    values = [OUTCOMES if axis is None else axis for axis in axes]
    wanted = all_sums(own * weight for own, weight in zip(values, weights, strict=False))
    lines, other = keys.searchsorted(wanted), len(keys) - 1
    lines[keys[lines] != wanted] = other
    if not np.bincount(lines, minlength=other)[:other].all():
        return None
    found = np.full([2 if axis is None else len(axis) + 1 for axis in axes], other)
    found[tuple(slice(len(own)) for own in values)] = lines.reshape([len(own) for own in values])
    return found
