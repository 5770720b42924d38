"""The kernel for a few rows, which has a tree in each byte lane of a vector."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS, ISAS
from fastforest._engine.kernels.kernel import ROWS, Kernel, Times, adding_time, reading_time
from fastforest._engine.kernels.ranks import RankTables
from fastforest._engine.kernels.splits import (
    category_sets,
    code_counts,
    distinct_per_column,
    unpack_sets,
)
from fastforest._engine.kernels.trees import Trees
from fastforest._model.ragged import starts_of

_LANES = CONSTANTS["kAcrossLanes"]
_MOST_LEAVES = 256
_MOST_PLANES = CONSTANTS["kMostPlanes"]
_MOST_CODE_LANE_WORDS = 2**21
_WINDOW = 254
_BIAS = CONSTANTS["kPlaneBias"]
_PLANE, _THRESHOLD, _LO = range(3)


class AcrossTables(NamedTuple):
    """See cpp/kernels/across.cpp."""

    ranks: RankTables
    steps: NDArray[np.uint8]
    step_starts: NDArray[np.int64]
    planes: NDArray[np.int32]
    code_lanes: NDArray[np.uint8]
    n_planes: int
    n_steps: int


def _takes(trees: Trees) -> NDArray[np.bool_]:
    """Choose the trees whose leaves a byte can number, unless the others cut them into scraps."""
    fits: NDArray[np.bool_] = trees.chosen & (trees.n_leaves <= _MOST_LEAVES)
    return fits & (np.count_nonzero(~fits) <= np.count_nonzero(fits) // 16)


def _build(trees: Trees) -> AcrossTables | None:
    """Return the tables, or None if a plane's index would not fit its byte."""
    forest = trees.forest
    if forest.first_categorical > _MOST_PLANES:
        return None
    splits = trees.splits
    tests, ranks = splits.tests, splits.tests.ranks
    tree_splits = np.diff(splits.starts)
    groups = np.pad(tree_splits, (0, -len(tree_splits) % _LANES)).reshape(-1, _LANES)
    step_starts = starts_of(groups.max(axis=1))
    n_steps, code_starts = -(-int(step_starts[-1]) // 8) * 8, starts_of(code_counts(forest))

    numeric = tests.numeric
    rank, missing_right = tests.threshold[numeric], tests.missing_right[numeric]
    # Window -1 serves the rare split that sends every row right, since a threshold cannot be -1.
    window = np.maximum((rank - 1) // _WINDOW, -missing_right)
    columns, windows, plane_of_split = distinct_per_column(
        tests.column[numeric], window + 1, ranks.counts // _WINDOW + 2
    )
    if len(windows) > _MOST_PLANES or code_starts[-1] * n_steps > _MOST_CODE_LANE_WORDS:
        return None
    planes = np.column_stack([columns, (windows - 1) * _WINDOW])

    step = step_starts[splits.tree // _LANES] + splits.mid - 1
    lane = splits.tree % _LANES
    steps = _zeros_on_cache_lines(n_steps * 3 * _LANES)
    steps.reshape(n_steps, 3, _LANES)[:, _THRESHOLD] = 255 ^ _BIAS  # no plane is above it
    place = step * 3 * _LANES + lane
    steps[place[numeric] + _PLANE * _LANES] = plane_of_split | missing_right << 7
    steps[place[numeric] + _THRESHOLD * _LANES] = (rank - window * _WINDOW - missing_right) ^ _BIAS
    steps[place + _LO * _LANES] = splits.lo ^ _BIAS

    code_lanes = _zeros_on_cache_lines(code_starts[-1] * n_steps * 8).reshape(
        code_starts[-1], n_steps * 8
    )
    for k, (chosen, sets) in enumerate(category_sets(forest, tests)):
        of_column = code_lanes[code_starts[k] : code_starts[k + 1]]
        which, codes = np.divmod(np.flatnonzero(unpack_sets(sets, len(of_column))), len(of_column))
        places, bits = (
            (step // 8 * _LANES + lane)[chosen],
            (128 >> step[chosen] % 8).astype(np.uint8),
        )
        # No bit is set twice, so adding does for OR, and NumPy has a fast path for it.
        np.add.at(of_column.ravel(), codes * (n_steps * 8) + places[which], bits[which])
    steps = steps.reshape(n_steps, 3, _LANES)
    return AcrossTables(
        ranks, steps, step_starts, planes.astype(np.int32), code_lanes, len(planes), n_steps
    )


def _zeros_on_cache_lines(size: int) -> NDArray[np.uint8]:
    padded = np.zeros(size + 64, np.uint8)
    skip = -padded.__array_interface__["data"][0] % 64
    return padded[skip : skip + size]


def _cost(trees: Trees, tables: AcrossTables, isa: str) -> Times:
    forest, speeds = trees.forest, ISAS[isa]
    assert speeds is not None
    step = speeds.lane_step_time * (1 + 0.15 * (forest.n_columns - forest.first_categorical))
    step += speeds.shuffle_time * math.ceil(tables.n_planes / 16)
    # Each further run of trees reads the row, and crosses a group, once more.
    n_runs = 1 + int(np.count_nonzero(trees.chosen[1:] > trees.chosen[:-1]))
    n_steps = tables.n_steps * (1 + (n_runs - 1) / len(tables.step_starts))
    adding = trees.count * (adding_time(forest) + 0.08)
    # A row alone takes longer to rank than one of a vector.
    reading = ROWS * reading_time(forest, 1.5) + 4 * np.minimum(ROWS, 5) * forest.n_columns
    times: Times = n_runs * reading + ROWS * (adding + step * n_steps)
    return times


KERNEL: Kernel = Kernel(name="across", routes=("across",), takes=_takes, build=_build, cost=_cost)
