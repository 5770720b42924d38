"""Turns a source's lists of categories into the bit sets that forest.py describes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model.limits import check_limit
from fastforest._model.ragged import distinct_pairs, owners_of, starts_of, take_lists

_LONGEST_FILLED_GAP = 8


class CategorySets(NamedTuple):
    """Set i is `values[starts[i]:starts[i + 1]]`. Members go right, other numbers left."""

    starts: NDArray[np.int64]
    values: NDArray[Any]


class PackedCategories(NamedTuple):
    starts: NDArray[np.int64]
    values: NDArray[np.float64]
    sets: NDArray[np.uint8]


def pack_categories(
    nodes: NDArray[np.unsignedinteger[Any]],
    sets: CategorySets | None,
    first_categorical: int,
    n_columns: int,
) -> PackedCategories:
    """Give each categorical split in `nodes` a bit set in place of its set's index."""
    if first_categorical == n_columns:
        return PackedCategories(np.zeros(1, np.int64), np.empty(0), np.empty(0, np.uint8))
    missing_flag = nodes.dtype.type(1 << n_columns.bit_length())
    columns = (nodes[:, 1] % missing_flag).astype(np.int64)
    splits = np.flatnonzero((columns >= first_categorical) & (columns < n_columns))
    columns = columns[splits] - first_categorical
    if sets is None or np.any(nodes[splits, 0] >= len(sets.starts) - 1):
        raise ValueError("invalid model: a split refers to a category set that does not exist")
    if sets.starts[0] < 0 or sets.starts[-1] > len(sets.values) or np.any(np.diff(sets.starts) < 0):
        raise ValueError("invalid model: the bounds of a category set are out of range")

    member_starts, members = take_lists(sets.starts, nodes[splits, 0].astype(np.int64))
    owners = owners_of(member_starts)
    member_values = np.asarray(sets.values, np.float64)[members]
    owning_columns, values, places = _know_categories(columns[owners], member_values)
    starts = starts_of(np.bincount(owning_columns, minlength=n_columns - first_categorical))

    set_starts = 8 * starts_of((np.diff(starts)[columns] + 2 + 7) // 8)
    check_limit("bits of category sets", int(set_starts[-1]))
    missing_right = (nodes[splits, 1] & missing_flag) != 0
    member_bits = (set_starts[:-1] + 2 - starts[columns])[owners] + places
    bits = np.concatenate([member_bits, set_starts[:-1][missing_right]])
    packed = np.zeros(set_starts[-1] // 8, np.uint8)
    np.bitwise_or.at(packed, bits // 8, (1 << (bits % 8)).astype(np.uint8))

    nodes[splits, 0] = set_starts[:-1]
    nodes[splits, 1] &= ~missing_flag
    return PackedCategories(starts, values, packed)


def _know_categories(
    columns: NDArray[np.int64], members: NDArray[np.float64]
) -> tuple[NDArray[np.int64], NDArray[np.float64], NDArray[np.int64]]:
    """Like `distinct_pairs`, with short gaps filled: consecutive integers need no search."""
    columns, values, places = distinct_pairs(columns, members)
    with np.errstate(invalid="ignore"):
        gaps = np.diff(values, append=np.inf)
        whole = (values % 1 == 0) & (gaps % 1 == 0) & (np.abs(values) < 2**32)
    filled = whole & (gaps <= _LONGEST_FILLED_GAP) & (np.diff(columns, append=-1) == 0)
    starts = starts_of(np.where(filled, gaps, 1).astype(np.int64))
    owners = owners_of(starts)
    return (
        columns[owners],
        values[owners] + (np.arange(len(owners)) - starts[owners]),
        starts[places],
    )
