"""Named arrays in the safetensors layout, under a format version and a checksum.

    header length (8 bytes) | JSON header, padded with spaces | the arrays, with no gaps

The safetensors package is not used: it has no checksum, and it copies what it hands to NumPy.
"""

import json
import math
import os
import re
import stat
import zlib
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

VERSION = 2
"""The newest format version."""

_SIGNATURE = b'{"__metadata__":{"format":"fastforest",'
OPENING = rb"(?s).{8}" + re.escape(_SIGNATURE)
"""A pattern for the start of a file of any version."""

_VERSION_AND_CHECKSUM = re.compile(
    OPENING + rb'"version":"([1-9][0-9]{0,8})"(?:,"crc32":"([0-9a-f]{8})")?'
)
_ALIGNMENT = 64
_MOST_HEADER_BYTES = {1: 2**16, 2: 2**24}
_OPENING_BYTES = 128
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
    version: int


def pack(arrays: Arrays, version: int) -> list[bytes | memoryview]:
    """Return the parts of the file, in order. They share the memory of `arrays`."""
    header: dict[str, object] = {
        "__metadata__": {"format": "fastforest", "version": str(version), "crc32": "0" * 8}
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
    if len(text) > (limit := _MOST_HEADER_BYTES[version]):
        raise ValueError(
            f"cannot save this model: its list of arrays passes the limit of {limit:,} bytes"
        )
    before, _, after = (len(text).to_bytes(8, "little") + text).partition(b"0" * 8)
    return [before + _checksum([before, after, *parts]) + after, *parts]


def unpack(content: NDArray[np.uint8]) -> tuple[Arrays, int]:
    """Check a whole file, and return its arrays, as views of `content`, and its version."""
    end, _ = _header_end(content[:_OPENING_BYTES].tobytes())
    header = _read_header(content[: max(end, _OPENING_BYTES)].tobytes())
    _check_size(len(content), header.file_size)
    digits, data = header.checksum_digits, content.data
    if _checksum([data[: digits.start], data[digits.stop :]]) != data[digits]:
        raise ValueError("the file is damaged: its checksum does not match")
    arrays = {}
    for start, stop, name, dtype, shape in header.entries:
        stored = content[start:stop].view(dtype).reshape(shape)
        # Copies only on a big-endian CPU, or if another writer left the array unaligned.
        arrays[name] = np.require(stored, dtype.newbyteorder("="), "A")
    return arrays, header.version


def read_content(file: BinaryIO, opening: bytes, *, mapped: bool) -> NDArray[np.uint8]:
    """Return the bytes of `file`, of which `opening` has been read, once its header is checked."""
    opening += file.read(max(_header_end(opening)[0] - len(opening), 0))
    size, status = _read_header(opening).file_size, os.fstat(file.fileno())
    if not stat.S_ISREG(status.st_mode):
        if mapped:
            raise ValueError("mmap=True needs a regular file, not a pipe or a device")
        return _read_stream(file, opening, size)
    _check_size(status.st_size, size)
    if mapped:
        import mmap

        return np.frombuffer(mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ), np.uint8)
    content = np.empty(size, np.uint8)
    file.seek(0)
    return content[: file.readinto(content)]  # type: ignore[attr-defined]


def _read_stream(file: BinaryIO, opening: bytes, size: int) -> NDArray[np.uint8]:
    """Read a pipe. Memory grows with what arrives, whatever the header promises."""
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


def _header_end(opening: bytes) -> tuple[int, int]:
    """Return where the header ends, and the file's version."""
    version = int(found[1]) if (found := _VERSION_AND_CHECKSUM.match(opening)) else 1
    if version > VERSION:
        raise ValueError(
            f"it has format version {version}, and this release of fastforest reads up to "
            f"version {VERSION}; upgrade fastforest"
        )
    end = 8 + int.from_bytes(opening[:8], "little")
    _require(end <= 8 + _MOST_HEADER_BYTES[version] and end % 8 == 0, "has an impossible length")
    return end, version


def _read_header(opening: bytes) -> _Header:
    end, version = _header_end(opening)
    if len(opening) < end:
        raise ValueError("the file is cut short: it ends inside its header")
    checksum = _VERSION_AND_CHECKSUM.match(opening)
    if checksum is None or checksum[2] is None:
        raise ValueError("the file is damaged: its header lacks the version or the checksum")
    listed = parse_json(opening[8:end], "header")
    del listed["__metadata__"]
    entries = sorted(_read_entry(name, entry, end) for name, entry in listed.items())
    for entry in entries:
        _require(entry.start == end, f"has a gap or an overlap before {entry.name!r}")
        end = entry.stop
    return _Header(entries, slice(*checksum.span(2)), end, version)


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
    """Say whether JSON `data` gives the shape of a vector or a matrix."""
    return len(data) in (1, 2) and _are_counts(*data)


def _are_counts(*data: Any) -> bool:
    return all(type(count) is int and 0 <= count < 2**56 for count in data)


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise ValueError(f"the file is damaged: its header {problem}")


def parse_json(text: bytes, what: str) -> dict[str, Any]:
    """Return the JSON object in `text`, which errors call `what`."""
    try:
        parsed = json.loads(text.decode())
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise ValueError(f"the file is damaged: its {what} is not a JSON object")
    return parsed
