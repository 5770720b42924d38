"""`Choice`: picks the coder of each feature, by the source's rules and the type of its column."""

import math
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastforest._inputs.coders import Categories, Coder, Codes, Numbers
from fastforest._inputs.column_types import ColumnType, Container
from fastforest._inputs.garbled import GarbledCategories, StoredText
from fastforest._inputs.hashing import Hasher
from fastforest._inputs.rounding import first_rounding
from fastforest._model import Forest, Schema
from fastforest._model.category_values import Category
from fastforest._model.placing import Placing, place_lists

_Known = tuple[Category, ...]
_ANY_VALUE = ColumnType("object")
_COUNT_MISMATCH = "train and valid dataset categorical_feature do not match"


class DatesAsNumbersError(TypeError):
    """A frame has dates where numbers belong, which only its own library can convert."""


class Choice:
    """The coders of one model."""

    def __init__(self, schema: Schema, forest: Forest | None) -> None:
        self.schema, self._forest = schema, forest
        self._unseen = None if schema.unseen_category == "refuse" else math.nan
        self._by_feature = dict(schema.feature_categories)
        self._garbled = {f: (lengths, content) for f, lengths, content in schema.garbled_categories}
        self._hashed = frozenset(schema.hashed_features)
        self._tables: dict[tuple[object, ...], Coder] = {}

    @cached_property
    def placing(self) -> Placing:
        """Which features LightGBM's lists belong to, as far as the model alone shows."""
        return self._place()

    @cached_property
    def is_open(self) -> bool:
        """Whether only the values can show how some feature is to be read."""
        return bool(self.placing.in_doubt)

    @cached_property
    def numeric_categories(self) -> dict[int, _Known]:
        """The categories that the splits look up by value, with no coder."""
        if self._forest is None or self.schema.conversion.arrays_hold_codes:
            return {}
        listed = self._forest.listed_categories().items()
        found: dict[int, _Known] = {f: known for f, known in listed if f not in self._by_feature}
        return found | dict(self.schema.numeric_categories)

    def coders(self, container: Container, types: Sequence[ColumnType] | None) -> list[Coder]:
        """Return a coder for each feature. Records have no `types`."""
        schema = self.schema
        roundings: list[str]
        if types is None:
            types, roundings = [_ANY_VALUE] * schema.n_features, [schema.dtype] * schema.n_features
        else:
            roundings = first_rounding(schema, container, types)
        numbers = {dtype: self._numbers(dtype, container) for dtype in set(roundings)}
        readings = self._readings(container, types)
        is_mixed = any(own.is_category or own.holds_text for own in types)
        coders = [
            self._special(feature, readings.get(feature), container, own, is_mixed)
            for feature, own in enumerate(types)
        ]
        plain = {feature: types[feature] for feature, coder in enumerate(coders) if coder is None}
        if container == "columns":
            # Reading names the row of a bad value, but would take a category for its label.
            plain = {feature: own for feature, own in plain.items() if own.is_category}
        if container != "array":
            self._check_numeric(plain)
        return [coder or numbers[dtype] for coder, dtype in zip(coders, roundings, strict=True)]

    def schema_placed_by(
        self, values_of: Callable[[int], list[Any]], container: Container, categorical: list[int]
    ) -> Schema | None:
        """Return the schema with the lists placed as some values prove, if that is another way.

        `categorical` are the features whose columns have a categorical dtype.
        """
        schema, forest, lists = self.schema, self._forest, self.schema.ordered_categories
        if forest is None or not lists:
            return None
        used, words = set(forest.used_features.tolist()), {v for known in lists for v in known}
        text, numeric, categorical = [], [], list(categorical)
        for feature in range(schema.n_features):
            values, readings = values_of(feature), self.placing.readings.get(feature, ())
            if texts := {value for value in values if isinstance(value, str)}:
                # Where the model shows no list, any other text is just a bad number.
                if readings or texts & words:
                    text.append(feature)
            elif numbers := {v for v in values if isinstance(v, Real) and v == v}:
                if container not in ("polars", "arrow"):
                    numeric.append(feature)
                # As plain numbers, such a feature held nothing but possible codes in training.
                if feature in used and any(numbers & set(_no_codes(k)) for k in readings if k):
                    categorical.append(feature)
        features = self._place(categorical=categorical, text=text, numeric=numeric).features
        if features == self.placing.features:
            return None
        return replace(schema, category_features=features)

    def _place(self, **known: Any) -> Placing:
        if self._forest is None:
            return Placing((None,) * len(self.schema.ordered_categories or ()), (), {})
        return place_lists(self.schema, self._forest, **known)

    def _readings(
        self, container: Container, types: Sequence[ColumnType]
    ) -> dict[int, tuple[_Known | None, ...]]:
        """Return the lists that each feature may have, among which None stands for no list."""
        lists = self.schema.ordered_categories
        if lists is None or container == "array":
            return {feature: (known,) for feature, known in self._by_feature.items()}
        categorical = [feature for feature, own in enumerate(types) if own.is_category]
        if len(categorical) == len(lists):
            return {feature: (known,) for feature, known in zip(categorical, lists, strict=True)}
        readings = self.placing.readings
        if any(feature not in readings for feature in categorical):
            check_category_count([self._name(feature) for feature in categorical], self.schema)
        return readings

    def _special(
        self,
        feature: int,
        readings: tuple[_Known | None, ...] | None,
        container: Container,
        own: ColumnType,
        is_mixed: bool,
    ) -> Coder | None:
        """Return the coder of a feature that is not read as plain numbers."""
        schema = self.schema
        if feature in self._hashed:
            return Hasher()
        may_be_codes = own.is_number and container in ("polars", "arrow")
        if readings is not None and len(readings) > 1:
            return None if may_be_codes and not is_mixed else self._in_doubt(feature, readings)
        if readings is not None and (known := readings[0]) is not None:
            by_value = (
                container in ("records", "columns") or not schema.conversion.arrays_hold_codes
            )
            if by_value or not own.is_number or known == tuple(range(len(known))):
                return self._categories(feature, known, container, own)
            if may_be_codes and schema.ordered_categories:
                return _codes(known, is_mixed)
            cause = (
                _COUNT_MISMATCH if schema.ordered_categories else "it could be a code or a value"
            )
            return _Only((), f"the column must have a categorical dtype, as in training: {cause}")
        if feature in schema.lost_categories:
            if own.is_number:
                return None
            return GarbledCategories(*self._garbled.get(feature, ((), b"")), self._unseen)
        if (known := self.numeric_categories.get(feature)) is not None and self._unseen is None:
            return Categories(known, known, unseen=None, as_floats=True)
        has_none = schema.ordered_categories is None and not (
            self._by_feature or schema.lost_categories
        )
        if own.is_category and has_none and schema.conversion.takes_frame_codes:
            return _FrameCodes() if container == "pandas" and not own.nullable else None
        return None

    def _categories(
        self, feature: int, known: _Known, container: Container, own: ColumnType
    ) -> Coder:
        check_array = self.schema.conversion.check_array
        # The boosters take the labels of a category column for unseen if they are of another type.
        checks_type = check_array or not (own.is_category and container == "pandas")
        # scikit-learn compares in float64 if either side is, as integers are beside a null.
        has_floats = own.has_nulls or own.nullable or own.dtype.startswith("float")
        as_floats = check_array and (has_floats or all(isinstance(v, float) for v in known))
        # pandas hands these nulls on as NaN, which is not the category None.
        nulls_are_nan = container == "pandas" and (own.is_category or own.dtype == "text")
        # XGBoost, which alone has both of these, stores bytes and tuples as text too.
        may_be_stored = self.schema.conversion.takes_frame_codes and feature in self._by_feature
        is_stored = may_be_stored and not own.holds_text and all(type(v) is str for v in known)
        key = (id(known), checks_type, as_floats, nulls_are_nan, is_stored)
        if key not in self._tables:
            if nulls_are_nan and any(isinstance(value, str | int | float) for value in known):
                known = tuple(object() if value is None else value for value in known)
            self._tables[key] = (StoredText if is_stored else Categories)(
                known, unseen=self._unseen, checks_type=checks_type, as_floats=as_floats
            )
        return self._tables[key]

    def _in_doubt(self, feature: int, readings: tuple[_Known | None, ...]) -> Coder:
        """Take the values that mean the same whichever list the feature has."""
        if self._forest is not None and feature not in self._forest.used_features:
            return Categories((), checks_type=False)
        lists = [known for known in readings if known is not None]
        agreed = {
            value: code
            for code, value in enumerate(lists[0])
            if all(
                value == code if known is None else known[code : code + 1] == (value,)
                for known in readings
            )
        }
        return _Only(
            agreed,
            f"the model does not record whether this feature had the categories "
            f"{reprlib.repr(lists[0])}, and the data leave that open. Pass a pandas frame with the "
            "category columns of training",
        )

    def _numbers(self, dtype: str, container: Container) -> Numbers:
        """Return a coder of numbers. The engine refuses NaN faster, but cannot name a key."""
        values, conversion = self.schema.values, self.schema.conversion
        parses_text = conversion.check_array or not conversion.arrays_hold_codes
        if container not in ("records", "columns"):
            return Numbers(dtype, parses_text=parses_text)
        return Numbers(
            dtype,
            rounds_floats=not values.allow_infinity,
            parses_text=parses_text,
            allow_nan=values.allow_nan,
            allow_infinity=values.allow_infinity,
        )

    def _check_numeric(self, types: dict[int, ColumnType]) -> None:
        """Refuse the columns whose type rules out that they hold numbers."""
        conversion = self.schema.conversion
        error: type[Exception] = ValueError
        if conversion.check_array:
            types = {f: own for f, own in types.items() if own[:2] == ("time", False)}
            error = TypeError if self._by_feature else DatesAsNumbersError
        elif not conversion.arrays_hold_codes:
            types = {f: own for f, own in types.items() if own.is_category or not own.holds_text}
        if any(
            t.is_category or t.holds_text or t.dtype in ("time", "other") for t in types.values()
        ):
            listed = [f"{self._name(f)}: {own}" for f, own in types.items() if not own.is_number]
            raise error(f"Column dtypes must be int, float or bool, but X has {', '.join(listed)}")

    def _name(self, feature: int) -> object:
        names = self.schema.feature_names
        return feature if names is None else names[feature]


class _Only(Categories):
    """Reads nulls and the keys of `outputs`, and refuses the rest by giving a `reason`."""

    def __init__(self, outputs: Any, reason: str) -> None:
        super().__init__(outputs, dict(outputs).values(), unseen=None, checks_type=False)
        self._reason = reason

    def read_unknown(self, value: Any) -> float:
        raise ValueError(self._reason)


class _FrameCodes(Numbers):
    """A booster that was trained on codes takes those of a pandas frame."""

    def __init__(self) -> None:
        super().__init__("float64")

    def read_labels(self, n_labels: int, get_labels: Callable[[], list[Any]]) -> ArrayLike:
        return np.arange(n_labels)


def check_category_count(labels: list[object], schema: Schema) -> None:
    """Refuse category columns, whose `labels` are given, unless each list can have one."""
    if schema.ordered_categories is not None and len(labels) != len(schema.ordered_categories):
        raise ValueError(
            f"{_COUNT_MISMATCH}: the model was trained with {len(schema.ordered_categories)} "
            f"category columns, but X has {len(labels)}: {labels}"
        )


def _no_codes(known: _Known) -> list[Any]:
    """Return the categories that are numbers, but neither a code nor the -1 of a missing one."""
    numbers = [value for value in known if isinstance(value, int | float)]
    return [value for value in numbers if not (-1 <= value < len(known) and value % 1 == 0)]


def _codes(known: _Known, is_mixed: bool) -> Coder | None:
    """Read codes. Beside columns that hold values, one that is not its own code is unclear."""
    refused = _no_codes(known)
    if is_mixed:
        refused = [v for code, v in enumerate(known) if isinstance(v, int | float) and v != code]
    expected = (
        "that is one of its categories in training, but plain numbers are read as their codes, "
        f"0 to {len(known) - 1}. The column may have lost its type, as integer categories do in "
        "Parquet. Cast it to a categorical dtype or to text, or pass a dict of columns"
    )
    return Codes(refused, expected) if refused else None
