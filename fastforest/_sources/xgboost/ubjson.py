"""Reads Universal Binary JSON, taking no more memory than the content can fill.

The parsers on PyPI do not fit. bjdata 0.6.6 fails on the files of XGBoost 3.2, and its extension
does not load with NumPy 2. py-ubjson 0.16.1 reads them, but has had no release since 2020, and it
allocates whatever count a damaged file states: 13 bytes make it ask for gigabytes.
"""

import struct
from typing import Any

import numpy as np

_CODES = {b"i": "b", b"U": "B", b"I": "h", b"l": "i", b"L": "q", b"d": "f", b"D": "d"}
_NUMBERS = {marker: struct.Struct(">" + code) for marker, code in _CODES.items()}
_DTYPES = {marker: np.dtype(">" + code) for marker, code in _CODES.items()}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}
_MOST_NESTED = 32


def parse_ubjson(content: bytes) -> Any:
    """Like `json.loads`, but an array of one numeric type is a NumPy view of `content`."""
    reader = _Reader(content)
    value = reader.value(reader.take(1), 0)
    if reader.position != len(content):
        raise reader.fault("more follows the end of the model")
    return value


class _Reader:
    def __init__(self, content: bytes) -> None:
        self.content, self.position = content, 0

    def fault(self, cause: str) -> ValueError:
        return ValueError(f"invalid UBJSON at byte {self.position}: {cause}")

    def skip(self, size: int) -> int:
        start = self.position
        if start + size > len(self.content):
            raise self.fault("the file is cut short, or a length in it is damaged")
        self.position += size
        return start

    def take(self, size: int) -> bytes:
        return self.content[self.skip(size) : self.position]

    def accept(self, marker: bytes) -> bool:
        found = self.content.startswith(marker, self.position)
        self.position += found
        return found

    def value(self, marker: bytes, depth: int) -> Any:
        if number := _NUMBERS.get(marker):
            return number.unpack_from(self.content, self.skip(number.size))[0]
        if marker == b"S":
            return self.text(self.length())
        if marker in (b"[", b"{"):
            return self.container(marker == b"{", depth + 1)
        if marker == b"C":
            return self.text(1)
        if marker not in _CONSTANTS:
            raise self.fault(f"unexpected marker {marker!r}")
        return _CONSTANTS[marker]

    def length(self) -> int:
        marker = self.take(1)
        length: int = self.value(marker, 0) if marker in b"iUIlL" else -1
        if length < 0:
            raise self.fault("expected a length")
        return length

    def text(self, size: int) -> str:
        try:
            return self.take(size).decode()
        except UnicodeDecodeError:
            raise self.fault("a string is not UTF-8") from None

    def container(self, is_object: bool, depth: int) -> Any:
        if depth > _MOST_NESTED:
            raise self.fault("it is nested too deeply")
        marker = self.take(1) if self.accept(b"$") else None
        count = self.length() if self.accept(b"#") else None
        if marker is not None:
            # A constant takes no bytes, so nothing would bound the count.
            if count is None or marker in _CONSTANTS:
                raise self.fault("a typed container is cut short, or has no count or no content")
            if not is_object and (dtype := _DTYPES.get(marker)) is not None:
                return np.frombuffer(self.content, dtype, count, self.skip(count * dtype.itemsize))
        keys, items, end = [], list[Any](), b"}" if is_object else b"]"
        while not self.accept(end) if count is None else len(items) < count:
            if is_object:
                keys.append(self.text(self.length()))
            items.append(self.value(marker or self.take(1), depth))
        return dict(zip(keys, items, strict=True)) if is_object else items
