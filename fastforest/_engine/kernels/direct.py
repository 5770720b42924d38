"""The walk for a few trees over wide rows, which reads only the cells that its splits ask for."""

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.kernels import walk
from fastforest._engine.kernels.kernel import ROWS, Kernel, adding_time, reading_time
from fastforest._engine.kernels.trees import Trees
from fastforest._model import Forest

_STEP_TIME = 4.0
# Making keys for this many whole columns costs what a step here adds to one of the walk.
_COLUMNS_PER_STEP = 3
_BLOCK_BYTES = 2**18


def rows_per_block(forest: Forest) -> int:
    """Return so few rows that they stay in the cache, from the scan for refused values onwards."""
    row_bytes = 4 * forest.inputs.n_features + 16 * forest.scoring.n_outputs
    return min(max(_BLOCK_BYTES // row_bytes, 32), len(ROWS))


def _row_time(trees: Trees) -> float:
    per_tree = adding_time(trees.forest) + 2 + _STEP_TIME * trees.mean_depth
    return reading_time(trees.forest, 0) + trees.count * per_tree


def _takes(trees: Trees) -> NDArray[np.bool_]:
    forest = trees.forest
    # The second test spares most models the survey of their depth.
    is_cheaper = (
        forest.first_categorical == forest.n_columns
        and 0 < _COLUMNS_PER_STEP * trees.count < forest.n_columns
        and _COLUMNS_PER_STEP * trees.count * trees.mean_depth < forest.n_columns
    )
    return trees.chosen & is_cheaper


KERNEL: Kernel = Kernel(
    name="direct",
    routes=walk.KERNEL.routes,
    takes=_takes,
    build=walk.KERNEL.build,
    cost=lambda trees, tables, isa: ROWS * _row_time(trees),
)
