"""The tables that give each distinct set of categories the mask of the rows that are in it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._engine.kernels.splits import (
    Integers,
    Tests,
    category_sets,
    code_counts,
    unpack_sets,
)
from fastforest._model import Forest
from fastforest._model.aligned import zeros_on_cache_lines
from fastforest._model.ragged import starts_of

AT_ONCE = CONSTANTS["kSetsAtOnce"]
_MEMBER_TIME, TRANSPOSING_TIME = 0.27, 1.6
# In a full block, transposing a set's bits takes as long as this many members.
_MEMBERS_PER_SET = 11


class SetTables(NamedTuple):
    """See cpp/kernels/category_sets.hpp."""

    member_starts: NDArray[np.int64]
    members: NDArray[np.uint32]
    bit_starts: NDArray[np.int64]
    bits: NDArray[np.uint8]
    most_buckets: int


class RingTables(NamedTuple):
    """See cpp/kernels/set_rings.hpp."""

    batches: NDArray[np.int64]
    columns: NDArray[np.int32]
    bits: NDArray[np.uint8]
    n_rings: int
    n_masks: int


NO_RINGS = RingTables(np.full((1, 6), 2**62), np.empty(0, np.int32), np.empty(0, np.uint8), 0, 0)


class Sets(NamedTuple):
    """The tables, and which set each categorical split tests."""

    tables: SetTables
    counts: Integers
    """Of each column's distinct sets."""
    splits: Integers
    places: Integers
    """For each of `splits`, among the sets of all the columns."""


def build_sets(forest: Forest, tests: Tests) -> Sets:
    """Return the distinct sets of some tests, with each column's in the form that is faster."""
    empty: Integers = np.empty(0, np.int64)
    splits, places, sizes, members, bits = [empty], [empty], [empty], [empty], []
    n_sets = 0
    for (chosen, packed), n_codes in zip(
        category_sets(forest, tests), code_counts(forest), strict=True
    ):
        first_uses, which = distinct_sets(packed)
        flags = unpack_sets(packed[first_uses], n_codes)
        own_sizes = member_counts(flags)
        if is_worth_transposing(own_sizes, n_codes):
            # The sweep then reads most of the masks in order.
            order, own_sizes = np.argsort(first_uses), np.zeros_like(own_sizes)
            bits.append(bits_by_code(flags[order]))
        else:
            # The kernel's loop over a set's members is then predictable.
            order = np.argsort(own_sizes, kind="stable")
            bits.append(np.empty(0, np.uint8))
            members.append(_list_members(flags[order]))
        splits.append(chosen)
        places.append(n_sets + np.argsort(order)[which])
        sizes.append(own_sizes[order])
        n_sets += len(order)
    tables = SetTables(
        member_starts=starts_of(np.concatenate(sizes)),
        members=(np.concatenate(members) * CONSTANTS["kMaskPlace"]).astype(np.uint32),
        bit_starts=starts_of(np.array([len(own) for own in bits], np.int64)),
        bits=join_bits(bits),
        most_buckets=int(code_counts(forest).max(initial=0)) + 1,
    )
    counts = np.array([len(own) for own in sizes[1:]], np.int64)
    return Sets(tables, counts, np.concatenate(splits), np.concatenate(places))


def set_time(tables: SetTables, forest: Forest) -> float:
    """Return the time to make the masks of 64 rows."""
    n_transposed = 8 * (np.diff(tables.bit_starts) / code_counts(forest)).sum()
    return float(_MEMBER_TIME * len(tables.members) + TRANSPOSING_TIME * n_transposed)


def distinct_sets(packed: NDArray[np.uint8]) -> tuple[Integers, Integers]:
    """Return the first row that has each distinct set, and which of those sets each row has."""
    rows = packed.view(f"V{packed.shape[1]}").ravel()
    return np.unique(rows, return_index=True, return_inverse=True)[1:]


def member_counts(flags: NDArray[np.bool_]) -> Integers:
    """Return the length of each set as a list of members."""
    counts: Integers = -(-np.count_nonzero(flags, axis=1) // 4) * 4
    return counts


def is_worth_transposing(sizes: Integers, n_codes: int) -> bool:
    """Return whether bits are faster than members, and take at most twice their memory."""
    n_padded = -(-len(sizes) // AT_ONCE) * AT_ONCE
    return bool(n_padded * max(_MEMBERS_PER_SET, n_codes / 64) < sizes.sum())


def _list_members(flags: NDArray[np.bool_]) -> Integers:
    """Return the members of each set, padded to fours with the empty bucket."""
    n_codes = flags.shape[1]
    padding = np.arange(3) < -np.count_nonzero(flags, axis=1)[:, None] % 4
    members = np.flatnonzero(np.hstack([flags, padding])) % (n_codes + 3)
    buckets: Integers = np.minimum(members, n_codes)
    return buckets


def bits_by_code(flags: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Return some sets in the form that the kernel transposes."""
    padded = np.pad(flags, ((0, -len(flags) % AT_ONCE), (0, 0)))
    by_code = padded.reshape(-1, 8, AT_ONCE // 8, flags.shape[1]).transpose(0, 3, 2, 1)
    return np.packbits(by_code, axis=3, bitorder="little").ravel()


def join_bits(parts: list[NDArray[np.uint8]]) -> NDArray[np.uint8]:
    """Return several results of `bits_by_code` in one array, which starts on a cache line."""
    joined = zeros_on_cache_lines(sum(map(len, parts)))
    joined[:] = np.concatenate([joined[:0], *parts])
    return joined
