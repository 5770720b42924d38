"""`Kernel`, the entry that states a kernel, and what kernels' tables and costs share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS, ISAS
from fastforest._engine.kernels.trees import Trees
from fastforest._model import Forest

ROWS: NDArray[np.float64] = np.arange(1.0, CONSTANTS["kSweepRows"] + 1)
"""The batch sizes at which choices are made. Past them, time grows in proportion."""
ROUTES = ("walk", "sweep", "across")
"""The values of the public setting `kernel`."""
SHORT_SWEEP = "short sweep"
"""The route that takes the sweep's short blocks, where it is cheaper."""
Times = NDArray[np.float64]
"""Nanoseconds for each of `ROWS`, fitted on x86. Only their ratios matter much."""


class Kernel(NamedTuple):
    """One way to find the leaves of some trees."""

    name: str
    """Of its loop in cpp/kernels/."""
    routes: tuple[str, ...]
    """Those on which it may run."""
    takes: Callable[[Trees], NDArray[np.bool_]]
    """A flag for each tree of the forest, given those that no earlier kernel took."""
    build: Callable[[Trees], Any]
    """Its tables, or None if they would pass a limit.

    They are a named tuple of arrays, integers and such tuples, in the order of the loop's struct.
    """
    cost: Callable[[Trees, Any, str], Times]
    """From its trees, its tables and the instruction set."""
    block_rows: int | None = None
    """None if it takes any number of rows at a time."""
    derives_columns: bool = False
    """It works out the forest's lookups itself, and takes all the trees or none."""


def reading_time(forest: Forest, per_column: float) -> float:
    """Return the time to read one row and to finish its scores."""
    reading = forest.n_columns * per_column + forest.inputs.n_features / 8
    if forest.lookups is not None:
        reading += len(forest.lookups.key_starts)
    return reading + 2 * forest.scoring.n_outputs


def adding_time(forest: Forest) -> float:
    """Return the time to add one leaf."""
    time = 0.15 + 0.15 * forest.leaf_values.shape[1]
    if forest.linear is not None:
        time += 3 + 2 * len(forest.linear.columns) / len(forest.leaf_ids)
    return float(time)


def block_adding_times(trees: Trees, isa: str) -> Times:
    """Return the time to add the leaves of each number of rows, which come a byte for each row."""
    forest, speeds = trees.forest, ISAS[isa]
    assert speeds is not None
    values, time = forest.leaf_values, adding_time(forest)
    if values.shape[1] == 1 and forest.linear is None:
        room = speeds.lookup_floats if values.itemsize == 4 else speeds.lookup_doubles
        time = speeds.lookup_time if (trees.n_leaves[trees.chosen] <= room).all() else time
    return ROWS * trees.count * time
