"""The sweep, which takes a block of rows through every split, a bit for each row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._engine.kernels.category_sets import AT_ONCE, NO_RINGS, TRANSPOSING_TIME, RingTables
from fastforest._engine.kernels.conditions import (
    MASK_GROWTH,
    PLACE,
    ConditionTables,
    as_digits,
    build_conditions,
    condition_times,
    is_within_limits,
)
from fastforest._engine.kernels.kernel import Kernel, Times, block_adding_times
from fastforest._engine.kernels.splits import Integers
from fastforest._engine.kernels.swept_trees import (
    MOST_SINGLE_MASKS,
    SweptSplits,
    pack_splits,
    sweeping_times,
)
from fastforest._engine.kernels.trees import Trees

_MOST_LEAVES = 2048
_MOST_MEAN_LEAVES = 1400
# Past this, sweeping only the tops is faster, unless thresholds are few or splits use categories.
_MOST_MEAN_UNBINNED_LEAVES = 400
_BINNED_LEVELS = 9
# More masks than this push each other out of the level-2 cache.
_MOST_SHARED_TESTS = 4096


class SweepTables(NamedTuple):
    """See cpp/kernels/sweep.cpp."""

    conditions: ConditionTables
    rings: RingTables
    splits: SweptSplits
    joins_digits: bool


def _build(trees: Trees) -> SweepTables | None:
    splits = trees.splits
    if not is_within_limits(trees.forest, splits.tests.ranks) or (
        len(splits.tests.numeric) == len(splits.tree) > _MOST_MEAN_UNBINNED_LEAVES * trees.count
        and splits.tests.ranks.levels.max() > _BINNED_LEVELS
    ):
        return None
    most_shared = min(_MOST_SHARED_TESTS, len(splits.tests.numeric) // 2)
    # The splits that a ring serves need no condition.
    (rings, served, ring_masks), columns = _rings(trees), splits.tests.column.copy()
    columns[served] = -1
    conditions = build_conditions(trees.forest, splits.tests._replace(column=columns), most_shared)
    if conditions is None:
        return None
    places: Integers = conditions.places
    first_ring_mask = conditions.tables.condition_starts[-1]
    if places.shape[1] == 1 and first_ring_mask + rings.n_masks > MOST_SINGLE_MASKS:
        places = as_digits(places[:, 0] // PLACE) * PLACE
    ring_masks, joins_digits = first_ring_mask + ring_masks, places.shape[1] == 2
    places[served] = (as_digits(ring_masks) if joins_digits else ring_masks[:, None]) * PLACE
    words = pack_splits(trees.n_leaves * trees.chosen, splits.tree, splits.lo, splits.mid, places)
    return SweepTables(conditions.tables, rings, words, joins_digits)


def _rings(trees: Trees) -> tuple[RingTables, Integers, Integers]:
    if trees.forest.first_categorical == trees.forest.n_columns:
        return NO_RINGS, np.empty(0, np.int64), np.empty(0, np.int64)
    from fastforest._engine.kernels.set_rings import build_rings

    return build_rings(trees)


def _cost(trees: Trees, tables: SweepTables, isa: str) -> Times:
    per_block = sweeping_times(trees, tables.splits, tables.joins_digits)
    per_block += TRANSPOSING_TIME * AT_ONCE * (len(tables.rings.batches) - 1) * MASK_GROWTH
    adding = block_adding_times(trees, isa)
    times: Times = condition_times(trees.forest, tables.conditions) + per_block + adding
    return times


def _takes(trees: Trees) -> NDArray[np.bool_]:
    """Choose the small trees, unless they are few: the sweep visits every split."""
    for most in (_MOST_LEAVES, _MOST_MEAN_LEAVES):
        fits: NDArray[np.bool_] = trees.chosen & (trees.n_leaves <= most)
        count = np.count_nonzero(fits)
        if trees.n_leaves[fits].sum() <= _MOST_MEAN_LEAVES * count and 2 * count >= trees.count:
            return fits
    return np.zeros_like(fits)


KERNEL: Kernel = Kernel(
    name="sweep",
    routes=("sweep",),
    takes=_takes,
    build=_build,
    cost=_cost,
    block_rows=CONSTANTS["kSweepRows"],
)
