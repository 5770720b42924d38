"""The deep kernel for a short block, whose rows repay only a smaller top."""

import numpy as np

from fastforest._engine.kernels import deep
from fastforest._engine.kernels.kernel import ROWS, SHORT_SWEEP, Kernel, Times
from fastforest._engine.kernels.trees import Trees
from fastforest._engine.kernels.walk import walking_time

_MOST_EXITS = 96
_MASK_ROWS = 128


def _cost(trees: Trees, tables: deep.DeepTables, isa: str) -> Times:
    sweeping = deep.top_times(trees, tables)[:_MASK_ROWS]
    times: Times = np.resize(sweeping, len(ROWS)) + (ROWS - 1) // _MASK_ROWS * sweeping[-1]
    return times + ROWS * walking_time(trees, tables.usual_depth)


KERNEL: Kernel = Kernel(
    name="short_deep",
    routes=(SHORT_SWEEP,),
    takes=deep.KERNEL.takes,
    build=lambda trees: deep.build_with_exits(trees, _MOST_EXITS),
    cost=_cost,
)
