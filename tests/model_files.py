"""Shared by the tests of the model file: takes one apart and joins it, as its manual describes."""

import json
import zlib

import numpy as np

from fastforest._storage import Stored, encode

DTYPES = {"U8": "|u1", "I32": "<i4", "U32": "<u4", "F32": "<f4"}
DTYPES |= {"I64": "<i8", "U64": "<u8", "F64": "<f8"}


def file_of(predictor):
    return b"".join(encode(Stored(predictor._forest, predictor._tuned)))


def split_file(content):
    """The header and the data."""
    end = 8 + int.from_bytes(content[:8], "little")
    return json.loads(content[8:end]), content[end:]


def join_file(header, data):
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return with_checksum(len(text).to_bytes(8, "little") + text + data)


def with_checksum(content):
    before, key, rest = bytes(content).partition(b'"crc32":"')
    return before + key + b"%08x" % zlib.crc32(before + key + rest[8:]) + rest[8:]


def take_apart(content):
    """The description and copies of the other arrays."""
    header, data = split_file(content)
    del header["__metadata__"]
    arrays = {
        name: np.frombuffer(data[slice(*entry["data_offsets"])], DTYPES[entry["dtype"]])
        .reshape(entry["shape"])
        .copy()
        for name, entry in header.items()
    }
    return json.loads(arrays.pop("description").tobytes()), arrays


def put_together(description, arrays):
    """A file with a valid checksum. The description comes first, so the rest may be unaligned."""
    text = description if isinstance(description, bytes) else json.dumps(description).encode()
    header = {"__metadata__": {"format": "fastforest", "version": "1", "crc32": "00000000"}}
    data = b""
    for name, array in {"description": np.frombuffer(text, np.uint8), **arrays}.items():
        dtype = next(key for key, code in DTYPES.items() if code == array.dtype)
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    return join_file(header, data)
