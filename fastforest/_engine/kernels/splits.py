"""A forest's splits in terms of ranks and leaf numbers, which both vector kernels work with."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model import Forest
from fastforest._model.ragged import distinct_pairs, owners_of, starts_of
from fastforest._model.structure import describe_splits

Integers = NDArray[np.integer[Any]]


class RankTables(NamedTuple):
    """See cpp/shared/ranks.hpp."""

    keys: NDArray[np.unsignedinteger[Any]]
    starts: NDArray[np.int64]
    levels: NDArray[np.int32]
    counts: NDArray[np.int32]
    """How many entries of each tree are not padding."""


class Splits(NamedTuple):
    """An item per split, tree by tree, in pre-order."""

    starts: NDArray[np.int64]
    tree: Integers
    depth: Integers
    lo: Integers
    mid: Integers
    hi: Integers
    column: Integers
    threshold: Integers
    """The highest rank that goes left or, for a category, the byte at which its set starts."""
    missing_right: Integers
    numeric: Integers
    """The indices of the splits that are not categorical."""
    exit_nodes: NDArray[np.uint32]
    """The nodes that stand for the leaves, where only the tops of trees are described."""


def read_splits(forest: Forest, depths: NDArray[np.int64]) -> tuple[Splits, RankTables]:
    """Describe the splits above each tree's depth, and rank each column's thresholds."""
    described, leaf_starts, leaf_nodes = describe_splits(
        forest.nodes, forest.node_starts, forest.column_bits, depths
    )
    node, lo, mid, hi, depth = described
    keys, edges = forest.nodes[:, 0][node], forest.nodes[:, 1][node].astype(np.int64)
    column = edges & ((1 << forest.column_bits) - 1)
    n_numeric = forest.first_categorical
    numeric = np.flatnonzero(column < n_numeric)
    owners, distinct, places = distinct_pairs(
        np.concatenate([column[numeric], np.arange(n_numeric)]),
        np.concatenate([keys[numeric], np.zeros(n_numeric, keys.dtype)]),
    )
    counts = np.bincount(owners, minlength=n_numeric)
    firsts = starts_of(counts)
    threshold = (keys >> 3).astype(np.int64)
    threshold[numeric] = places[: len(numeric)] - firsts[column[numeric]]
    starts = leaf_starts - np.arange(len(leaf_starts))
    missing_right = edges >> forest.column_bits & 1
    splits = Splits(
        starts,
        owners_of(starts),
        depth,
        lo,
        mid,
        hi,
        column,
        threshold,
        missing_right,
        numeric,
        leaf_nodes,
    )

    levels = np.frexp(counts)[1].astype(np.int64)
    tree_starts = starts_of(1 << levels)
    trees = np.full(tree_starts[-1], np.iinfo(keys.dtype).max, keys.dtype)
    # The i-th smallest key, from 1, sits as many levels above the last as i has trailing zeros.
    i = np.arange(len(distinct)) - firsts[owners] + 1
    trees[tree_starts[owners] + (i + (1 << levels[owners])) // (2 * (i & -i))] = distinct
    return splits, RankTables(trees, tree_starts, levels.astype(np.int32), counts.astype(np.int32))


def distinct_per_column(
    columns: Integers, codes: Integers, n_codes: Integers
) -> tuple[Integers, Integers, Integers]:
    """Return `distinct_pairs` without sorting, for codes below their column's `n_codes`."""
    firsts = starts_of(n_codes)
    wanted = firsts[columns] + codes
    occurs = np.zeros(firsts[-1], dtype=bool)
    occurs[wanted] = True
    owners = owners_of(firsts)[occurs]
    return owners, np.flatnonzero(occurs) - firsts[owners], starts_of(occurs)[wanted]


def category_sets(forest: Forest, splits: Splits) -> Iterator[tuple[Integers, NDArray[np.uint8]]]:
    """Yield each categorical column's splits, and their sets as rows of packed bits."""
    first = forest.first_categorical
    categorical = np.flatnonzero(splits.column >= first)
    categorical = categorical[np.argsort(splits.column[categorical], kind="stable")]
    bounds = np.searchsorted(splits.column[categorical], np.arange(first, forest.n_columns + 1))
    for start, stop, n_codes in zip(bounds, bounds[1:], code_counts(forest), strict=False):
        chosen = categorical[start:stop]
        yield (
            chosen,
            forest.category_sets[splits.threshold[chosen, None] + np.arange(-(-n_codes // 8))],
        )


def code_counts(forest: Forest) -> NDArray[np.int64]:
    """Return how many codes each categorical column has."""
    return np.diff(forest.category_starts) + 2


def unpack_sets(packed: NDArray[np.uint8], n_codes: int) -> NDArray[np.bool_]:
    """Return rows of packed bits as rows of flags, one per code."""
    return np.unpackbits(packed, axis=1, count=n_codes, bitorder="little").view(bool)
