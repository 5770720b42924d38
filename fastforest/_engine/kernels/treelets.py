"""The kernel for a short block, which has a row in each byte lane of a vector."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._engine.kernels import across
from fastforest._engine.kernels.cutting import cut_trees
from fastforest._engine.kernels.kernel import (
    ROWS,
    SHORT_SWEEP,
    Kernel,
    Times,
    block_adding_times,
    reading_time,
)
from fastforest._engine.kernels.splits import code_counts
from fastforest._engine.kernels.trees import Trees
from fastforest._engine.kernels.windows import REVERSED, WindowTables, build_windows
from fastforest._model.ragged import starts_of

_GROUP_TREES = 16
_MOST_PLANES = 2**13
_MOST_CODES = 2**11
_CODES_AT_ONCE = 128


class TreeletTables(NamedTuple):
    """See cpp/kernels/treelets.cpp."""

    windows: WindowTables
    treelets: NDArray[np.uint8]
    group_starts: NDArray[np.int64]
    sets: NDArray[np.uint32]
    set_starts: NDArray[np.int64]
    n_set_bytes: int
    n_planes: int
    group_trees: int


def _build(trees: Trees) -> TreeletTables | None:
    """Return the tables, or None if there are too many ranks, categories or planes."""
    forest, splits, tests = trees.forest, trees.splits, trees.splits.tests
    n_numeric, n_codes = forest.first_categorical, code_counts(forest)
    if n_codes.max(initial=0) > _MOST_CODES or not (built := build_windows(tests, n_numeric)):
        return None
    windows, planes, thresholds = built

    categorical = np.flatnonzero(tests.column >= n_numeric)
    firsts = splits.tree[categorical] // _GROUP_TREES * len(n_codes)
    runs = firsts + tests.column[categorical] - n_numeric
    order = np.argsort(runs, kind="stable")
    n_groups = -(-forest.n_trees // _GROUP_TREES)
    set_starts = starts_of(np.bincount(runs, minlength=n_groups * len(n_codes)))
    categorical = categorical[order]
    planes[categorical] = windows.n_windows + np.arange(len(order)) - set_starts[firsts[order]]
    # A member's -1 is then on the right, and the others' 0 on the left.
    thresholds[categorical] = REVERSED
    n_planes = int(planes.max(initial=0)) + 1
    if n_planes > _MOST_PLANES:
        return None

    treelets, group_starts = cut_trees(
        splits,
        planes.astype(np.uint16),
        thresholds.astype(np.uint8) ^ REVERSED,
        int(~REVERSED),
        _GROUP_TREES,
    )
    sets = tests.threshold[categorical].astype(np.uint32)
    n_set_bytes = len(forest.category_sets)
    return TreeletTables(
        windows, treelets, group_starts, sets, set_starts, n_set_bytes, n_planes, _GROUP_TREES
    )


def _cost(trees: Trees, tables: TreeletTables, isa: str) -> Times:
    forest = trees.forest
    chunks = -(-code_counts(forest) // _CODES_AT_ONCE)
    n_lookups = np.resize(chunks, len(tables.set_starts) - 1) @ np.diff(tables.set_starts)
    per_pass = 2.2 * len(tables.treelets) + 1.1 * n_lookups + 100
    per_pass += 4.5 * tables.windows.n_windows + 20 * forest.n_columns
    # The second half of a pass costs less than the first.
    passes = np.ceil(ROWS / 64) * 0.4 + np.ceil(ROWS / 32) * 0.6
    times: Times = (
        per_pass * passes + ROWS * reading_time(forest, 0.2) + block_adding_times(trees, isa)
    )
    return times


KERNEL: Kernel = Kernel(
    name="treelets",
    routes=(SHORT_SWEEP,),
    takes=across.KERNEL.takes,
    build=_build,
    cost=_cost,
    block_rows=CONSTANTS["kSweepRows"],
)
