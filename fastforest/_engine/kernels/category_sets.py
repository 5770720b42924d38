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

_AT_ONCE = CONSTANTS["kSetsAtOnce"]
_MEMBER_TIME = 0.27
# Transposing a set's bits takes as long as this many members.
_MEMBERS_PER_SET = 7
# A set's bits may take as much memory as this many members.
_MOST_GROWTH = 2


class SetTables(NamedTuple):
    """See cpp/kernels/category_sets.hpp."""

    member_starts: NDArray[np.int64]
    members: NDArray[np.uint32]
    bit_starts: NDArray[np.int64]
    bits: NDArray[np.uint8]
    most_buckets: int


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
    splits, places, sizes, members = [empty], [empty], [empty], [empty]
    bits: list[NDArray[np.uint8]] = []
    n_sets = 0
    for (chosen, sets), n_codes in zip(
        category_sets(forest, tests), code_counts(forest), strict=True
    ):
        flags, own_places = _distinct_by_size(sets, n_codes)
        own_members, own_sizes = _list_members(flags)
        n_padded = -(-len(flags) // _AT_ONCE) * _AT_ONCE
        is_faster = _MEMBERS_PER_SET * n_padded < len(own_members)
        if is_faster and n_padded * n_codes / 8 < _MOST_GROWTH * 4 * len(own_members):
            own_members, own_sizes = empty, np.zeros_like(own_sizes)
        else:
            flags = flags[:0]
        splits.append(chosen)
        places.append(n_sets + own_places)
        sizes.append(own_sizes)
        members.append(own_members)
        bits.append(_bits_by_code(flags))
        n_sets += len(own_sizes)
    bit_starts = starts_of(np.array([len(own) for own in bits], np.int64))
    all_bits = zeros_on_cache_lines(bit_starts[-1])
    all_bits[:] = np.concatenate([empty, *bits])
    tables = SetTables(
        member_starts=starts_of(np.concatenate(sizes)),
        members=(np.concatenate(members) * CONSTANTS["kMaskPlace"]).astype(np.uint32),
        bit_starts=bit_starts,
        bits=all_bits,
        most_buckets=int(code_counts(forest).max(initial=0)) + 1,
    )
    counts = np.array([len(own) for own in sizes[1:]], np.int64)
    return Sets(tables, counts, np.concatenate(splits), np.concatenate(places))


def set_time(tables: SetTables, forest: Forest) -> float:
    """Return the time to make the masks of 64 rows."""
    n_transposed = 8 * (np.diff(tables.bit_starts) / code_counts(forest)).sum()
    return float(_MEMBER_TIME * (len(tables.members) + _MEMBERS_PER_SET * n_transposed))


def _distinct_by_size(sets: NDArray[np.uint8], n_codes: int) -> tuple[NDArray[np.bool_], Integers]:
    """Return the distinct rows of packed bits as flags, and each row's place among them."""
    rows = sets.view(f"V{sets.shape[1]}").ravel()
    _, examples, places = np.unique(rows, return_index=True, return_inverse=True)
    flags = unpack_sets(sets[examples], n_codes)
    # In order of size, the kernel's loop over a set's members is predictable.
    by_size = np.argsort(np.count_nonzero(flags, axis=1), kind="stable")
    return flags[by_size], np.argsort(by_size)[places]


def _list_members(flags: NDArray[np.bool_]) -> tuple[Integers, Integers]:
    """Return the members of each set in fours, and how many those are."""
    sizes, n_codes = np.count_nonzero(flags, axis=1), flags.shape[1]
    padding = np.arange(3) < -sizes[:, None] % 4
    members = np.flatnonzero(np.hstack([flags, padding])) % (n_codes + 3)
    return np.minimum(members, n_codes), sizes + -sizes % 4


def _bits_by_code(flags: NDArray[np.bool_]) -> NDArray[np.uint8]:
    padded = np.pad(flags, ((0, -len(flags) % _AT_ONCE), (0, 0)))
    by_code = padded.reshape(-1, 8, _AT_ONCE // 8, flags.shape[1]).transpose(0, 3, 2, 1)
    return np.packbits(by_code, axis=3, bitorder="little").ravel()
