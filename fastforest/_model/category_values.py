"""The values that a category can have, in types that need no library but NumPy."""

import datetime
import sys
from typing import Any, TypeAlias

import numpy as np

from fastforest._model.immutable import Immutable

Category: TypeAlias = object
"""Text, a number or None as a rule, but anything that can be hashed."""


class Interval(Immutable):
    """A bin of `pandas.cut`, which equals the `pandas.Interval` that it stands for."""

    left: Any
    right: Any
    closed: str

    def __eq__(self, other: Any) -> bool:
        return all(getattr(other, name, None) == value for name, value in vars(self).items())

    def __hash__(self) -> int:
        return hash((self.left, self.right, self.closed))

    def __str__(self) -> str:
        opening = "[" if self.closed in ("left", "both") else "("
        closing = "]" if self.closed in ("right", "both") else ")"
        return f"{opening}{self.left}, {self.right}{closing}"


class Period(Immutable):
    """A month or another span of time, which equals the `pandas.Period` that it stands for."""

    ordinal: int
    freqstr: str
    text: str

    def __eq__(self, other: Any) -> bool:
        theirs = getattr(other, "ordinal", None), getattr(other, "freqstr", None)
        return theirs == (self.ordinal, self.freqstr)

    def __hash__(self) -> int:
        return hash((self.ordinal, self.freqstr))

    def __str__(self) -> str:
        return self.text


def is_null(value: object) -> bool:
    """Say whether `value` is how NumPy or pandas marks a missing cell, other than by NaN."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return bool(np.isnat(value))
    pandas = sys.modules.get("pandas")
    return value is np.ma.masked or (
        pandas is not None and (value is pandas.NA or value is pandas.NaT)
    )


def plain_category(value: Any) -> Category:
    """Return an equal value whose type is neither pandas' nor, if that loses nothing, NumPy's."""
    if type(value).__module__.partition(".")[0] == "pandas":
        value = _from_pandas(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        coarse = value.astype(f"{value.dtype.kind}8[us]")
        return coarse.item() if coarse == value and type(coarse.item()) is not int else value
    if isinstance(value, tuple):
        return tuple(map(plain_category, value))
    return value.item() if isinstance(value, np.generic) else value


def _from_pandas(value: Any) -> Any:
    if hasattr(value, "closed"):
        return Interval(plain_category(value.left), plain_category(value.right), value.closed)
    if hasattr(value, "ordinal"):
        return Period(value.ordinal, value.freqstr, str(value))
    if isinstance(value, datetime.timedelta):
        return value.to_timedelta64()  # type: ignore[attr-defined]
    if isinstance(value, datetime.datetime):
        stamp: Any = value
        return stamp.to_datetime64() if stamp.nanosecond else stamp.to_pydatetime()
    return value


def to_parts(value: Any) -> tuple[str, tuple[Any, ...]] | None:
    """Return the kind of a category that JSON lacks, and the simpler values that make it up."""
    kind = type(value).__name__.lower()
    if type(value) in (Interval, Period):
        return kind, tuple(vars(value).values())
    if type(value) in (datetime.date, datetime.datetime, datetime.time):
        return kind, (value.isoformat(),)
    if type(value) is datetime.timedelta:
        return kind, (value.days, value.seconds, value.microseconds)
    if type(value) in (np.datetime64, np.timedelta64):
        return kind, (int(value.astype(np.int64)), np.datetime_data(value.dtype)[0])
    return (kind, (str(value),)) if type(value).__module__ == "decimal" else None


def from_parts(kind: str, parts: list[Any]) -> Category:
    """Return the category that `to_parts` took apart."""
    match kind, parts:
        case "interval", [left, right, "left" | "right" | "both" | "neither" as closed]:
            return Interval(left, right, closed)
        case "period", [int(ordinal), str(frequency), str(text)]:
            return Period(ordinal, frequency, text)
        case "date" | "datetime" | "time", [str(text)]:
            return getattr(datetime, kind).fromisoformat(text)
        case "timedelta", [int(days), int(seconds), int(microseconds)]:
            return datetime.timedelta(days, seconds, microseconds)
        case "datetime64" | "timedelta64", [int(count), str(unit)]:
            return getattr(np, kind)(count, unit)
        case "decimal", [str(text)] if "n" not in text.lower():
            from decimal import Decimal

            return Decimal(text)
    raise ValueError(kind)
