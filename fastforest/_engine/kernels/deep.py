"""The kernel for large trees, which sweeps the top of each and walks the rest."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._engine.kernels.kernel import ROWS, Kernel, Times
from fastforest._engine.kernels.tops import TopTables, build_tops, exit_times
from fastforest._engine.kernels.trees import Trees
from fastforest._engine.kernels.walk import walking_time

_TOP_DEPTH = CONSTANTS["kTopDepth"]


class DeepTables(NamedTuple):
    """See cpp/kernels/deep.cpp."""

    tops: TopTables
    exit_nodes: NDArray[np.uint32]
    usual_depth: int


def _takes(trees: Trees) -> NDArray[np.bool_]:
    # A few trees do not repay the ranking of every column.
    is_worthwhile = trees.count == trees.forest.n_trees or trees.count > trees.forest.n_columns
    return trees.chosen & is_worthwhile


def _build(trees: Trees) -> DeepTables | None:
    heap = trees.heap(_TOP_DEPTH)
    tops, below = build_tops(trees, heap, _TOP_DEPTH), round(trees.mean_depth + 0.3) - _TOP_DEPTH
    return tops and DeepTables(tops, heap[len(heap) // 2 :].copy(), max(1, below))


def _cost(trees: Trees, tables: DeepTables, isa: str) -> Times:
    return exit_times(trees, tables.tops) + ROWS * walking_time(trees, tables.usual_depth)


KERNEL: Kernel = Kernel(name="deep", routes=("sweep",), takes=_takes, build=_build, cost=_cost)
