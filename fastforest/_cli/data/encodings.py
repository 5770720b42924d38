"""Turns a text file, however it is packed and encoded, into pieces of text."""

import codecs
import io
import itertools
import json
import re
from collections.abc import Iterator

from xopen import xopen

# Small enough for the cells of a piece to stay in the processor's cache.
PIECE_BYTES = 2**16

_NOT_TEXT = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or a zip archive",
    rb"PAR1[\x00-\x1f]": "Parquet in an archive, which must be unpacked first",
    rb"\x93NUMPY": "a NumPy array",
    rb"ARROW1": "an Arrow file",
    rb"\x80[\x02-\x05]": "a pickle",
    rb"version https://git-lfs": "a Git LFS pointer",
}
STRAY_BYTE_ADVICE = (
    "the text is not UTF-8; pass --encoding, such as cp1252 for a spreadsheet saved on Windows"
)
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


def text_pieces(file: io.BufferedReader, encoding: str | None) -> Iterator[str]:
    """Yield the file's text.

    A byte that is no text becomes a lone surrogate, so that it matters only where it is used.
    """
    pieces = _unpacked_pieces(file)
    opening = next(pieces, b"")
    for pattern, kind in _NOT_TEXT.items():
        if re.match(pattern, opening):
            raise ValueError(f"the file is {kind}; the data must be CSV, JSON Lines or Parquet")
    shown = json.detect_encoding(opening)
    # A file that shows its encoding overrules the option.
    encoding = encoding if encoding and shown == "utf-8" else shown
    try:
        yield from codecs.iterdecode(
            itertools.chain([opening], pieces), encoding, "surrogateescape"
        )
    except UnicodeError:
        raise ValueError(f"the text is cut short or is not {encoding} throughout") from None


def has_stray_byte(text: str) -> bool:
    """Return whether `text` holds a byte that its encoding does not allow."""
    return _STRAY_BYTE.search(text) is not None


def mark_stray_bytes(text: str) -> str:
    """Return `text` with the replacement character for each byte that is no text."""
    return text if text.isascii() else _STRAY_BYTE.sub("\ufffd", text)


def _unpacked_pieces(file: io.BufferedReader) -> Iterator[bytes]:
    stream = xopen(file, "rb", threads=0)
    try:
        while piece := stream.read(PIECE_BYTES):
            yield piece
    except MemoryError:
        raise
    except Exception as error:  # Each decompressor has exceptions of its own.
        raise ValueError(f"the file cannot be read to its end: {error}") from None
