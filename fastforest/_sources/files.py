"""Reads a model file, whose format is told by its content and not by its name."""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from fastforest._model import Plan
from fastforest._sources import all_sources
from fastforest._sources.source import Format, Source

MOST_BYTES = 2**31
"""The size of the largest file of another library. It is also the most that ONNX allows."""

# Files that are easily taken for a model file, and what to do about each.
_MISTAKES = {
    rb"\s*\Z": "the file is empty",
    rb"\x80[\x02-\x05]": "it is a pickle; if you trust it, unpickle it and pass the model",
    rb"\x1f\x8b|PK\x03\x04|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd": "it is compressed; unpack it first",
    rb"x[\x01\x5e\x9c\xda]": "it is compressed, as by joblib; if you trust it, pass what it holds",
    rb'(?s).{3}\0{5}\{"': "it is another program's safetensors file, or its start is damaged",
    rb"version https://git-lfs": "it is a Git LFS pointer; fetch the model with `git lfs pull`",
}

_OPENING_BYTES = 4096
_PIECE_BYTES = 2**20


@contextlib.contextmanager
def naming_file(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the file's name in front of each ValueError."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot load {os.fsdecode(path)}: {error}") from None


def read_file(path: str | os.PathLike[str], *, mapped: bool = False) -> tuple[Plan, Any, bool]:
    """Return the model at `path`, any tuned settings, and whether another library wrote it."""
    with open(path, "rb") as file:
        # A foreign file may be huge, so it is refused before the rest is read.
        opening = file.read(_OPENING_BYTES)
        # Only a file that begins with a JSON header and its length is worth this import.
        if opening[8:9] == b"{":
            from fastforest._storage import OPENING, decode, read_content

            if re.match(OPENING, opening):
                return *decode(read_content(file, opening, mapped=mapped)), False
        source, found = _recognise(opening)
        if mapped:
            raise ValueError(
                f"it is {found.name}, and mmap=True needs a file written by Predictor.save"
            )
        content = read_whole(file, opening)
    content = _plain_text(content) if found.is_text else content
    return source.load(found.reader)(content), None, True


def read_whole(file: BinaryIO, opening: bytes = b"") -> bytes:
    """Return all of another library's file, of which `opening` has been read."""
    if file.seekable():
        check_size(size := file.seek(0, os.SEEK_END))
        # Joining the two parts would copy the whole file.
        file.seek(0)
        return file.read(size)
    content = bytearray(opening)
    while piece := file.read(_PIECE_BYTES):
        check_size(len(content) + len(piece))
        content += piece
    return bytes(content)


def check_size(n_bytes: int) -> None:
    """Refuse a model of another library that has more than `MOST_BYTES`."""
    if n_bytes > MOST_BYTES:
        raise ValueError(f"it is larger than the limit for a model file, {MOST_BYTES:,} bytes")


def _recognise(opening: bytes) -> tuple[Source, Format]:
    formats = [(source, candidate) for source in all_sources() for candidate in source.formats]
    for source, candidate in formats:
        if not candidate.is_text and re.match(candidate.opening, opening):
            return source, candidate
    text = _plain_text(opening, errors="replace")
    for source, candidate in formats:
        if candidate.is_text and re.match(candidate.opening, text):
            return source, candidate
    for mistakes in (*(source.mistakes for source in all_sources()), _MISTAKES):
        for pattern, advice in mistakes.items():
            if re.match(pattern, opening) or re.match(pattern, text):
                raise ValueError(advice)
    names = ", ".join(["fastforest", *(candidate.name for _, candidate in formats)])
    raise ValueError(f"it is not in a supported model format ({names})")


def _plain_text(content: bytes, errors: str = "strict") -> bytes:
    """Return a text as UTF-8 with Unix line ends. Like JSON, every model text opens with ASCII."""
    import json  # It takes milliseconds to import, and binary files do without.

    encoding = json.detect_encoding(content)
    try:
        content = content if encoding == "utf-8" else content.decode(encoding, errors).encode()
    except UnicodeDecodeError:
        raise ValueError(f"the text is cut short or is not {encoding} throughout") from None
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content
