"""The kernel for large trees, which sweeps the top of each and walks the rest."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._engine.kernels.kernel import ROWS, Kernel, Times
from fastforest._engine.kernels.sweep import SweepTables, build_sweep, sweeping_times
from fastforest._engine.kernels.trees import Trees
from fastforest._engine.kernels.walk import walking_time

_TOP_DEPTH = CONSTANTS["kTopDepth"]


class DeepTables(NamedTuple):
    """See cpp/kernels/deep.cpp."""

    tops: SweepTables
    exit_nodes: NDArray[np.uint32]
    usual_depth: int


def _takes(trees: Trees) -> NDArray[np.bool_]:
    # A few trees do not repay the ranking of every column.
    is_worthwhile = trees.count == trees.forest.n_trees or trees.count > trees.forest.n_columns
    return trees.chosen & is_worthwhile


def _build(trees: Trees) -> DeepTables | None:
    splits, ranks = trees.splits_above(_TOP_DEPTH)
    tops = build_sweep(trees.forest, splits, ranks)
    return tops and DeepTables(
        tops, splits.exit_nodes, max(1, round(trees.mean_depth) - _TOP_DEPTH)
    )


def _cost(trees: Trees, tables: DeepTables, isa: str) -> Times:
    swept_depth = math.log2(len(tables.tops.splits) / max(trees.count, 1) + 1)
    below = walking_time(trees, max(trees.mean_depth - swept_depth / 2, 1))
    return sweeping_times(trees, tables.tops, isa) + ROWS * below


KERNEL: Kernel = Kernel(name="deep", routes=("sweep",), takes=_takes, build=_build, cost=_cost)
