"""Gives each category the code that it had in training, matching by value."""

import itertools
import math
import weakref
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.hashing import hash_values
from fastforest._inputs.rows import refuse_complex
from fastforest._model import Schema

# Stands for an unseen category until it is known whether a row holds it.
_UNSEEN = -1.0


class Labelled(NamedTuple):
    """A chunk of a dictionary-encoded column."""

    indices: NDArray[Any]
    """Each row's place in `labels`."""
    labels: NDArray[Any]


class Coder:
    """Codes the values of one feature."""

    def __init__(
        self, categories: Sequence[object], refuses_unseen: bool, *, checks_labels: bool = False
    ) -> None:
        self._refuses_unseen, self._checks_labels = refuses_unseen, checks_labels
        self._codes = {value: float(code) for code, value in enumerate(categories)}
        numbers = sorted(v for v in self._codes if isinstance(v, int | float) and v == v)
        self.is_text = not numbers and any(isinstance(value, str) for value in categories)
        self._fits_float64 = all(abs(number) < 2**53 for number in numbers)
        if self._fits_float64:
            # NaN sorts last, so every search ends on an item.
            self._numbers = np.array([*numbers, math.nan])
            self._number_codes = np.array([*map(self._codes.get, numbers), math.nan])

    def code(self, values: NDArray[Any] | Labelled, column: object) -> NDArray[np.float64]:
        """Return the codes, with NaN for a missing value. `column` is named in errors."""
        if isinstance(values, Labelled):
            if self._checks_labels:
                self._check_labels(values.labels, column)
            codes: NDArray[np.float64] = self._look_up(values.labels)[values.indices]
        else:
            self._check_kind(values, column)
            codes = self._look_up(values)
        unseen = codes == _UNSEEN
        if self._refuses_unseen and unseen.any():
            held = values.labels[values.indices] if isinstance(values, Labelled) else values
            _refuse_unless_missing(held[unseen], column)
        codes[unseen] = math.nan
        return codes

    def _check_kind(self, values: NDArray[Any], column: object) -> None:
        refuse_complex(values)
        if self.is_text and values.dtype.kind in "biuf" and not np.isnan(values).all():
            raise TypeError(
                f"Column {column!r} holds numbers, but its categories in training were text."
            )

    def _check_labels(self, labels: NDArray[Any], column: object) -> None:
        """Labels are objects if one of them stands for a missing value."""
        if self.is_text and all(isinstance(label, Real | np.bool_) for label in labels):
            self._check_kind(labels.astype(np.float64), column)

    def _look_up(self, values: NDArray[Any]) -> NDArray[np.float64]:
        if values.dtype.kind in "biuf" and self._fits_float64:
            places = self._numbers.searchsorted(values)
            return np.where(self._numbers[places] == values, self._number_codes[places], _UNSEEN)
        codes = map(self._codes.get, values.tolist(), itertools.repeat(_UNSEEN))
        return np.fromiter(codes, np.float64, len(values))


class Hasher(Coder):
    """Gives the values of one feature their hashes in place of codes."""

    def __init__(self) -> None:
        super().__init__((), False)

    def code(self, values: NDArray[Any] | Labelled, column: object) -> NDArray[np.float64]:
        if isinstance(values, Labelled):
            return hash_values(values.labels[values.indices], column)
        return hash_values(values, column)


def _refuse_unless_missing(values: NDArray[Any], column: object) -> None:
    unseen = sorted(repr(v) for v in set(values.tolist()) if v is not None and v == v)
    if unseen:
        listed = ", ".join(unseen[:10]) + (", ..." if len(unseen) > 10 else "")
        raise ValueError(f"Column {column!r} holds categories unseen in training: {listed}")


class Coders(NamedTuple):
    in_order: list[Coder]
    """For `Schema.ordered_categories`."""
    by_feature: dict[int, Coder]
    """For `Schema.feature_categories`."""


# Keyed by identity, since hashing the schema takes as long as building their coders.
_coders_by_rules: dict[int, Coders] = {}


def coders_of(schema: Schema) -> Coders:
    """Built on first use, and kept for as long as `schema` lives."""
    coders = _coders_by_rules.get(id(schema))
    if coders is None:
        refuses = schema.unseen_category == "refuse"
        coders = _coders_by_rules[id(schema)] = Coders(
            [Coder(categories, refuses) for categories in schema.ordered_categories or ()],
            {
                feature: Coder(values, refuses, checks_labels=schema.conversion.check_array)
                for feature, values in schema.feature_categories
            }
            | dict.fromkeys(schema.hashed_features, Hasher()),
        )
        weakref.finalize(schema, _coders_by_rules.pop, id(schema), None)
    return coders
