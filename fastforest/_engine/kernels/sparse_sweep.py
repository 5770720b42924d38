"""The sweep for sparse rows. cpp/kernels/sparse_sweep.cpp has the method."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.kernels.conditions import MASK_GROWTH, PLACE
from fastforest._engine.kernels.kernel import ROWS, Times, adding_time
from fastforest._engine.kernels.ranks import Keys, ranks_of_keys
from fastforest._engine.kernels.sparse_entries import EntryTables, blank_keys
from fastforest._engine.kernels.swept_trees import SweptSplits, pack_splits, sweeping_times
from fastforest._engine.kernels.trees import Trees
from fastforest._model.ragged import starts_of

# A mask takes 64 bytes, so a thread needs at most 16 MiB for them.
_MOST_MASKS = 2**18
_MOST_LEAVES, _MOST_MEAN_LEAVES = 2**16, 2**11


class SparseSweepTables(NamedTuple):
    """See cpp/kernels/sparse_sweep.cpp."""

    entries: EntryTables
    columns: NDArray[np.uint32]
    keys: Keys
    runs: NDArray[np.uint32]
    n_masks: int
    splits: SweptSplits


def build(trees: Trees, entries: EntryTables, absent_is_missing: bool) -> SparseSweepTables | None:
    """Return the tables, or None if there are categories, or too many leaves or thresholds."""
    forest = trees.forest
    if (
        forest.first_categorical < forest.n_columns
        or trees.n_leaves.max() > _MOST_LEAVES
        or trees.n_leaves.mean() > _MOST_MEAN_LEAVES
    ):
        return None
    splits = trees.splits
    tests, ranks = splits.tests, splits.tests.ranks
    if (n_masks := 1 + int(ranks.counts.sum()) + forest.n_columns) > _MOST_MASKS:
        return None

    blanks = blank_keys(forest, absent_is_missing)[: forest.n_columns]
    runs = np.column_stack([ranks.counts, ranks_of_keys(ranks, blanks)])
    # In order of length, the kernel's loops over a column's masks are predictable.
    by_length = np.lexsort(runs.T[::-1])
    first_masks = np.empty(forest.n_columns, np.int64)
    first_masks[by_length] = 1 + starts_of(ranks.counts[by_length] + 1)[:-1]

    missing = first_masks[tests.column]
    places = np.column_stack([missing + tests.threshold + 1, missing * tests.missing_right]) * PLACE
    return SparseSweepTables(
        entries,
        np.column_stack([first_masks, ranks.starts, ranks.levels]).astype(np.uint32),
        ranks.keys,
        runs[by_length].astype(np.uint32),
        n_masks,
        pack_splits(trees.n_leaves * trees.chosen, splits.tree, splits.lo, splits.mid, places),
    )


def block_times(trees: Trees, tables: SparseSweepTables) -> Times:
    """Return the time of each number of rows, without that of their entries."""
    per_block = sweeping_times(trees, tables.splits, joins_digits=False)
    per_block += tables.n_masks * MASK_GROWTH
    times: Times = per_block + ROWS * trees.count * adding_time(trees.forest)
    return times


def entry_times(tables: SparseSweepTables) -> NDArray[np.float64]:
    """Return the time of an entry in each column."""
    return np.asarray(4 + 0.6 * tables.columns[:, 2])
