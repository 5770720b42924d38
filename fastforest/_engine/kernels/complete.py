"""The sweep for shallow, nearly complete trees, such as those that are grown level by level."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._engine.kernels.kernel import Kernel, Times, block_adding_times
from fastforest._engine.kernels.tops import TopTables, build_tops, top_times
from fastforest._engine.kernels.trees import Trees

_MOST_DEPTH = CONSTANTS["kTopDepth"]
# The sweep is faster on trees with more room to spare.
_MOST_PADDING = 1.08


class CompleteTables(NamedTuple):
    """See cpp/kernels/complete.cpp."""

    tops: TopTables
    exit_leaves: NDArray[np.uint8]


def _depth(trees: Trees) -> int:
    return max(3, int(trees.splits.depth.max(initial=0)) + 1)


def _takes(trees: Trees) -> NDArray[np.bool_]:
    n_leaves = trees.n_leaves[trees.chosen]
    fits = (
        n_leaves.max(initial=0) <= 2**_MOST_DEPTH
        and (depth := _depth(trees)) <= _MOST_DEPTH
        and trees.count * 2**depth <= _MOST_PADDING * n_leaves.sum()
    )
    return trees.chosen & fits


def _build(trees: Trees) -> CompleteTables | None:
    depth = _depth(trees)
    heap = trees.heap(depth)
    if not (tops := build_tops(trees, heap, depth)):
        return None
    leaves = trees.forest.nodes[:, 0][heap[len(heap) // 2 :]].astype(np.uint8)
    # The loop reads 16 bytes at a time.
    return CompleteTables(tops, np.pad(leaves, (0, 16)))


def _cost(trees: Trees, tables: CompleteTables, isa: str) -> Times:
    return top_times(trees, tables.tops) + block_adding_times(trees, isa)


KERNEL: Kernel = Kernel(
    name="complete",
    routes=("sweep",),
    takes=_takes,
    build=_build,
    cost=_cost,
    block_rows=CONSTANTS["kSweepRows"],
)
