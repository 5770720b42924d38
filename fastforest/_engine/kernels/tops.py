"""The top levels of some trees, filled out to complete trees, whose shape needs no table."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.kernels.conditions import (
    MASK_GROWTH,
    RANKING_TIME,
    ConditionTables,
    build_conditions,
    condition_times,
)
from fastforest._engine.kernels.kernel import ROWS, Times, reading_time
from fastforest._engine.kernels.trees import Trees


class TopTables(NamedTuple):
    """See cpp/kernels/tops.hpp."""

    conditions: ConditionTables
    tests: NDArray[np.uint32]
    tree_places: NDArray[np.int64]
    depth: int


def build_tops(trees: Trees, heap: NDArray[np.uint32], depth: int) -> TopTables | None:
    """Return the tables for the first `depth` levels, at least three, of `trees.heap`."""
    forest, count = trees.forest, trees.count
    levels = [heap[count << k : 2 * count << k].reshape(count, 2**k) for k in range(depth)]
    n_treelets = 2 ** (depth - 3)
    lowest = [level.reshape(trees.count, n_treelets, 2**k) for k, level in enumerate(levels[-3:])]
    treelets = np.concatenate(lowest, axis=2).reshape(trees.count, 7 * n_treelets)
    nodes = np.hstack([*levels[:-3], treelets]).ravel()
    splits = np.flatnonzero(forest.nodes[:, 1][nodes] != forest.n_columns)
    asked, order = trees.tests_of(nodes[splits])
    conditions = build_conditions(forest, asked)
    if conditions is None:
        return None
    # NumPy moves one word far faster than a row of two.
    words = np.zeros(len(nodes), np.uint64)
    words[splits] = conditions.places.view(np.uint64).ravel()[order]
    tests = words.view(np.uint32).reshape(-1, 2)
    return TopTables(conditions.tables, tests, np.cumsum(trees.chosen) - 1, depth)


def top_times(trees: Trees, tables: TopTables) -> Times:
    """Return the time to take each number of rows through the tops."""
    per_block = (0.9 * MASK_GROWTH + 0.1) * len(tables.tests) + 20 * trees.count
    times: Times = condition_times(trees.forest, tables.conditions) + per_block
    return times


def exit_times(trees: Trees, tables: TopTables) -> Times:
    """Return the time to find the exits for a walk, which always sweeps a full block."""
    per_row = reading_time(trees.forest, RANKING_TIME)
    times: Times = top_times(trees, tables)[-1] - (ROWS[-1] - ROWS) * per_row
    return times
