"""Reads a model file, whose format is told by its content and not by its name."""

import codecs
import contextlib
import os
import re
from collections.abc import Iterator
from typing import BinaryIO

from fastforest._sources import all_sources
from fastforest._sources.source import Format, Source
from fastforest._storage import OPENING, Stored, decode, read_content

# Files that are easily taken for a model file, and what to do about each.
_MISTAKES = {
    rb"\s*\Z": "the file is empty",
    rb"\x80[\x02-\x05]": "it is a pickle; if you trust it, unpickle it and pass the model",
    rb"\x1f\x8b|PK\x03\x04|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd": "it is compressed; unpack it first",
    rb"x[\x01\x5e\x9c\xda]": "it is compressed, as by joblib; if you trust it, pass what it holds",
    rb'(?s).{3}\0{5}\{"': "it is another program's safetensors file, or its start is damaged",
    rb"version https://git-lfs": "it is a Git LFS pointer; fetch the model with `git lfs pull`",
}

# UTF-32 comes first because its little-endian mark begins with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}

_OPENING_BYTES = 4096


@contextlib.contextmanager
def naming_file(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the file's name in front of each ValueError."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"cannot load {os.fsdecode(path)}: {error}") from None


def read_file(path: str | os.PathLike[str], *, mapped: bool = False) -> Stored:
    """Read the model at `path`, with its tuned settings if it has any."""
    with open(path, "rb") as file:
        # A foreign file may be huge, so it is refused before the rest is read.
        opening = file.read(_OPENING_BYTES)
        if re.match(OPENING, opening):
            return decode(read_content(file, opening, mapped=mapped))
        source, found = _recognise(opening)
        if mapped:
            raise ValueError(
                f"it is {found.name}, and mmap=True needs a file written by Predictor.save"
            )
        content = _whole(file, opening)
    return Stored(source.load(found.reader)(_plain_text(content) if found.is_text else content))


def _whole(file: BinaryIO, opening: bytes) -> bytes:
    if not file.seekable():
        return opening + file.read()
    # Joining the two parts would copy the whole file.
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return file.read(size)


def _recognise(opening: bytes) -> tuple[Source, Format]:
    text = _plain_text(opening, errors="replace")
    formats = [(source, candidate) for source in all_sources() for candidate in source.formats]
    for source, candidate in formats:
        if re.match(candidate.opening, text if candidate.is_text else opening):
            return source, candidate
    for mistakes in (_MISTAKES, *(source.mistakes for source in all_sources())):
        for pattern, advice in mistakes.items():
            if re.match(pattern, text):
                raise ValueError(advice)
    names = ", ".join(["fastforest", *(candidate.name for _, candidate in formats)])
    raise ValueError(f"it is not in a supported model format ({names})")


def _plain_text(content: bytes, errors: str = "strict") -> bytes:
    if encoding := _wide_encoding(content):
        try:
            content = content.decode(encoding, errors).encode()
        except UnicodeDecodeError:
            raise ValueError(f"the text is cut short or is not {encoding} throughout") from None
    content = content.removeprefix(codecs.BOM_UTF8)
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _wide_encoding(content: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero bytes of the ASCII that every text format opens with.
    zeros = [byte == 0 for byte in content[:4]]
    if zeros == [False, True, False, True]:
        return "utf-16-le"
    return "utf-16-be" if zeros == [True, False, True, False] else None
