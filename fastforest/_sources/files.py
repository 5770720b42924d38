"""Reads a model file, whose format is told by its content and not by its name."""

import codecs
import contextlib
import importlib
import os
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from fastforest._model import Forest
from fastforest._storage import OPENING, Stored, decode, read_content


class _Format(NamedTuple):
    name: str
    opening: bytes
    """A pattern for the start of the file."""
    reader: str
    """The module with a `from_bytes` for it, imported only when needed."""
    is_text: bool
    """The pattern and the reader get UTF-8 with Unix line ends, however the file was saved."""


_FORMATS = (
    _Format("LightGBM text", rb"\s*tree[ \t]*\n", "fastforest._sources.lightgbm", is_text=True),
    _Format(
        "XGBoost JSON",
        rb'\s*\{\s*"(learner|version|Config|Model)"',
        "fastforest._sources.xgboost",
        is_text=True,
    ),
    _Format("XGBoost UBJSON", rb"\{[iUIlL#]", "fastforest._sources.xgboost", is_text=False),
    _Format(
        "ONNX",
        rb"\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a\x42\x72]",
        "fastforest._sources.onnx",
        is_text=False,
    ),
)

# Files that are easily taken for a model file, and what to do about each.
_MISTAKES = {
    rb"\s*\Z": "the file is empty",
    rb"\x80[\x02-\x05]": "it is a pickle; if you trust it, unpickle it and pass the model",
    rb"\x1f\x8b|PK\x03\x04|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd": "it is compressed; unpack it first",
    rb"x[\x01\x5e\x9c\xda]": "it is compressed, as by joblib; if you trust it, pass what it holds",
    rb"binf": "it is in XGBoost's old binary format; have XGBoost 3.0 or older save it as JSON",
    rb'(?s).{3}\0{5}\{"': "it is another program's safetensors file, or its start is damaged",
    rb"version https://git-lfs": "it is a Git LFS pointer; fetch the model with `git lfs pull`",
    rb'\s*\{\s*"name":\s*"tree"': "it is LightGBM's lossy dump_model(); use save_model() instead",
    rb'booster\[0\]:|\s*\[\s*\{\s*"nodeid"': (
        "it is XGBoost's dump_model(), which lacks the objective and the base score; use "
        "save_model() instead"
    ),
}

# UTF-32 comes first because its little-endian mark begins with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}

_OPENING_BYTES = 4096


def from_file(path: str | os.PathLike[str]) -> Forest:
    """Read the model at `path`. Every error names the file."""
    with naming_file(path):
        return read_file(path).forest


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
        found = _recognise(opening)
        if mapped:
            raise ValueError(
                f"it is {found.name}, and mmap=True needs a file written by Predictor.save"
            )
        content = _whole(file, opening)
    reader = importlib.import_module(found.reader)
    return Stored(reader.from_bytes(_plain_text(content) if found.is_text else content))


def _whole(file: BinaryIO, opening: bytes) -> bytes:
    if not file.seekable():
        return opening + file.read()
    # Joining the two parts would copy the whole file.
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    return file.read(size)


def _recognise(opening: bytes) -> _Format:
    text = _plain_text(opening, errors="replace")
    for candidate in _FORMATS:
        if re.match(candidate.opening, text if candidate.is_text else opening):
            return candidate
    for pattern, advice in _MISTAKES.items():
        if re.match(pattern, text):
            raise ValueError(advice)
    names = ", ".join(["fastforest", *(candidate.name for candidate in _FORMATS)])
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
