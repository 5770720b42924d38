"""`Lookups`: columns that are derived from several features at once, through tables.

A lookup turns a row into a key: the sum, modulo 2**64, of each of its terms times that term's
weight. The key picks a line of bytes, and each byte is the row's value in one derived column. A
forest with n features calls derived column i feature n + i.
"""

from collections.abc import Iterable
from enum import IntEnum
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fastforest._model.checks import check_array, check_indices, check_starts, require
from fastforest._model.immutable import Immutable
from fastforest._model.limits import check_limit
from fastforest._model.ragged import starts_of

OTHER_KEY = np.uint64(2**64 - 1)
"""Its line serves every key that a lookup does not list."""
LINE_PADDING = 4
"""Lines are padded to a multiple of this many bytes."""
OUTCOMES = np.arange(2, dtype=np.uint64)
"""The values of a term that is a test."""
_MOST_TESTS_BESIDE_A_HASH = 3


class TermKind(IntEnum):
    """What a term makes of its feature. All but the first are 0 or 1."""

    HASH = 0
    """The feature itself, which holds a signed 32-bit hash."""
    EQUAL = 1
    ABOVE = 2
    """Whether the feature, rounded to float32, is above the operand."""
    ABOVE_OR_MISSING = 3


class Lookups(Immutable, kw_only=True, repr=False):
    """Lookup i owns items `starts[i]:starts[i + 1]` of the terms, the keys and the columns."""

    term_starts: NDArray[np.int64]
    term_features: NDArray[np.int32]
    term_kinds: NDArray[np.uint8]
    term_operands: NDArray[np.float64]
    term_weights: NDArray[np.uint64]
    key_starts: NDArray[np.int64]
    keys: NDArray[np.uint64]
    """Ascending within a lookup. Its last is `OTHER_KEY`."""
    column_starts: NDArray[np.int64]
    lines: NDArray[np.uint8]
    """A line for each key."""

    @property
    def n_columns(self) -> int:
        return int(self.column_starts[-1])

    @property
    def line_starts(self) -> NDArray[np.int64]:
        """The byte at which each lookup's lines begin."""
        return starts_of(padded_width(np.diff(self.column_starts)) * np.diff(self.key_starts))

    @cached_property
    def known_hashes(self) -> dict[int, NDArray[np.int64]]:
        """Each hashed feature's values, with repeats, as lookups that hash no other show them."""
        is_hash, weights = self.term_kinds == TermKind.HASH, self.term_weights
        found = {f: [np.empty(0, np.int64)] for f in self.term_features[is_hash].tolist()}
        for index, (start, stop) in enumerate(pairwise(self.term_starts.tolist())):
            own = start + np.flatnonzero(is_hash[start:stop])
            weight = int(weights[own[0]])
            if len(own) == 1 and weight % 2 and stop - start <= 1 + _MOST_TESTS_BESIDE_A_HASH:
                tests = all_sums(OUTCOMES * w for w in weights[start:stop][~is_hash[start:stop]])
                keys = self.keys[self.key_starts[index] : self.key_starts[index + 1] - 1]
                inverse = np.uint64(pow(weight, -1, 2**64))
                values = ((keys[:, None] - tests) * inverse).view(np.int64)
                # A wrong outcome of the tests leaves no 32-bit number.
                fits = values == values.astype(np.int32)
                found[int(self.term_features[own[0]])].append(values[fits])
        return {feature: np.concatenate(parts) for feature, parts in found.items()}

    def players(self) -> tuple[tuple[int, ...], ...]:
        """Return, for each derived column, the hashed features that get the credit for it."""
        players: list[tuple[int, ...]] = []
        widths = np.diff(self.column_starts).tolist()
        for (start, stop), width in zip(pairwise(self.term_starts), widths, strict=True):
            hashed = self.term_features[start:stop][self.term_kinds[start:stop] == TermKind.HASH]
            players += [tuple(sorted(set(hashed.tolist())))] * width
        return tuple(players)

    def check(self, n_features: int) -> None:
        """Raise a ValueError unless the engine can index these tables without bounds checks."""
        check_array("lookup term_features", self.term_features, np.int32, None)
        n_terms = len(self.term_features)
        check_array("lookup term_kinds", self.term_kinds, np.uint8, n_terms)
        check_array("lookup term_operands", self.term_operands, np.float64, n_terms)
        check_array("lookup term_weights", self.term_weights, np.uint64, n_terms)
        check_starts("lookup term_starts", self.term_starts, None, n_terms)
        check_indices("a lookup's feature", self.term_features, n_features)
        check_indices("the kind of a lookup's term", self.term_kinds, len(TermKind))
        n_lookups = len(self.term_starts) - 1
        hashes_before = starts_of(self.term_kinds == TermKind.HASH)[self.term_starts]
        require(n_lookups and np.diff(hashes_before).all(), "a lookup reads no hashed feature")

        check_array("lookup keys", self.keys, np.uint64, None)
        check_array("lookup lines", self.lines, np.uint8, None)
        check_limit("bytes of lookup tables", max(len(self.lines), len(self.keys)))
        check_starts("lookup key_starts", self.key_starts, n_lookups, len(self.keys))
        rising = np.ones(len(self.keys) + 1, dtype=bool)
        rising[1:-1] = self.keys[1:] > self.keys[:-1]
        rising[self.key_starts] = True
        require(rising.all(), "the keys of a lookup are not in ascending order")
        require(
            np.diff(self.key_starts).all()
            and np.all(self.keys[self.key_starts[1:] - 1] == OTHER_KEY),
            "a lookup has no line for other keys",
        )

        check_array("lookup column_starts", self.column_starts, np.int64, n_lookups + 1)
        check_starts("lookup column_starts", self.column_starts, n_lookups, self.n_columns)
        check_limit("derived columns", self.n_columns)
        require(np.diff(self.column_starts).all(), "a lookup has no columns")
        require(self.line_starts[-1] == len(self.lines), "a lookup lacks a line for each key")


def all_sums(axes: Iterable[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    """Return every sum of one item from each axis, with the last axis varying fastest."""
    sums = np.zeros(1, np.uint64)
    for axis in axes:
        sums = (sums[:, None] + axis).ravel()
    return sums


def padded_width(width: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the bytes that a line of `width` columns takes."""
    return width + -width % LINE_PADDING
