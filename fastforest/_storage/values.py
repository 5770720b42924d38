"""Writes the values of a model's rules as JSON, and reads them back as their declared types.

What JSON lacks is an object: `{"float": "nan"}`, `{"bytes": "00ff"}`, and for an array of labels
`{"dtype": "<U3", "shape": [2], "items": [...]}`. A category may also be a date, an interval or the
like: `{"date": ["2020-01-31"]}`. Any other key is refused, since a later release may give it a
meaning.
"""

import math
import re
import reprlib
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from fastforest._model.category_values import Category, from_parts, to_parts
from fastforest._model.limits import check_limit
from fastforest._storage.container import is_shape

# The common ones are listed, since compiling the pattern would slow a first load.
_PLAIN_DTYPES = {"|b1", "|i1", "|u1", "|O", *(f"<{kind}{size}" for kind in "iuf" for size in "248")}
_OTHER_DTYPES = r"\|S[1-9]\d{0,8}|<(U[1-9]\d{0,7}|[Mm]8\[([1-9]\d{0,8})?[a-zA-Z]+\])"
_MOST_NESTING = 8
_Scalar = str | int | float | bool | None
_ITEM_TYPES: dict[str, Any] = {"b": bool, "f": float, "S": bytes, "U": str, "O": _Scalar}


class WrongValueError(ValueError):
    """Made from a value that JSON cannot hold, or that is not of the type of its field."""

    def __str__(self) -> str:
        return f"{reprlib.repr(self.args[0])} is not allowed"


def write_value(value: object) -> Any:
    """Return `value` as JSON data."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufSU":
        value = value.item()
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else {"float": str(value)}
    if type(value) is bytes:
        return {"bytes": value.hex()}
    if type(value) is tuple:
        return [write_value(item) for item in value]
    if isinstance(value, np.ndarray) and value.ndim in (1, 2):
        items = value.astype(np.int64) if value.dtype.kind in "Mm" else value
        return {
            "dtype": value.dtype.str.replace(">", "<"),
            "shape": list(value.shape),
            "items": write_value(tuple(items.ravel().tolist())),
        }
    if (parts := to_parts(value)) is not None:
        return {parts[0]: write_value(parts[1])}
    raise WrongValueError(value)


class ValueReader:
    """Reads the values of one file, whose labels share one limit."""

    def __init__(self) -> None:
        self._label_bytes = 0

    def read(self, data: Any, hint: Any) -> Any:
        """Return what `data` stands for. Raise `WrongValueError` unless it fits `hint`."""
        if hint is Category:
            return _read_category(data)
        if hint in (bool, int, float, str, bytes, type(None)):
            return _read_scalar(data, hint)
        if hint == NDArray[Any]:
            return self._read_labels(data)
        origin, arguments = get_origin(hint), get_args(hint)
        if origin in (Union, UnionType):
            return self._read_any_of(data, arguments)
        if origin is Literal:
            # The forest's own checks name the choices.
            return _read_scalar(data, type(arguments[0]))
        if origin is tuple and isinstance(data, list):
            hints = arguments[:1] * len(data) if arguments[-1] is ... else arguments
            if len(hints) == len(data):
                return tuple(map(self.read, data, hints))
        raise WrongValueError(data)

    def _read_any_of(self, data: Any, hints: tuple[Any, ...]) -> Any:
        errors = []
        for hint in hints:
            try:
                return self.read(data, hint)
            except WrongValueError as error:
                errors.append(error)
        raise errors[0]

    def _read_labels(self, data: Any) -> NDArray[Any]:
        match data:
            case {"dtype": str(code), "shape": [*shape], "items": [*items]} if (
                len(data) == 3 and is_shape(shape) and math.prod(shape) == len(items)
            ):
                dtype = _read_dtype(code)
            case _:
                raise WrongValueError(data)
        # Text is padded to the width of the dtype, so a few bytes could ask for much memory.
        self._label_bytes += dtype.itemsize * len(items)
        check_limit("bytes in one class label", dtype.itemsize)
        check_limit("bytes of class labels", self._label_bytes)
        values = [_read_scalar(item, _ITEM_TYPES.get(dtype.kind, int)) for item in items]
        # NumPy 1 would wrap such an integer around.
        if dtype.kind in "iu" and values:
            bounds = np.iinfo(dtype)
            if min(values) < bounds.min or max(values) > bounds.max:
                raise WrongValueError(items)
        try:
            with np.errstate(over="raise"):
                labels = np.array(values, np.int64 if dtype.kind in "Mm" else dtype)
        except (OverflowError, FloatingPointError):
            raise WrongValueError(items) from None
        if dtype.kind in "SU" and labels.tolist() != values:
            raise WrongValueError(items)
        return (labels.view(dtype) if dtype.kind in "Mm" else labels).reshape(shape)


def _read_category(data: Any, depth: int = 0) -> Category:
    if not isinstance(data, list | dict):
        return data
    if depth < _MOST_NESTING and isinstance(data, list):
        return tuple(_read_category(item, depth + 1) for item in data)
    if depth < _MOST_NESTING and len(data) == 1:
        ((kind, parts),) = dict(data).items()
        if isinstance(parts, list):
            try:
                return from_parts(kind, [_read_category(part, depth + 1) for part in parts])
            except (ArithmeticError, TypeError, ValueError):
                raise WrongValueError(data) from None
    return _read_scalar(data, bytes if "bytes" in data else float)


def _read_dtype(code: str) -> np.dtype[Any]:
    try:
        if code in _PLAIN_DTYPES or re.fullmatch(_OTHER_DTYPES, code, re.ASCII):
            return np.dtype(code).newbyteorder("=")
    except TypeError:
        pass
    raise WrongValueError(code)


def _read_scalar(data: Any, hint: Any) -> Any:
    if type(data) is dict and len(data) == 1:
        match data:
            case {"float": "nan" | "inf" | "-inf" as text}:
                data = float(text)
            case {"bytes": str(text)} if len(text) % 2 == 0 and re.fullmatch("[0-9a-f]*", text):
                data = bytes.fromhex(text)
    if type(data) is int and hint in (int, float):
        if -(2**63) <= data < 2**64:
            return hint(data)
    elif type(data) is hint or (hint == _Scalar and not isinstance(data, list | dict)):
        return data
    raise WrongValueError(data)
