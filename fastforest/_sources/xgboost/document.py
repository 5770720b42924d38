"""Parses a model in either encoding, and gives checked access to its parts."""

import re
import reprlib
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._sources.xgboost.parsing import join_numbers, lift_arrays, parse_ubjson, read_count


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
        if default is not None and key not in self:
            return default
        if (count := read_count(self._get(key))) < 0:
            raise self.fault(key, f"is {reprlib.repr(self._get(key))}, not a count")
        return count

    def integers(self, key: str, length: int | None = None) -> NDArray[np.int64]:
        return self.numbers(key, length, are_reals=False)

    def floats(self, key: str, length: int | None = None) -> NDArray[np.float32]:
        return self.numbers(key, length, are_reals=True)

    def numbers(self, key: str, length: int | None, *, are_reals: bool) -> NDArray[Any]:
        """Return a list as an array of float32 or of int64."""
        values, (found,) = join_numbers([self._get(key)], are_reals)
        if found < 0:
            raise self.fault(key, f"is not a list of {'numbers' if are_reals else 'integers'}")
        if length is not None and found != length:
            raise self.fault(key, f"has {found} items instead of {length}")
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
        counts = np.fromiter(map(read_count, self._all(key)), np.int64)
        for index in np.flatnonzero(counts < 0)[:1]:
            self[index].count(key)
        return counts

    def lists(self, key: str) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return lists of integers put end to end, and their lengths."""
        values, lengths = join_numbers(self._all(key), False)
        for index in np.flatnonzero(lengths < 0)[:1]:
            self[index].integers(key)
        return values, lengths

    def integers(self, key: str, lengths: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return the lists put end to end, provided that they have these lengths."""
        return self._joined(key, lengths, are_reals=False)

    def floats(self, key: str, lengths: NDArray[np.int64]) -> NDArray[np.float32]:
        return self._joined(key, lengths, are_reals=True)

    def _all(self, key: str) -> list[Any]:
        return [item.get(key) for item in self._items]

    def _joined(self, key: str, lengths: NDArray[np.int64], *, are_reals: bool) -> NDArray[Any]:
        values, found = join_numbers(self._all(key), are_reals)
        for index in np.flatnonzero(found != lengths)[:1]:
            self[index].numbers(key, lengths[index], are_reals=are_reals)
        return values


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
