"""Writes the values of a model's rules as JSON, and reads them back as their declared types.

What JSON lacks is an object with a tag: `{"float": "nan"}`, `{"bytes": "00ff"}` and
`{"dtype": "<U3", "items": [...]}`. In a pickle, `{"python": i}` stands for the i-th of the
objects that travel beside the file.
"""

import math
import re
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from fastforest._forest.input_rules import Category
from fastforest._forest.limits import check_limit

_LABEL_DTYPE = re.compile(
    r"\|(b1|[iu]1|O|S\d{1,9})|<([iuf][248]|U\d{1,8}|[Mm]8(\[\d{0,9}[a-zA-Z]{1,2}\])?)", re.ASCII
)
_ITEM_TYPES: dict[str, Any] = {"b": bool, "f": float, "S": bytes, "U": str, "O": object}


class NeedsPythonError(ValueError):
    """Its argument is a value that only a pickle can hold."""


class WrongValueError(ValueError):
    """A value in the file is not of the type that its field has."""


def write_value(value: object, objects: list[object] | None) -> Any:
    """`value` as JSON data. What the format cannot hold is added to `objects`, if given."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufSU":
        value = value.item()
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else {"float": str(value)}
    if type(value) is bytes:
        return {"bytes": value.hex()}
    if type(value) is tuple:
        return [write_value(item, objects) for item in value]
    if isinstance(value, np.ndarray) and value.ndim == 1:
        dtype = value.dtype.str.replace(">", "<")
        if _LABEL_DTYPE.fullmatch(dtype):
            items = value.astype(np.int64) if value.dtype.kind in "Mm" else value
            return {"dtype": dtype, "items": write_value(tuple(items.tolist()), objects)}
    if objects is None:
        raise NeedsPythonError(value)
    objects.append(value)
    return {"python": len(objects) - 1}


class ValueReader:
    """Reads the values of one file."""

    def __init__(self, objects: list[object]) -> None:
        self._objects = objects
        self._label_bytes = 0

    def read(self, data: Any, hint: Any) -> Any:
        """The value that `data` stands for. Raises `WrongValueError` unless it fits `hint`."""
        if type(data) is hint and hint is not int:
            return data
        match data:
            case {"python": int(index)} if 0 <= index < len(self._objects):
                return self._objects[index]
        if hint == Category:
            return _read_scalar(data, object)
        origin, arguments = get_origin(hint), get_args(hint)
        if origin in (Union, UnionType):
            return self._read_any_of(data, arguments)
        if origin is Literal and isinstance(data, str):
            # The forest's own checks name the choices.
            return data
        if origin is tuple and isinstance(data, list):
            hints = arguments[:1] * len(data) if arguments[-1] is ... else arguments
            if len(hints) == len(data):
                return tuple(map(self.read, data, hints))
        if hint == NDArray[Any]:
            return self._read_array(data)
        return _read_scalar(data, hint)

    def _read_any_of(self, data: Any, hints: tuple[Any, ...]) -> Any:
        for hint in hints:
            try:
                return self.read(data, hint)
            except WrongValueError:
                continue
        raise WrongValueError

    def _read_array(self, data: Any) -> NDArray[Any]:
        match data:
            case {"dtype": str(code), "items": [*items]} if _LABEL_DTYPE.fullmatch(code):
                pass
            case _:
                raise WrongValueError
        try:
            dtype = np.dtype(code).newbyteorder("=")
        except TypeError:
            raise WrongValueError from None
        # Text is padded to the width of the dtype, so a few bytes could ask for much memory.
        self._label_bytes += dtype.itemsize * len(items)
        check_limit("bytes in one class label", dtype.itemsize)
        check_limit("bytes of class labels", self._label_bytes)
        values = [self.read(item, _ITEM_TYPES.get(dtype.kind, int)) for item in items]
        try:
            with np.errstate(over="raise"):
                if dtype.kind in "Mm":
                    return np.array(values, np.int64).view(dtype)
                return np.array(values, dtype)
        except (OverflowError, FloatingPointError):
            raise WrongValueError from None


def _read_scalar(data: Any, hint: Any) -> Any:
    match data:
        case {"float": "nan" | "inf" | "-inf" as text} if hint in (float, object):
            return float(text)
        case {"bytes": str(text)} if hint in (bytes, object) and _is_hex(text):
            return bytes.fromhex(text)
        case list() | dict():
            raise WrongValueError
    if hint is object:
        return data
    if type(data) is int and hint in (int, float) and -(2**63) <= data < 2**64:
        return hint(data)
    raise WrongValueError


def _is_hex(text: str) -> bool:
    return len(text) % 2 == 0 and re.fullmatch("[0-9a-f]*", text) is not None
