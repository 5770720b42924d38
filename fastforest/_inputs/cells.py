"""What is done in Python for one cell: converting rare types, and wording an error."""

import datetime
import math
import re
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastforest._model.category_values import Interval, Period, plain_category

_ZERO_DECIMAL = re.compile(r"\.0\b")


_SHORTENED = reprlib.Repr()
_SHORTENED.maxother = _SHORTENED.maxstring = 80


class UnseenCategoryError(ValueError):
    """Raised by a coder, and put into words by `locate_error`."""


class NumberForTextError(TypeError):
    """Raised by a coder with a category of training, and put into words by `locate_error`."""


def to_number(value: Any, parses_text: bool, narrows_integers: bool) -> float:
    """Return `value` as a float, which is infinite if it overflows."""
    if isinstance(value, complex | np.complexfloating):
        raise ValueError("expected a real number. Complex data not supported")
    if isinstance(value, str | bytes):
        if not parses_text:
            raise ValueError("expected a number, not text")
    elif np.ndim(value) if isinstance(value, np.ndarray) else hasattr(value, "__len__"):
        raise TypeError("expected a number, not a sequence or a mapping")
    elif isinstance(value, np.datetime64 | np.timedelta64):
        raise TypeError("expected a number")
    if narrows_integers and isinstance(value, int) and 0 <= value < 2**64:
        return float(np.uint64(value).astype(np.float32))
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf
    except ValueError:
        raise ValueError("expected a number, and could not convert string to float") from None
    except TypeError:
        raise TypeError("expected a number") from None


def parse_category(value: Any, known: Sequence[Any], has_text: bool, has_numbers: bool) -> Any:
    """Return `value` in the type of the categories `known`, or refuse it if it has none such."""
    example = next((item for item in known[:3] if item is not None and item == item), None)
    if has_text if isinstance(value, str) else has_numbers and isinstance(value, int | float):
        return value
    expected = f"expected a category such as {_SHORTENED.repr(example)}"
    try:
        if has_numbers and (isinstance(value, str) or hasattr(value, "__float__")):
            return _parse_number(value)
        if isinstance(example, datetime.date | np.datetime64):
            return _parse_date(value, example)
    except ValueError:
        raise ValueError(expected) from None
    except TypeError:
        raise TypeError(expected) from None
    if isinstance(value, str) and isinstance(example, Interval | Period | datetime.time):
        # Beside a missing value, pandas makes (0.0, 5.0] of the interval (0, 5].
        spelled = _ZERO_DECIMAL.sub("", value)
        return next((own for own in known if _ZERO_DECIMAL.sub("", str(own)) == spelled), value)
    if isinstance(value, int | float) and has_text:
        raise NumberForTextError(_SHORTENED.repr(example))
    # The categories may be of several types, and then one that is not among them is just unseen.
    if example is not None and not any(type(item) is type(value) for item in known):
        raise TypeError(expected)
    return value


def _parse_number(value: Any) -> int | float:
    try:
        return int(value) if isinstance(value, str) else float(value)
    except ValueError:
        return float(value)


def _parse_date(value: Any, example: Any) -> Any:
    """JSON has dates as text, and Arrow has no difference between a day and its midnight."""
    if isinstance(value, str):
        value = datetime.datetime.fromisoformat(value)
    if isinstance(value, np.datetime64):
        return value
    if not isinstance(value, datetime.date):
        raise TypeError
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    if (value.tzinfo is None) != (getattr(example, "tzinfo", None) is None):
        raise ValueError
    is_day = type(example) is datetime.date and value.time() == datetime.time()
    return value.date() if is_day else plain_category(value)


def locate_error(error: Exception, value: object, name: object, row: int, kind: str) -> Exception:
    """Return a coder's `error` with its place. `kind` is "column" or "key"."""
    shown = _SHORTENED.repr(value.item() if isinstance(value, np.number | np.str_) else value)
    subject = f"{kind.capitalize()} {name!r}"
    cell = f"{shown}, in {'row' if kind == 'column' else 'record'} {row}"
    if isinstance(error, UnseenCategoryError):
        return ValueError(
            f"{subject} holds categories unseen in training: {cell}. To score them as missing "
            'values, load the model with unseen_categories="missing".'
        )
    if isinstance(error, NumberForTextError):
        return TypeError(f"{subject} holds numbers ({cell}): expected text such as {error}.")
    place = f"Row {row} of column {name!r}" if kind == "column" else f"Key {name!r} of record {row}"
    return (TypeError if isinstance(error, TypeError) else ValueError)(
        f"{place} holds {shown}: {error}."
    )
