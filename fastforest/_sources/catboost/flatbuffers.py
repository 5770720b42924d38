"""Reads FlatBuffers tables with every offset checked, which the flatbuffers package does not do."""

import struct
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

# Tables may share their parts, so a small file could describe a vast model.
_MOST_READS_PER_BYTE = 8
_NUMBERS = {code: struct.Struct("<" + code) for code in "BHiIfd"}


class Buffer:
    """The bytes of one FlatBuffer, and how many more of them may be read."""

    def __init__(self, content: memoryview) -> None:
        self._content, self._budget = content, _MOST_READS_PER_BYTE * len(content) + 2**16
        self._slots: dict[int, tuple[int, ...]] = {}

    def take(self, start: int, size: int) -> memoryview:
        if start < 0 or start + size > len(self._content):
            raise ValueError("the file is damaged: it refers to bytes that it does not have")
        self._budget -= size
        if self._budget < 0:
            raise ValueError("the file is damaged: it refers to the same bytes too many times")
        return self._content[start : start + size]

    def number(self, start: int, code: str) -> Any:
        """Return the number at `start`, whose type is a code of the `struct` module."""
        layout = _NUMBERS[code]
        return layout.unpack(self.take(start, layout.size))[0]

    def slots(self, vtable: int) -> tuple[int, ...]:
        """Return where each field is in the tables that share a vtable, or 0 if it is absent."""
        if vtable not in self._slots:
            count = max(self.number(vtable, "H") // 2 - 2, 0)
            self._slots[vtable] = struct.unpack(f"<{count}H", self.take(vtable + 4, 2 * count))
        return self._slots[vtable]

    def root(self) -> "Table":
        return Table(self, self.number(0, "I"))


class Table:
    """A table's fields, by slot. An absent vector or string is empty."""

    def __init__(self, buffer: Buffer, start: int) -> None:
        self._buffer, self.start = buffer, start
        self._slots = buffer.slots(start - buffer.number(start, "i"))

    def number(self, slot: int, code: str, default: Any = 0) -> Any:
        place = self._place(slot)
        return default if place is None else self._buffer.number(place, code)

    def table(self, slot: int) -> "Table":
        if (place := self._place(slot)) is None:
            raise ValueError("the file is damaged: a part of the model is missing")
        return Table(self._buffer, place + self._buffer.number(place, "I"))

    def tables(self, slot: int) -> list["Table"]:
        return [Table(self._buffer, start) for start in self._pointers(slot)]

    def array(self, slot: int, dtype: DTypeLike) -> NDArray[Any]:
        """Return a view of a vector of numbers or structs, which may be unaligned."""
        start, length = self._vector(slot)
        return np.frombuffer(self._buffer.take(start, length * np.dtype(dtype).itemsize), dtype)

    def text(self, slot: int) -> str:
        return self._text(*self._vector(slot))

    def texts(self, slot: int) -> list[str]:
        return [self._text(at + 4, self._buffer.number(at, "I")) for at in self._pointers(slot)]

    def length(self, slot: int) -> int:
        return self._vector(slot)[1]

    def _text(self, start: int, length: int) -> str:
        return str(self._buffer.take(start, length), "utf-8", "replace")

    def _pointers(self, slot: int) -> list[int]:
        start, offsets = self._vector(slot)[0], self.array(slot, "<u4")
        places: list[int] = (start + 4 * np.arange(len(offsets)) + offsets).tolist()
        return places

    def _vector(self, slot: int) -> tuple[int, int]:
        if (place := self._place(slot)) is None:
            return 0, 0
        start = place + self._buffer.number(place, "I")
        return start + 4, self._buffer.number(start, "I")

    def _place(self, slot: int) -> int | None:
        offset = slot < len(self._slots) and self._slots[slot]
        return self.start + offset if offset else None
