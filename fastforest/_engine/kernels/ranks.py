"""The search trees in which the vector kernels rank a row's values."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._model import Forest
from fastforest._model.aligned import zeros_on_cache_lines
from fastforest._model.ragged import owners_of, starts_of

_BYTE_LEVELS = CONSTANTS["kByteLevels"]
_BIAS = CONSTANTS["kPlaneBias"]

Integers = NDArray[np.integer[Any]]
Keys = NDArray[np.unsignedinteger[Any]]


class RankTables(NamedTuple):
    """See cpp/shared/ranks.hpp."""

    keys: NDArray[np.unsignedinteger[Any]]
    starts: NDArray[np.int64]
    levels: NDArray[np.int32]
    counts: NDArray[np.int32]
    """How many entries of each tree are not padding."""
    words: NDArray[np.uint32]
    bytes: NDArray[np.uint8]
    top_starts: NDArray[np.uint32]


def build_ranks(forest: Forest, keys: Keys, counts: Integers) -> RankTables:
    """Return the tables for each column's `counts` distinct keys, ascending from 0."""
    levels = np.frexp(counts)[1].astype(np.int64)
    firsts = starts_of(counts)
    owners = owners_of(firsts)
    positions = _positions(np.arange(len(keys)) - firsts[owners], levels[owners])

    # With the largest first, no small top straddles two chunks of 16. A spare chunk follows.
    sizes = 1 << np.minimum(levels, _BYTE_LEVELS)
    order, top_starts = np.argsort(-sizes, kind="stable"), np.empty_like(sizes)
    top_starts[order] = starts_of(sizes[order])[:-1]
    tops = zeros_on_cache_lines(64 * (sizes.sum() // 16 + 2)).view("<u4")
    tops[:] = 2**32 - 1
    is_top = positions < 2**_BYTE_LEVELS
    short = keys[is_top] if keys.itemsize == 4 else _rounded(keys[is_top], forest.inputs.zero_band)
    tops[(top_starts[owners] + positions)[is_top]] = short
    cut = np.ascontiguousarray(tops.view(np.uint8).reshape(-1, 16, 4).transpose(0, 2, 1) ^ _BIAS)
    if keys.dtype == tops.dtype and levels.max(initial=0) <= _BYTE_LEVELS:
        # The tops are the whole trees, so one copy serves.
        trees, starts = tops, top_starts
    else:
        # No tree has a position 0, so each overlaps the one before by that.
        starts = starts_of((1 << levels) - 1)
        trees = np.full(starts[-1] + 1, np.iinfo(keys.dtype).max, keys.dtype)
        trees[starts[owners] + positions] = keys
        starts = starts[:-1]
    return RankTables(
        trees,
        starts,
        levels.astype(np.int32),
        counts.astype(np.int32),
        tops,
        cut,
        top_starts.astype(np.uint32),
    )


def ranks_of_keys(tables: RankTables, keys: Integers) -> Integers:
    """Return the rank of one key for each column."""
    at: Integers = np.ones(len(keys), np.int64)
    for level in range(tables.levels.max(initial=0)):
        going = np.flatnonzero(tables.levels > level)
        at[going] = 2 * at[going] + (tables.keys[tables.starts[going] + at[going]] < keys[going])
    ranks: Integers = at - (1 << tables.levels.astype(np.int64))
    return ranks


def keys_of_ranks(tables: RankTables, columns: Integers, ranks: Integers) -> Keys:
    """Return the highest key that has each rank in its column."""
    return tables.keys.take(tables.starts[columns] + _positions(ranks, tables.levels[columns]))


def _positions(ranks: Integers, levels: Integers) -> Integers:
    # The i-th smallest key, from 1, sits as many levels above the last as i has trailing zeros.
    i = ranks + 1
    return (i + (1 << levels)) // (2 * (i & -i))


def _rounded(keys: Keys, band: float) -> NDArray[np.int64]:
    """Return the float32 keys of float64 thresholds, for values that the band has not zeroed."""
    zero = np.uint64(2**63)
    values = np.where(keys >= zero, keys - zero, -keys).view(np.float64)
    # All the values in the band go the way that 0 goes.
    values = np.where(np.abs(values) <= band, np.where(values < 0, -band, band), values)
    with np.errstate(all="ignore"):
        floats = values.astype(np.float32)
    magnitudes = np.abs(floats).view(np.int32).astype(np.int64)
    magnitudes[magnitudes <= np.finfo(np.float32).tiny.view(np.int32)] = 0
    # Key 1 is above a missing value and below all others, and ties with none.
    return np.where(keys == 0, 1, 2**31 + np.where(values < 0, -magnitudes, magnitudes))
