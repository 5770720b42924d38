"""Matches the keys of a record, or of a dict of columns, to the features of a model."""

import reprlib
import sys
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from fastforest._model import Schema
from fastforest._model.libraries import is_a


class Keys:
    """The keys of one model: its features' names, or their positions if it has no names."""

    def __init__(self, schema: Schema, needed: Collection[int]) -> None:
        self._schema, self._needed = schema, needed
        names = schema.feature_names
        self.names: tuple[Any, ...] = tuple(
            range(schema.n_features) if names is None else [sys.intern(str(n)) for n in names]
        )

    @staticmethod
    def is_column(value: object) -> bool:
        """Say whether a dict that holds `value` is a dict of columns."""
        if isinstance(value, np.ndarray):
            return value.ndim > 0
        return hasattr(value, "__len__") and not isinstance(
            value, str | bytes | Mapping | np.generic
        )

    @staticmethod
    def is_record(value: object) -> bool:
        """Say whether `value` is a mapping, a named row of pandas or one of a structured array."""
        if isinstance(value, np.void):
            return value.dtype.names is not None
        if is_a(value, "pandas", "Series"):
            return value.index.dtype.kind in "OUT"  # type: ignore[attr-defined]
        return isinstance(value, Mapping)

    def as_dict(self, record: Any, row: int) -> dict[Any, Any]:
        """Return a record of any type as a plain dict."""
        if not self.is_record(record):
            raise TypeError(f"Record {row} is {reprlib.repr(record)}: expected a dict.")
        if isinstance(record, np.void):
            return {name: record[name] for name in record.dtype.names or ()}
        plain = dict(record.items())
        if not isinstance(record, Mapping) and len(plain) < len(record):
            repeated = record.index[record.index.duplicated()]
            if clashes := [key for key in repeated if self._spell(key) in self.names]:
                raise ValueError(f"Record {row} has the key {clashes[0]!r} more than once.")
        return plain

    def search(self, keys: Collection[Any], feature: int) -> Any:
        """Return the one of `keys` that names `feature`, or None."""
        name = self.names[feature]
        if name in keys:
            return name
        return next((key for key in list(keys) if self._spell(key) == str(name)), None)

    def find(self, keys: Collection[Any], feature: int, row: int | None) -> Any:
        """Return the one of `keys` that names `feature`. `row` is None for a dict of columns."""
        key = self.search(keys, feature)
        if key is not None:
            return key
        spelled = set(map(self._spell, list(keys)))
        absent = [self.names[f] for f in self._needed if str(self.names[f]) not in spelled]
        subject = "X" if row is None else f"Record {row}"
        listed = ", ".join(map(repr, absent[:10])) + (", ..." if len(absent) > 10 else "")
        if self._schema.feature_names is None:
            advice = "The model has no feature names, so it expects their positions as keys."
        else:
            advice = "The model expects a key for each feature, with None for a missing value."
        raise ValueError(f"{subject} lacks the key{'s' * (len(absent) > 1)} {listed}. {advice}")

    def _spell(self, key: object) -> str:
        """Return `key` as the source would have stored it."""
        name = " ".join(map(str, key)) if isinstance(key, tuple) else str(key)
        return name.replace(" ", "_") if self._schema.conversion.underscored_names else name
