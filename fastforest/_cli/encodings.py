"""Turns a text file, however it is packed and encoded, into pieces of UTF-8."""

import bz2
import codecs
import gzip
import io
import itertools
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from fastforest._sources.files import _wide_encoding

PIECE_BYTES = 2**22

_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_NOT_TEXT = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or a zip archive",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd",
    rb"\x93NUMPY": "a NumPy array",
    rb"ARROW1": "an Arrow file",
    rb"\x80[\x02-\x05]": "a pickle",
    rb"version https://git-lfs": "a Git LFS pointer",
}


def utf8_pieces(file: io.BufferedReader, encoding: str | None) -> Iterator[bytes]:
    """UTF-8 is passed on unchecked, so that a stray byte matters only in a column that is used."""
    pieces = _unpacked_pieces(file)
    opening = next(pieces, b"")
    for pattern, kind in _NOT_TEXT.items():
        if re.match(pattern, opening):
            raise ValueError(f"the file is {kind}, but the data must be CSV or Parquet")
    if opening.startswith(codecs.BOM_UTF8):
        opening, encoding = opening.removeprefix(codecs.BOM_UTF8), None
    else:
        encoding = _wide_encoding(opening) or encoding
    pieces = itertools.chain([opening], pieces)
    if encoding is None:
        yield from pieces
        return
    try:
        for text in codecs.iterdecode(pieces, encoding):
            yield text.encode()
    except UnicodeError:
        raise ValueError(f"the text is cut short or is not {encoding} throughout") from None


def _unpacked_pieces(file: io.BufferedReader) -> Iterator[bytes]:
    opening = file.peek(8)
    unpack = next((how for magic, how in _UNPACKERS.items() if re.match(magic, opening)), None)
    stream = file if unpack is None else unpack(file)
    try:
        while piece := stream.read(PIECE_BYTES):
            yield piece
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"the file cannot be read to its end: {error}") from None
