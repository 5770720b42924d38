"""Named arrays in the safetensors layout, under a format version and a checksum.

    header length (8 bytes) | JSON header, padded with spaces | the arrays, with no gaps

The safetensors package is not used: it has no checksum, and it copies what it hands to NumPy.
"""

import json
import math
import mmap
import os
import re
import stat
import zlib
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

VERSION = 1

_SIGNATURE = b'{"__metadata__":{"format":"fastforest",'
OPENING = rb"(?s).{8}" + re.escape(_SIGNATURE)
"""A pattern for the start of a file of any version."""

_VERSION = re.compile(OPENING + rb'"version":"([1-9][0-9]{0,8})"')
_CHECKSUM = re.compile(_VERSION.pattern + rb',"crc32":"([0-9a-f]{8})"')
_ALIGNMENT = 64
_MOST_HEADER_BYTES = 2**16
_DTYPES = {"U8": "|u1", "I32": "<i4", "U32": "<u4", "F32": "<f4"}
_DTYPES |= {"I64": "<i8", "U64": "<u8", "F64": "<f8"}
_DTYPE_NAMES = {code: name for name, code in _DTYPES.items()}

Arrays = dict[str, NDArray[Any]]


class _Entry(NamedTuple):
    start: int
    stop: int
    name: str
    dtype: np.dtype[Any]
    shape: list[int]


class _Header(NamedTuple):
    entries: list[_Entry]
    checksum_digits: slice
    file_size: int


def pack(arrays: Arrays) -> list[bytes | memoryview]:
    """The parts of the file, in order. They share the memory of `arrays`."""
    header: dict[str, object] = {
        "__metadata__": {"format": "fastforest", "version": str(VERSION), "crc32": "0" * 8}
    }
    parts, offset = [], 0
    # Gaps are not allowed, so the widest items go first, which leaves every array aligned.
    for name, array in sorted(arrays.items(), key=lambda item: -item[1].itemsize):
        little = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        header[name] = {
            "dtype": _DTYPE_NAMES[little.dtype.str],
            "shape": array.shape,
            "data_offsets": [offset, offset + array.nbytes],
        }
        parts.append(little.reshape(-1).view(np.uint8).data)
        offset += array.nbytes
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % _ALIGNMENT)
    before, _, after = (len(text).to_bytes(8, "little") + text).partition(b"0" * 8)
    return [before + _checksum([before, after, *parts]) + after, *parts]


def unpack(content: NDArray[np.uint8]) -> Arrays:
    """Check a whole file, and return its arrays as views of `content`."""
    header = _read_header(content[: 8 + _MOST_HEADER_BYTES].tobytes())
    _check_size(len(content), header.file_size)
    digits, data = header.checksum_digits, content.data
    if _checksum([data[: digits.start], data[digits.stop :]]) != data[digits]:
        raise ValueError("the file is damaged: its checksum does not match")
    arrays = {}
    for start, stop, name, dtype, shape in header.entries:
        stored = content[start:stop].view(dtype).reshape(shape)
        # Copies only on a big-endian CPU, or if another writer left the array unaligned.
        arrays[name] = np.require(stored, dtype.newbyteorder("="), "A")
    return arrays


def read_content(file: BinaryIO, opening: bytes, *, mapped: bool) -> NDArray[np.uint8]:
    """The bytes of `file`, of which `opening` has been read. The header is checked first."""
    opening += file.read(max(8 + _MOST_HEADER_BYTES - len(opening), 0))
    size, status = _read_header(opening).file_size, os.fstat(file.fileno())
    if not stat.S_ISREG(status.st_mode):
        if mapped:
            raise ValueError("mmap=True needs a regular file, not a pipe or a device")
        return _read_stream(file, opening, size)
    _check_size(status.st_size, size)
    if mapped:
        return np.frombuffer(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ), np.uint8)
    content = np.empty(size, np.uint8)
    file.seek(0)
    return content[: file.readinto(content)]  # type: ignore[attr-defined]


def _read_stream(file: BinaryIO, opening: bytes, size: int) -> NDArray[np.uint8]:
    """Memory grows with what arrives, whatever the header promises."""
    content = bytearray(opening)
    while len(content) <= size and (piece := file.read(2**20)):
        content += piece
    return np.frombuffer(content, np.uint8)


def _checksum(parts: list[bytes | memoryview]) -> bytes:
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return b"%08x" % checksum


def _check_size(size: int, expected: int) -> None:
    if size < expected:
        raise ValueError(f"the file is cut short: it has {size:,} of its {expected:,} bytes")
    if size > expected:
        raise ValueError(f"the file is damaged: it goes on past its {expected:,} bytes")


def _read_header(opening: bytes) -> _Header:
    if (version := _VERSION.match(opening)) and int(version[1]) > VERSION:
        raise ValueError(
            f"it has format version {int(version[1])}, and this release of fastforest reads up to "
            f"version {VERSION}; upgrade fastforest"
        )
    end = 8 + int.from_bytes(opening[:8], "little")
    _require(end <= 8 + _MOST_HEADER_BYTES and end % 8 == 0, "has an impossible length")
    if len(opening) < end:
        raise ValueError("the file is cut short: it ends inside its header")
    checksum = _CHECKSUM.match(opening)
    if checksum is None:
        raise ValueError("the file is damaged: its header lacks the version or the checksum")
    listed = parse_json(opening[8:end], "header")
    del listed["__metadata__"]
    entries = sorted(_read_entry(name, entry, end) for name, entry in listed.items())
    for entry in entries:
        _require(entry.start == end, f"has a gap or an overlap before {entry.name!r}")
        end = entry.stop
    return _Header(entries, slice(*checksum.span(2)), end)


def _read_entry(name: str, entry: Any, first: int) -> _Entry:
    match entry:
        case {"dtype": str(code), "shape": [*shape], "data_offsets": [start, stop]} if (
            len(entry) == 3 and code in _DTYPES and is_shape(shape) and _are_counts(start, stop)
        ):
            dtype = np.dtype(_DTYPES[code])
            if stop - start == math.prod(shape) * dtype.itemsize:
                return _Entry(first + start, first + stop, name, dtype, shape)
    raise ValueError(f"the file is damaged: its header gives {name!r} a wrong type, shape or place")


def is_shape(data: list[Any]) -> bool:
    """Whether JSON `data` gives the shape of a vector or a matrix."""
    return len(data) in (1, 2) and _are_counts(*data)


def _are_counts(*data: Any) -> bool:
    return all(type(count) is int and 0 <= count < 2**56 for count in data)


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise ValueError(f"the file is damaged: its header {problem}")


def parse_json(text: bytes, what: str) -> dict[str, Any]:
    """The JSON object in `text`, which errors call `what`."""
    try:
        parsed = json.loads(text.decode())
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise ValueError(f"the file is damaged: its {what} is not a JSON object")
    return parsed
