"""The sweep, which takes a block of rows through every split, a bit for each row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._engine.kernels.kernel import ROWS, Kernel, Times, adding_time, reading_time
from fastforest._engine.kernels.splits import (
    Integers,
    RankTables,
    Splits,
    category_sets,
    code_counts,
    distinct_per_column,
    unpack_sets,
)
from fastforest._engine.kernels.trees import Trees
from fastforest._model import Forest
from fastforest._model.ragged import starts_of

_PLACE = CONSTANTS["kMaskPlace"]
_MOST_LEAVES = (2**16 - 1) // _PLACE
_MOST_MEAN_LEAVES = 1400
_MID_BITS = CONSTANTS["kSweepMidBits"]
_MOST_RANK_BITS = 16
_MOST_SET_BYTES = 2**24
# A mask takes 64 bytes, so a thread needs at most 8 MiB for them, and as much for buckets.
_MOST_MASKS = 2**17
# More masks than this push each other out of the level-2 cache.
_MOST_SHARED_TESTS = 4096
# How much longer a split takes on masks of 64, 128, 256 and 512 rows.
_MASK_GROWTH = np.repeat([1, 1.15, 1.5, 2.5], [64, 64, 128, 256])


class SweepTables(NamedTuple):
    """See cpp/kernels/conditions.hpp."""

    ranks: RankTables
    splits: NDArray[np.uint32]
    split_tests: NDArray[np.uint32] | None
    digit_starts: NDArray[np.int64]
    condition_starts: NDArray[np.int64]
    thresholds: NDArray[np.uint32]
    member_starts: NDArray[np.int64]
    members: NDArray[np.uint32]
    split_starts: NDArray[np.int64]
    most_buckets: int
    most_leaves: int


def build_sweep(forest: Forest, splits: Splits, ranks: RankTables) -> SweepTables | None:
    """Return the tables, or None if a block would need too many masks."""
    most_leaves = int(np.diff(splits.starts).max(initial=0)) + 1
    most_buckets = int(code_counts(forest).max(initial=0)) + 1
    if (
        most_buckets > _MOST_MASKS
        or ranks.levels.max(initial=0) > _MOST_RANK_BITS
        or len(forest.category_sets) > _MOST_SET_BYTES
    ):
        return None

    numeric = splits.numeric
    codes = (2 * splits.threshold + splits.missing_right)[numeric]
    columns, tests, test_of_split = distinct_per_column(
        splits.column[numeric], codes, 2 * ranks.counts
    )
    digit_starts, digits = _place_digits(ranks, columns, *np.divmod(tests, 2))
    listed = [
        (chosen, *_list_members(sets, n_codes))
        for (chosen, sets), n_codes in zip(
            category_sets(forest, splits), code_counts(forest), strict=True
        )
    ]
    n_masks = digit_starts[-1] + len(tests) + sum(len(of_column[2]) for of_column in listed)
    # A test gets a mask of its own only if enough splits share it, and its place fits the word.
    join_digits = (
        len(tests) > min(_MOST_SHARED_TESTS, len(numeric) // 2)
        or most_leaves * _PLACE > 2**_MID_BITS
        or n_masks * _PLACE > 2 ** (32 - _MID_BITS)
    )
    n_conditions = np.bincount(columns[: 0 if join_digits else None], minlength=len(ranks.counts))
    condition_starts = list(digit_starts[-1] + starts_of(n_conditions))
    high, low = np.zeros((2, len(splits.column)), np.int64)
    if join_digits:
        high[numeric], low[numeric] = digits[test_of_split].T
    else:
        high[numeric] = condition_starts[0] + test_of_split

    sizes: list[Integers] = [np.empty(0, np.int64)]
    members = sizes.copy()
    for chosen, set_of_split, set_sizes, set_members in listed:
        # Joined with the empty mask, masks[high + 1] comes out unchanged.
        high[chosen] = condition_starts[-1] + set_of_split - join_digits
        condition_starts.append(condition_starts[-1] + len(set_sizes))
        sizes.append(set_sizes)
        members.append(set_members)
    if condition_starts[-1] > _MOST_MASKS:
        return None

    # Level by level, so that a split does not wait for the one just before it.
    order = np.argsort(splits.tree * _MOST_LEAVES + splits.depth, kind="stable")
    words = (splits.lo | splits.hi << 16, splits.mid | (0 if join_digits else high << _MID_BITS))
    return SweepTables(
        ranks=ranks,
        splits=_pairs_of_places(*words, order),
        split_tests=_pairs_of_places(high, low, order) if join_digits else None,
        digit_starts=digit_starts,
        condition_starts=np.array(condition_starts, np.int64),
        thresholds=(digits[: 0 if join_digits else None] * _PLACE).astype(np.uint32),
        member_starts=starts_of(np.concatenate(sizes)),
        members=(np.concatenate(members) * _PLACE).astype(np.uint32),
        split_starts=splits.starts,
        most_buckets=most_buckets,
        most_leaves=most_leaves,
    )


def _pairs_of_places(first: Integers, second: Integers, order: Integers) -> NDArray[np.uint32]:
    pairs = np.empty((len(order), 2), np.uint32)
    pairs[:, 0], pairs[:, 1] = first[order], second[order]
    pairs *= _PLACE
    return pairs


def _place_digits(
    ranks: RankTables, columns: Integers, threshold: Integers, missing_right: Integers
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return where each column's digit masks start, and the two masks that each test joins."""
    n_low, n_high = 1 << ranks.levels // 2, (1 << (ranks.levels + 1) // 2) + 1
    starts = 1 + starts_of(n_low + 2 * n_high)
    high, low = np.divmod(threshold + 1, n_low[columns])
    high += n_low[columns] + missing_right * n_high[columns]
    return starts, np.column_stack([high, low]) + starts[columns, None]


def _list_members(sets: NDArray[np.uint8], n_codes: int) -> tuple[Integers, Integers, Integers]:
    """Return each row's place among the distinct sets, their sizes, and their members in fours."""
    rows = sets.view(f"V{sets.shape[1]}").ravel()
    _, examples, places = np.unique(rows, return_index=True, return_inverse=True)
    bits = unpack_sets(sets[examples], n_codes)
    sizes = np.count_nonzero(bits, axis=1)
    # In order of size, the kernel's loop over a set's members is predictable.
    by_size = np.argsort(sizes, kind="stable")
    bits, sizes = bits[by_size], sizes[by_size]
    padding = np.arange(3) < -sizes[:, None] % 4
    members = np.flatnonzero(np.hstack([bits, padding])) % (n_codes + 3)
    return np.argsort(by_size)[places], sizes + -sizes % 4, np.minimum(members, n_codes)


def sweeping_times(trees: Trees, tables: SweepTables, isa: str) -> Times:
    """Return the time to sweep each number of rows."""
    forest = trees.forest
    per_mask = 1.5 * len(tables.splits) + 0.3 * len(tables.members)
    per_block = per_mask * _MASK_GROWTH + 20 * trees.count + 80 * forest.n_columns
    times: Times = per_block + ROWS * (
        reading_time(forest, 1.7) + trees.count * adding_time(forest)
    )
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
    build=lambda trees: build_sweep(trees.forest, *trees.splits),
    cost=sweeping_times,
    block_rows=CONSTANTS["kSweepRows"],
)
