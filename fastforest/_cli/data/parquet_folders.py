"""Lists the files of a Parquet folder, with the values of their Hive partitions.

Arrow's own discovery reads a partition `007` as 7, and skips one whose name starts with `_`.
"""

import os
import re
import urllib.parse
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

_NULL = "__HIVE_DEFAULT_PARTITION__"
# Such a table keeps the files of rows that were deleted or changed, and only its log says which.
_TABLE_LOGS = {"_delta_log": "a Delta Lake", ".hoodie": "a Hudi"}


class Part(NamedTuple):
    """One Parquet file of the data."""

    path: str
    name: str
    """Its path within the folder, or "" if it is all the data."""
    keys: dict[str, str | None]
    """The columns that its folders give it, as `year=2024` does."""


def parts_of(folder: str) -> list[Part]:
    """Return the files below `folder`, in the order of their paths, as pandas reads them."""
    names = sorted(_walk(folder, "", set()))
    if not names:
        raise ValueError("the folder has no Parquet file")
    return [Part(os.path.join(folder, name), name, _keys(name)) for name in names]


def partition_type(parts: list[Part], key: str) -> Any:
    """Return the type of a partition's column: integers if that loses nothing, or else text."""
    texts = [text for part in parts if (text := part.keys[key]) is not None]
    are_integers = all(re.fullmatch("0|-?[1-9][0-9]{0,17}", text) for text in texts)
    return pa.int64() if are_integers else pa.string()


def _walk(folder: str, prefix: str, seen: set[str]) -> Iterator[str]:
    path = os.path.join(folder, prefix)
    if (real_path := os.path.realpath(path)) in seen:
        raise ValueError(f"{prefix} and another folder are the same one, through a link")
    seen.add(real_path)
    for name in os.listdir(path):
        if name in _TABLE_LOGS:
            raise ValueError(
                f"the folder is {_TABLE_LOGS[name]} table, whose files can hold deleted rows; "
                "export it to plain Parquet first"
            )
        is_folder = os.path.isdir(os.path.join(path, name))
        # Writers leave marks and checksums, such as _SUCCESS and .part-0.crc.
        if name.startswith(".") or (name.startswith("_") and not (is_folder and "=" in name)):
            continue
        if is_folder:
            yield from _walk(folder, f"{prefix}{name}/", seen)
        elif os.path.isfile(os.path.join(path, name)):
            yield prefix + name
        else:
            raise ValueError(f"{prefix}{name} is neither a file nor a folder")


def _keys(name: str) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in name.split("/")[:-1] if "=" in folder)
    return {
        urllib.parse.unquote(key): None if text == _NULL else urllib.parse.unquote(text)
        for key, _, text in pairs
    }
