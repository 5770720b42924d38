"""The walk, which takes any tree and reads the forest's own nodes."""

from typing import NamedTuple

import numpy as np

from fastforest._engine.kernels.kernel import (
    ROUTES,
    ROWS,
    SHORT_SWEEP,
    Kernel,
    Times,
    adding_time,
    reading_time,
)
from fastforest._engine.kernels.trees import Trees

_STARTING = 80
"""Nanoseconds for a block, since its first and last steps have few others to overlap with."""


class WalkTables(NamedTuple):
    """See cpp/kernels/walk.cpp."""

    usual_depth: int


def walking_time(trees: Trees, depth: float) -> float:
    """Return the time to take one row `depth` levels down each tree, and to add its leaves."""
    forest = trees.forest
    is_wide = forest.nodes.dtype == np.uint64
    step = 3.3 if forest.first_categorical < forest.n_columns else 1.6 if is_wide else 1.1
    return reading_time(forest, 1.2) + trees.count * (adding_time(forest) + 2.5 + step * depth)


def _cost(trees: Trees, tables: WalkTables, isa: str) -> Times:
    return _STARTING + ROWS * walking_time(trees, trees.mean_depth)


KERNEL: Kernel = Kernel(
    name="walk",
    routes=(*ROUTES, SHORT_SWEEP),
    takes=lambda trees: trees.chosen,
    build=lambda trees: WalkTables(max(1, round(trees.mean_depth))),
    cost=_cost,
)
