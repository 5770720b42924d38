"""A forest's splits in terms of ranks and leaf numbers, which the vector kernels work with."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.kernels.ranks import RankTables, build_ranks
from fastforest._model import Forest
from fastforest._model.ragged import distinct_pairs, owners_of, starts_of
from fastforest._model.structure import describe_splits

Integers = NDArray[np.integer[Any]]


class Tests(NamedTuple):
    """What some splits ask of a row, with an item per split."""

    column: Integers
    threshold: Integers
    """The highest rank that goes left or, for a category, the byte at which its set starts."""
    missing_right: Integers
    numeric: Integers
    """The indices of the splits that are not categorical."""
    ranks: RankTables


class Splits(NamedTuple):
    """An item per split, tree by tree, in pre-order."""

    starts: NDArray[np.int64]
    tree: Integers
    depth: Integers
    lo: Integers
    mid: Integers
    hi: Integers
    tests: Tests
    node: Integers


def read_splits(forest: Forest, chosen: NDArray[np.bool_]) -> Splits:
    """Describe the splits of the chosen trees."""
    starts = starts_of(np.diff(forest.node_starts) // 2 * chosen)
    roots = forest.node_starts[:-1][chosen]
    node, lo, mid, hi, depth = describe_splits(forest.nodes, roots, starts[-1], forest.column_bits)
    return Splits(starts, owners_of(starts), depth, lo, mid, hi, read_tests(forest, node), node)


def read_tests(forest: Forest, nodes: Integers) -> Tests:
    """Describe the tests of some splits, and rank each column's thresholds among them."""
    keys, edges = forest.nodes.take(nodes, axis=0).T
    edges = edges.astype(np.int64)
    column = edges & ((1 << forest.column_bits) - 1)
    n_numeric = forest.first_categorical
    numeric = np.flatnonzero(column < n_numeric)
    owners, distinct, places = distinct_pairs(
        np.concatenate([column[numeric], np.arange(n_numeric)]),
        np.concatenate([keys[numeric], np.zeros(n_numeric, keys.dtype)]),
    )
    counts = np.bincount(owners, minlength=n_numeric)
    threshold = (keys >> 3).astype(np.int64)
    threshold[numeric] = places[: len(numeric)] - starts_of(counts)[column[numeric]]
    missing_right = edges >> forest.column_bits & 1
    return Tests(column, threshold, missing_right, numeric, build_ranks(forest, distinct, counts))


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


def category_sets(forest: Forest, tests: Tests) -> Iterator[tuple[Integers, NDArray[np.uint8]]]:
    """Yield each categorical column's splits, and their sets as rows of packed bits."""
    first = forest.first_categorical
    categorical = np.flatnonzero(tests.column >= first)
    categorical = categorical[np.argsort(tests.column[categorical], kind="stable")]
    bounds = np.searchsorted(tests.column[categorical], np.arange(first, forest.n_columns + 1))
    for start, stop, n_codes in zip(bounds, bounds[1:], code_counts(forest), strict=False):
        chosen = categorical[start:stop]
        yield (
            chosen,
            forest.category_sets[tests.threshold[chosen, None] + np.arange(-(-n_codes // 8))],
        )


def code_counts(forest: Forest) -> NDArray[np.int64]:
    """Return how many codes each categorical column has."""
    return np.diff(forest.category_starts) + 2


def unpack_sets(packed: NDArray[np.uint8], n_codes: int) -> NDArray[np.bool_]:
    """Return rows of packed bits as rows of flags, one per code."""
    return np.unpackbits(packed, axis=1, count=n_codes, bitorder="little").view(bool)
