"""Parses a model in either encoding, and gives checked access to its parts."""

import array
import contextlib
import json
import re
import reprlib
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._sources.xgboost.ubjson import parse_ubjson

# The only float32 whose shortest decimal rounds to its neighbour when it goes through float64.
_ROUNDS_TWICE = 7.038531e-26
_ROUNDED_ONCE = float(np.uint32(0x15AE43FD).view(np.float32))


class Part:
    """A JSON object. Whatever is absent or of the wrong type raises a ValueError that names it."""

    def __init__(self, items: Any, name: str) -> None:
        if not isinstance(items, dict):
            raise ValueError(f"invalid model: {name} is not an object")
        self._items, self._name = items, name

    def __contains__(self, key: str) -> bool:
        return key in self._items

    def fault(self, key: str, problem: str) -> ValueError:
        return ValueError(f"invalid model: {key} of {self._name} {problem}")

    def refuse_unknown(self, known: Collection[str]) -> None:
        if unknown := self._items.keys() - known:
            raise ValueError(
                f"{self._name} has the key {reprlib.repr(min(unknown))}, which fastforest does not "
                "know and which may change the answers"
            )

    def part(self, key: str) -> "Part":
        return Part(self._get(key), key)

    def parts(self, key: str, each: str) -> list["Part"]:
        items = self._get(key)
        if not isinstance(items, list):
            raise self.fault(key, "is not a list")
        return [Part(item, f"{each} {index}") for index, item in enumerate(items)]

    def text(self, key: str) -> str:
        text = self._get(key)
        if not isinstance(text, str):
            raise self.fault(key, "is not a string")
        return text

    def texts(self, key: str) -> tuple[str, ...]:
        """Empty if absent."""
        texts = self._items.get(key, [])
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise self.fault(key, "is not a list of strings")
        return tuple(texts)

    def count(self, key: str, default: int | None = None) -> int:
        """XGBoost writes most counts as strings."""
        if default is not None and key not in self:
            return default
        count = self._get(key)
        if not isinstance(count, str | int) or not re.fullmatch(r"[0-9]{1,18}", str(count)):
            raise self.fault(key, f"is {reprlib.repr(count)}, not a count")
        return int(count)

    def integers(self, key: str, length: int | None = None) -> NDArray[np.int64]:
        return self._numbers(key, length, "q", "integers").astype(np.int64, copy=False)

    def floats(self, key: str, length: int | None = None) -> NDArray[np.float32]:
        return to_float32(self._numbers(key, length, "d", "numbers"))

    def _numbers(self, key: str, length: int | None, code: str, what: str) -> NDArray[Any]:
        values = self._get(key)
        if isinstance(values, list):
            try:
                values = np.asarray(array.array(code, values))
            except (TypeError, OverflowError):
                values = None
        if not isinstance(values, np.ndarray) or not np.can_cast(values.dtype, code):
            raise self.fault(key, f"is not a list of {what}")
        if length is not None and len(values) != length:
            raise self.fault(key, f"has {len(values)} items instead of {length}")
        return values

    def _get(self, key: str) -> Any:
        if key not in self._items:
            raise self.fault(key, "is missing")
        return self._items[key]


def to_float32(values: NDArray[Any]) -> NDArray[np.float32]:
    """Round parsed decimals as a parser of float32 would have."""
    if values.dtype == np.float64 and (twice := np.abs(values) == _ROUNDS_TWICE).any():
        values = np.where(twice, np.copysign(_ROUNDED_ONCE, values), values)
    with np.errstate(over="ignore", invalid="ignore"):
        return values.astype(np.float32)


def parse(content: bytes) -> Part:
    """The model in `content`, which is UBJSON or UTF-8 JSON."""
    is_binary = re.match(rb"\{[iUIlL#]", content)
    top = Part(parse_ubjson(content) if is_binary else _parse_json(content), "the file")
    # A booster's memory snapshot holds the model next to its training settings.
    return top.part("Model") if "Model" in top else top


def _parse_json(content: bytes) -> Any:
    try:
        return json.loads(content.decode(), object_hook=_compact)
    except RecursionError:
        raise ValueError("invalid JSON: it is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"invalid JSON, cut short or damaged: {error}") from None


def _compact(items: dict[str, Any]) -> dict[str, Any]:
    """Make arrays of a tree's lists as soon as it is parsed: Python's numbers take more room."""
    if "left_children" in items:
        for key, values in items.items():
            if isinstance(values, list) and values:
                code = "d" if isinstance(values[0], float) else "q"
                with contextlib.suppress(TypeError, OverflowError):
                    items[key] = np.asarray(array.array(code, values))
    return items
