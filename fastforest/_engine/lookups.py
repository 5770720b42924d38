"""The tables with which the engine works out derived columns. See cpp/shared/lookups.hpp."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.grids import SPREAD, Grid, build_grids, order_hashes
from fastforest._model import Forest
from fastforest._model.lookups import Lookups, TermKind
from fastforest._model.ragged import starts_of, take_lists


class LookupTables(NamedTuple):
    """An input is what one or more terms make of a feature. The hashes come first."""

    input_features: NDArray[np.int32]
    input_kinds: NDArray[np.uint8]
    input_operands: NDArray[np.float64]
    key_lists: NDArray[np.int64]
    buckets: NDArray[np.uint32]
    keys: NDArray[np.uint64]
    searches: NDArray[np.int64]
    term_inputs: NDArray[np.int64]
    term_weights: NDArray[np.uint64]
    lines: NDArray[np.uint8]
    grids: NDArray[np.uint32]
    axes: NDArray[np.uint32]
    cells: NDArray[np.uint8]
    spread: int
    n_hashes: int
    n_inputs: int
    n_searches: int
    n_grids: int
    n_columns: int
    n_features: int


def build_lookup_tables(forest: Forest, lookups: Lookups) -> LookupTables:
    """Lay each lookup out as a grid where that is small, and index the keys of the others."""
    is_test = lookups.term_kinds != TermKind.HASH
    operand_bits = lookups.term_operands.view(np.int64) * is_test
    terms = np.column_stack([is_test, lookups.term_features, lookups.term_kinds, operand_bits])
    _, firsts, term_inputs = np.unique(terms, axis=0, return_index=True, return_inverse=True)
    term_inputs = term_inputs.ravel().astype(np.int64)

    known = order_hashes(lookups)
    grids = build_grids(lookups, known)
    searched = np.flatnonzero([index not in grids for index in range(len(lookups.key_starts) - 1)])
    key_lists = [hashes.keys for _, hashes in sorted(known.items())]
    key_lists += [lookups.keys[slice(*lookups.key_starts[i : i + 2])] for i in searched]
    bounds = (lookups.term_starts, lookups.column_starts)
    spans = [part for starts in bounds for part in (starts[:-1], np.diff(starts))]
    return LookupTables(
        lookups.term_features[firsts],
        lookups.term_kinds[firsts],
        lookups.term_operands[firsts],
        *_index_keys(key_lists),
        np.column_stack([*spans, lookups.line_starts[:-1]])[searched],
        term_inputs,
        lookups.term_weights,
        lookups.lines,
        *_pack_grids(lookups, grids, term_inputs),
        spread=SPREAD,
        n_hashes=len(known),
        n_inputs=len(firsts),
        n_searches=len(searched),
        n_grids=len(grids),
        n_columns=lookups.n_columns,
        n_features=forest.inputs.n_features,
    )


def _index_keys(
    key_lists: Sequence[NDArray[np.uint64]],
) -> tuple[NDArray[np.int64], NDArray[np.uint32], NDArray[np.uint64]]:
    """Index each list by its keys' top bits, which are as good as random."""
    counts = np.array([len(keys) for keys in key_lists], np.int64)
    bits = np.frexp(counts)[1].astype(np.int64) + 1
    starts = starts_of(1 << bits)
    buckets = np.zeros(starts[-1], np.uint32)
    for index, keys in enumerate(key_lists):
        tops = (keys >> np.uint64(64 - bits[index])).astype(np.int64)
        # The last key is in the last bucket, so every bucket is counted.
        buckets[starts[index] + 1 : starts[index + 1]] = np.bincount(tops).cumsum()[:-1]
    entries = np.column_stack([starts_of(counts)[:-1], counts - 1, starts[:-1], 64 - bits])
    return entries, buckets, np.concatenate(key_lists)


def _pack_grids(
    lookups: Lookups, grids: dict[int, Grid], term_inputs: NDArray[np.int64]
) -> tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint8]]:
    """Put grids of one shape together, so that the branches of a single row are foreseen."""
    order = sorted(grids, key=lambda index: (len(grids[index].strides), len(grids[index].cells)))
    entries = [
        (len(grids[index].strides), lookups.column_starts[index], *grids[index].cells.shape)
        for index in order
    ]
    terms = take_lists(lookups.term_starts, np.array(order, np.int64))[1]
    strides = [stride for index in order for stride in grids[index].strides]
    cells: list[NDArray[Any]] = [grids[index].cells.ravel() for index in order]
    return (
        np.array(entries, np.uint32),
        np.column_stack([term_inputs[terms], strides]).astype(np.uint32),
        # Small grids are read 16 bytes at a time.
        np.concatenate([*cells, np.zeros(16, np.uint8)]),
    )
