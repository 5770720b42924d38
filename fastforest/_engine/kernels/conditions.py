"""The tables that turn a block of rows into a mask for each test, with a bit for each row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._engine.kernels.category_sets import SetTables, build_sets, set_time
from fastforest._engine.kernels.kernel import ROWS, Times, reading_time
from fastforest._engine.kernels.ranks import RankTables
from fastforest._engine.kernels.splits import Integers, Tests, code_counts, distinct_per_column
from fastforest._model import Forest
from fastforest._model.ragged import starts_of

PLACE = CONSTANTS["kMaskPlace"]
MASK_GROWTH = np.repeat([1, 1.15, 1.5, 2.5], [64, 64, 128, 256])
"""How much longer an operation takes on masks of 64, 128, 256 and 512 rows."""
RANKING_TIME = 0.6
_MOST_RANK_BITS = 16
_MOST_SET_BYTES = 2**24
# A mask takes 64 bytes, so a thread needs at most 8 MiB for them, and as much for buckets and
# for rings. The places of conditions and rings together must fit kSweepMaskBits.
MOST_MASKS = 2**17


class ConditionTables(NamedTuple):
    """See cpp/kernels/conditions.hpp."""

    ranks: RankTables
    digit_starts: NDArray[np.int32]
    condition_starts: NDArray[np.int32]
    thresholds: NDArray[np.uint32]
    sets: SetTables


class Conditions(NamedTuple):
    """The tables, and where each test's rows are then found."""

    tables: ConditionTables
    places: NDArray[np.uint32]
    """For each test, the place of its mask or else, in two columns, of the digits to join."""


def is_within_limits(forest: Forest, ranks: RankTables) -> bool:
    """Return whether categories, sets and ranks are few enough to be made into masks."""
    return bool(
        code_counts(forest).max(initial=0) < MOST_MASKS
        and ranks.levels.max(initial=0) <= _MOST_RANK_BITS
        and len(forest.category_sets) <= _MOST_SET_BYTES
    )


def build_conditions(forest: Forest, tests: Tests, most_shared: int = -1) -> Conditions | None:
    """Return the conditions, or None if a block would need too many masks.

    Each distinct test gets a mask of its own, if at most `most_shared` compare with thresholds.
    """
    ranks, numeric = tests.ranks, tests.numeric
    if not is_within_limits(forest, ranks):
        return None

    codes = (2 * tests.threshold + tests.missing_right)[numeric]
    columns, distinct, which = distinct_per_column(tests.column[numeric], codes, 2 * ranks.counts)
    digit_starts, digits = _place_digits(ranks, columns, *np.divmod(distinct, 2))
    sets, n_sets, categorical, set_of_split = build_sets(forest, tests)
    n_masks = digit_starts[-1] + len(distinct) + n_sets.sum()
    join_digits = len(distinct) > most_shared or n_masks > MOST_MASKS
    n_conditions = np.bincount(columns[: 0 if join_digits else None], minlength=len(ranks.counts))
    condition_starts = digit_starts[-1] + starts_of(np.concatenate([n_conditions, n_sets]))
    masks = np.zeros((len(tests.column), 1 + join_digits), np.uint32)
    places = digits.T.take(which, axis=1) if join_digits else [condition_starts[0] + which]
    for side, digit in enumerate(places):
        masks[:, side][numeric] = digit
    own = condition_starts[len(n_conditions)] + set_of_split
    masks[categorical] = as_digits(own) if join_digits else own[:, None]
    if condition_starts[-1] > MOST_MASKS:
        return None
    tables = ConditionTables(
        ranks=ranks,
        digit_starts=digit_starts.astype(np.int32),
        condition_starts=condition_starts.astype(np.int32),
        thresholds=(digits[: 0 if join_digits else None] * PLACE).astype(np.uint32),
        sets=sets,
    )
    return Conditions(tables, masks * np.uint32(PLACE))


def as_digits(masks: Integers) -> Integers:
    """Return the high and low digits whose joining gives each of the masks as it is."""
    return np.column_stack([masks - 1, masks])


def condition_times(forest: Forest, tables: ConditionTables) -> Times:
    """Return the time to read each number of rows and make their masks."""
    per_mask = set_time(tables.sets, forest) + 0.5 * tables.condition_starts[-1]
    per_block = per_mask * MASK_GROWTH + 35 * forest.n_columns
    times: Times = per_block + ROWS * reading_time(forest, RANKING_TIME)
    return times


def _place_digits(
    ranks: RankTables, columns: Integers, threshold: Integers, missing_right: Integers
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return where each column's digit masks start, and the two masks that each test joins."""
    n_low, n_high = 1 << (ranks.levels + 1) // 2, (1 << ranks.levels // 2) + 1
    # Masks 0 and 1 are empty, so that joining them gives no row.
    starts = 2 + starts_of(n_low + 2 * n_high)
    high, low = np.divmod(threshold + 1, n_low[columns])
    high += n_low[columns] + missing_right * n_high[columns]
    return starts, np.column_stack([high, low]) + starts[columns, None]
