"""Parses a model in either encoding, and gives checked access to its parts."""

import array
import re
import reprlib
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._sources.xgboost.parsing import lift_arrays, parse_ubjson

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

    def parts(self, key: str, each: str) -> "Parts":
        items = self._get(key)
        if not isinstance(items, list):
            raise self.fault(key, "is not a list")
        return Parts(items, each)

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
        if not _is_count(count):
            raise self.fault(key, f"is {reprlib.repr(count)}, not a count")
        return int(count)

    def integers(self, key: str, length: int | None = None) -> NDArray[np.int64]:
        return self.numbers(key, length, "q").astype(np.int64, copy=False)

    def floats(self, key: str, length: int | None = None) -> NDArray[np.float32]:
        return to_float32(self.numbers(key, length, "d"))

    def numbers(self, key: str, length: int | None, code: str) -> NDArray[Any]:
        """Return a list as an array that can be cast to the type `code`."""
        values = self._get(key)
        if isinstance(values, list):
            try:
                values = np.asarray(array.array(code, values))
            except (TypeError, OverflowError):
                values = None
        if not isinstance(values, np.ndarray) or not np.can_cast(values.dtype, code):
            raise self.fault(key, f"is not a list of {'integers' if code == 'q' else 'numbers'}")
        if length is not None and len(values) != length:
            raise self.fault(key, f"has {len(values)} items instead of {length}")
        return values

    def _get(self, key: str) -> Any:
        if key not in self._items:
            raise self.fault(key, "is missing")
        return self._items[key]


class Parts:
    """A list of like objects. It gives a key of them all at once, and leaves faults to `Part`."""

    def __init__(self, items: list[Any], each: str) -> None:
        self._items, self._each = items, each
        if set(map(type, items)) - {dict}:
            list(self)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Part:
        return Part(self._items[index], f"{self._each} {index}")

    def __iter__(self) -> Iterator[Part]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, key: str) -> bool:
        return all(key in item for item in self._items)

    def require(
        self, holds: NDArray[np.bool_], key: str, problem: str, owners: NDArray[Any] | None = None
    ) -> None:
        """Name the first object for which `holds` is false. `owners` has each item's object."""
        if not holds.all():
            index = int(holds.argmin())
            raise self[index if owners is None else owners[index]].fault(key, problem)

    def refuse_unknown(self, known: Collection[str]) -> None:
        if set().union(*self._items).difference(known):
            for part in self:
                part.refuse_unknown(known)

    def parts(self, key: str) -> "Parts":
        return Parts(self._all(key), f"{key} of {self._each}")

    def counts(self, key: str) -> NDArray[np.int64]:
        counts = self._all(key)
        if not all(map(_is_count, counts)):
            counts = [part.count(key) for part in self]
        return np.fromiter(map(int, counts), np.int64)

    def lengths(self, key: str) -> NDArray[np.int64]:
        return np.fromiter(map(len, self._lists(key, "q")), np.int64)

    def integers(self, key: str, lengths: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the lists put end to end, provided that they have these lengths."""
        return self._joined(key, lengths, "q").astype(np.int64, copy=False)

    def floats(self, key: str, lengths: NDArray[np.int64]) -> NDArray[np.float32]:
        return to_float32(self._joined(key, lengths, "d"))

    def _all(self, key: str) -> list[Any]:
        return [item.get(key) for item in self._items]

    def _lists(self, key: str, code: str) -> list[Any]:
        """Return an array or an empty list for each object."""
        return [
            values
            if type(values) is np.ndarray or values == []
            else self[index].numbers(key, None, code)
            for index, values in enumerate(self._all(key))
        ]

    def _joined(self, key: str, lengths: NDArray[np.int64], code: str) -> NDArray[Any]:
        lists = self._lists(key, code)
        filled = list(filter(len, lists))
        dtypes = {values.dtype for values in filled}
        fits = all(np.can_cast(dtype, code) for dtype in dtypes)
        if not fits or list(map(len, lists)) != lengths.tolist():
            for part, length in zip(self, lengths, strict=True):
                part.numbers(key, length, code)
        if len(dtypes) == 1:
            return np.frombuffer(bytearray().join(filled), *dtypes)
        return np.concatenate([np.empty(0, code), *filled])


def _is_count(count: object) -> bool:
    digits = str(count) if type(count) is int else count
    return type(digits) is str and digits.isascii() and digits.isdigit() and len(digits) <= 18


def to_float32(values: NDArray[Any]) -> NDArray[np.float32]:
    """Round parsed decimals as a parser of float32 would have."""
    if values.dtype == np.float64 and (twice := np.abs(values) == _ROUNDS_TWICE).any():
        values = np.where(twice, np.copysign(_ROUNDED_ONCE, values), values)
    with np.errstate(over="ignore", invalid="ignore"):
        return values.astype(np.float32)


def parse(content: bytes) -> Part:
    """Return the model in `content`, which is UBJSON or UTF-8 JSON."""
    is_binary = re.match(rb"\{[iUIlL#]", content)
    top = Part(parse_ubjson(content) if is_binary else _parse_json(content), "the file")
    # A booster's memory snapshot holds the model next to its training settings.
    return top.part("Model") if "Model" in top else top


def _parse_json(content: bytes) -> Any:
    import json  # It takes milliseconds to import, and UBJSON does without.

    # Python's parser would make an object of every number.
    rest, lifted = lift_arrays(content)
    constants = iter(lifted)

    def restore(word: str) -> Any:
        values = next(constants)
        return float(word) if values is None else values

    try:
        return json.loads(rest.decode(), parse_constant=restore)
    except ValueError as error:
        # Its position is not one in the file.
        cause = getattr(error, "msg", str(error)).removesuffix(" at").removesuffix(" starting")
        raise ValueError(f"invalid JSON, cut short or damaged: {cause}") from None
