"""The tables of kernels/sweep.hpp and kernels/conditions.hpp."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.layouts.splits import (
    RankTables,
    Splits,
    category_sets,
    code_counts,
    unpack_sets,
)
from fastforest._forest import Forest
from fastforest._forest.ragged import owners_of, starts_of

_SPLIT = np.dtype(
    [("condition", "u4"), ("lo", "u2"), ("mid", "u2"), ("hi", "u2"), ("unused", "u2")]
)
_PLACE = 8
_MOST_RANK_BITS = 16
_MOST_LEAVES = (2**16 - 1) // _PLACE
# A mask takes 64 bytes, so a thread needs at most 8 MiB for conditions, and as much for buckets.
_MOST_MASKS = 2**17
_MOST_SET_BYTES = 2**24


class SweepTables(NamedTuple):
    """See `SweepTables` in kernels/abi.hpp."""

    splits: NDArray[np.void]
    condition_starts: NDArray[np.int64]
    thresholds: NDArray[np.uint16]
    member_starts: NDArray[np.int64]
    members: NDArray[np.uint32]
    most_column_masks: int
    most_leaves: int


def build_sweep(forest: Forest, splits: Splits, ranks: RankTables) -> SweepTables | None:
    """None if a tree is too large, or the forest has too many distinct tests."""
    most_leaves = int(np.diff(splits.starts).max(initial=0)) + 1
    if (
        most_leaves > _MOST_LEAVES
        or ranks.levels.max(initial=0) > _MOST_RANK_BITS
        or max(code_counts(forest).max(initial=0), ranks.counts.sum()) > _MOST_MASKS
        or len(forest.category_sets) > _MOST_SET_BYTES
    ):
        return None

    # Number the possible numeric tests, two per threshold, then keep those that occur.
    firsts = 2 * starts_of(ranks.counts)
    numeric = np.flatnonzero(splits.column < forest.first_categorical)
    tests = firsts[splits.column[numeric]] + (2 * splits.threshold + splits.missing_right)[numeric]
    occurs = np.zeros(firsts[-1], dtype=bool)
    occurs[tests] = True
    numbers = starts_of(occurs)
    condition = np.empty(len(splits.column), np.int64)
    condition[numeric] = numbers[tests]
    columns = owners_of(firsts)[occurs]
    threshold, missing_right = np.divmod(np.flatnonzero(occurs) - firsts[columns], 2)
    n_low, n_high = 1 << ranks.levels // 2, (1 << (ranks.levels + 1) // 2) + 1
    high, low = np.divmod(threshold + 1, n_low[columns])
    high += n_low[columns] + missing_right * n_high[columns]
    condition_starts = list(numbers[firsts])

    sizes, members = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for (chosen, sets), n_codes in zip(
        category_sets(forest, splits), code_counts(forest), strict=True
    ):
        rows = sets.view(f"V{sets.shape[1]}").ravel()
        _, examples, places = np.unique(rows, return_index=True, return_inverse=True)
        bits = unpack_sets(sets[examples], n_codes)
        set_sizes = bits.sum(axis=1, dtype=np.int64)
        # In order of size, the kernel's loop over a set's members is predictable.
        by_size = np.argsort(set_sizes, kind="stable")
        condition[chosen] = condition_starts[-1] + np.argsort(by_size)[places]
        condition_starts.append(condition_starts[-1] + len(examples))
        padding = np.arange(3) < -set_sizes[:, None] % 4
        sizes.append((set_sizes + padding.sum(axis=1))[by_size])
        members.append(np.minimum(np.nonzero(np.hstack([bits, padding])[by_size])[1], n_codes))
    if condition_starts[-1] > _MOST_MASKS:
        return None

    # Level by level, so that a split does not wait for the one just before it.
    order = np.argsort(splits.tree * _MOST_LEAVES + splits.depth, kind="stable")
    table = np.zeros(len(order), _SPLIT)
    fields = {"condition": condition, "lo": splits.lo, "mid": splits.mid, "hi": splits.hi}
    for name, values in fields.items():
        table[name] = values[order] * _PLACE
    return SweepTables(
        splits=table,
        condition_starts=np.array(condition_starts, np.int64),
        thresholds=(np.column_stack([high, low]) * _PLACE).astype(np.uint16),
        member_starts=starts_of(np.concatenate(sizes)),
        members=(np.concatenate(members) * _PLACE).astype(np.uint32),
        most_column_masks=int(np.r_[0, n_low + 2 * n_high, code_counts(forest) + 1].max()),
        most_leaves=most_leaves,
    )
