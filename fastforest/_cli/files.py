"""Opens the model, and keeps the output off the inputs."""

import argparse
import contextlib
import importlib
import os
import re
import stat
from pathlib import Path
from typing import IO, Any

from fastforest._predictor import Predictor, load
from fastforest._storage import OPENING

_PICKLE = rb"\x80[\x02-\x05]|ccopy_reg"
# What joblib can pack a pickle in: zlib, gzip, bzip2, xz, lzma and lz4.
_PACKED = rb"\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ|\x5d\x00\x00|\x04\x22\x4d\x18"
_OTHER_FORMATS = (".onnx", ".json", ".ubj", ".txt", ".pkl", ".pickle", ".joblib")


def open_model(options: argparse.Namespace, n_jobs: int | None = None) -> Predictor:
    """Return the model of the MODEL argument. A pickle is read only if that is allowed."""
    path, opening = options.model, b""
    settings = {"n_jobs": n_jobs, "unseen_categories": options.unseen_categories}
    # Looking into a pipe would take its first bytes away.
    if os.path.isfile(path):
        with open(path, "rb") as file:
            opening = file.read(256)
    if re.match(OPENING, opening) or not re.match(_PICKLE + b"|" + _PACKED, opening):
        return load(path, **settings)
    if not options.allow_pickle:
        kind = (
            "it is" if re.match(_PICKLE, opening) else "it is compressed; unpack it, unless it is"
        )
        raise ValueError(
            f"cannot load {path}: {kind} a pickle, which can run any code when it is read; if "
            "you trust it, pass --allow-pickle"
        )
    try:
        return load(importlib.import_module("joblib").load(path), **settings)
    except Exception as error:  # A pickle can raise anything.
        raise ValueError(f"cannot load {path}: {type(error).__name__}: {error}") from None


def is_same_file(first: str | IO[Any], second: str | IO[Any]) -> bool:
    """Return whether two paths or open files are one regular file, through any link."""
    with contextlib.suppress(OSError):
        one, other = (os.stat(f if isinstance(f, str) else f.fileno()) for f in (first, second))
        return stat.S_ISREG(one.st_mode) and os.path.samestat(one, other)
    return False


def check_output(output: str | IO[Any], **inputs: str | IO[Any]) -> None:
    """Fail before the work is done, and before an input is lost."""
    for role, file in inputs.items():
        if is_same_file(output, file):
            raise ValueError(f"the output is the {role} file itself; write to another file")
        if isinstance(output, str) and isinstance(file, str) and _is_in_folder(output, file):
            raise ValueError(f"the output is in the {role} folder itself; write it elsewhere")
    if isinstance(output, str):
        if not os.path.basename(output) or os.path.isdir(output):
            raise ValueError(f"the output must be the name of a file, not {output!r}")
        if not os.path.isdir(folder := os.path.dirname(output) or os.curdir):
            raise ValueError(f"cannot write {output}: there is no folder {folder}")


def _is_in_folder(path: str, folder: str) -> bool:
    return os.path.isdir(folder) and Path(path).resolve().is_relative_to(Path(folder).resolve())


def check_model_extension(output: str) -> None:
    """Refuse the extension of a format that is not written, which may be a source's file."""
    if (extension := os.path.splitext(output)[1].lower()) in _OTHER_FORMATS:
        raise ValueError(
            f"cannot write {extension} files; a model is saved in fastforest's own format, so "
            "name the output .ff"
        )
