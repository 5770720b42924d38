"""The walk for deep, nearly complete trees, such as those of a forest with a `max_depth`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._engine.kernels.kernel import (
    ROWS,
    SHORT_SWEEP,
    Kernel,
    Times,
    adding_time,
    reading_time,
)
from fastforest._engine.kernels.ranks import Keys
from fastforest._engine.kernels.tops import TopTables, build_tops, exit_times
from fastforest._engine.kernels.trees import Trees
from fastforest._model import Forest

_TILE_ROWS = CONSTANTS["kKeyTileRows"]
_DEPTHS = range(9, 17)
_SWEPT_DEPTH = 7
_STEP_TIME = 0.5


class FixedTables(NamedTuple):
    """See cpp/kernels/fixed.cpp."""

    tops: TopTables
    thresholds: Keys
    slots: NDArray[np.uint16]
    flagged_slots: NDArray[np.uint16]
    left_leaves: NDArray[np.uint16]
    n_trees: int
    depth: int
    missing_flag: int
    sweep_from: int


def _takes(trees: Trees) -> NDArray[np.bool_]:
    """Choose the trees that may be as shallow as the sample, if padding takes little memory."""
    forest, depth = trees.forest, trees.seen_depth
    if depth not in _DEPTHS:
        return np.zeros_like(trees.chosen)
    fits: NDArray[np.bool_] = trees.chosen & (trees.n_leaves <= 2**depth)
    mean_leaves = trees.n_leaves[fits].mean()
    return fits & (
        2**depth <= max(1.5 * mean_leaves, min(4 * mean_leaves, 2**11))
        # Smaller trees are swept faster, and more so if they share their tests.
        and mean_leaves > (700 if _shares_thresholds(trees.forest) else 400)
        and forest.first_categorical == forest.n_columns
        # With more columns than steps, moving the keys would outweigh the walk.
        and forest.n_columns < min(2**15 // _TILE_ROWS, trees.count * depth)
    )


def _shares_thresholds(forest: Forest) -> bool:
    """Return whether the first splits repeat many thresholds, as those of binned features do."""
    keys, edges = forest.nodes[: 2**14].T
    thresholds = np.sort(keys[edges != forest.n_columns])
    return bool(np.count_nonzero(np.diff(thresholds)) < 0.7 * len(thresholds))


def _build(trees: Trees) -> FixedTables | None:
    forest, depth = trees.forest, trees.seen_depth
    inner, lowest = np.split(trees.heap(depth), 2)
    leaves, leaf_edges = forest.nodes.take(lowest, axis=0).T
    if leaf_edges.max() != forest.n_columns or not (tops := build_tops(trees, inner, _SWEPT_DEPTH)):
        return None
    keys, edges = forest.nodes.take(inner, axis=0).T
    slots = edges.astype(np.uint16) & np.uint16((2 << forest.column_bits) - 1)
    slots *= np.uint16(_TILE_ROWS)
    thresholds, is_leaf = keys.copy(), edges == forest.n_columns
    thresholds[is_leaf], slots[is_leaf] = np.iinfo(keys.dtype).max, 0
    missing_flag = _TILE_ROWS << forest.column_bits
    tables = FixedTables(
        tops,
        thresholds,
        slots & np.uint16(missing_flag - 1),
        slots,
        leaves[::2].astype(np.uint16),
        trees.count,
        depth,
        missing_flag,
        0,
    )
    walked, swept = _times(trees, tables)
    return tables._replace(sweep_from=int(np.count_nonzero(walked < swept)) + 1)


def _times(trees: Trees, tables: FixedTables) -> tuple[Times, Times]:
    """Return the times without the sweep and with it."""
    per_row = reading_time(trees.forest, 1) + trees.count * (1 + adding_time(trees.forest))
    walked = ROWS * (per_row + trees.count * tables.depth * _STEP_TIME)
    saved = ROWS * trees.count * tables.tops.depth * _STEP_TIME
    return walked, walked - saved + exit_times(trees, tables.tops)


KERNEL: Kernel = Kernel(
    name="fixed",
    routes=("walk", "sweep", SHORT_SWEEP),
    takes=_takes,
    build=_build,
    cost=lambda trees, tables, isa: np.minimum(*_times(trees, tables)),
)
