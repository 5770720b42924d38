"""Finds the trees in a LightGBM model text, and reads what comes before and after them."""

import itertools
import json
import re
from typing import NamedTuple

import numpy as np

from fastforest._model.limits import check_limit
from fastforest._model.schema import Category

_VERSIONS = ("v2", "v3", "v4")
_HEADER_KEYS = (
    "tree",
    "version",
    "num_class",
    "num_tree_per_iteration",
    "label_index",
    "max_feature_idx",
    "objective",
    "average_output",
    "boost_from_average",
    "feature_names",
    "monotone_constraints",
    "feature_infos",
    "tree_sizes",
)
_MOST_HEADER_LINES = 1000
_PANDAS_KEY = b"\npandas_categorical:"
_HAS_CATEGORIES = rb"\nnum_cat=[1-9]|\n\[categorical_feature: [^\]]"
# The first v2 files end with the importances. Only the Python package adds the last line.
_LAST_LINE = rb"end of parameters|feature[ _]importances:|.+=\d+|pandas_categorical:.*"


class Sections(NamedTuple):
    text: bytes
    trees_start: int
    trees_stop: int
    n_trees: int | None
    """As the header announces it."""
    n_outputs: int
    objective: str
    averaged: bool
    feature_names: tuple[str, ...]
    has_pandas_line: bool
    pandas_categories: tuple[tuple[Category, ...], ...] | None


def read_sections(text: bytes) -> Sections:
    trees_stop = _end_of_trees(text)
    trees_start = text.find(b"\nTree=", 0, trees_stop) + 1 or trees_stop
    header, footer = _read_header(text[:trees_start]), text[trees_stop:].rstrip()
    _check_footer(footer, header.get("version", "v2"))
    # LightGBM's own program ends without the empty line that Python puts before the categories.
    if text.endswith(b"\nend of parameters\n\n") and re.search(_HAS_CATEGORIES, text):
        raise ValueError(
            "the model is cut short where its line pandas_categorical would start; if it never "
            "had one, remove the empty line at its end"
        )
    sizes = header.get("tree_sizes")
    return Sections(
        text=text,
        trees_start=trees_start,
        trees_stop=trees_stop,
        # The sizes themselves are of no use: they count bytes, which editors change.
        n_trees=None if sizes is None else _count_words(sizes),
        n_outputs=_n_outputs(header),
        objective=header.get("objective", "custom"),
        averaged="average_output" in header,
        feature_names=_feature_names(header),
        has_pandas_line=_PANDAS_KEY in footer,
        pandas_categories=_pandas_categories(footer),
    )


def _end_of_trees(text: bytes) -> int:
    # The earliest v2 files go straight on to the importances.
    for line in (b"\nend of trees", b"\nfeature importances:"):
        if (found := text.rfind(line)) >= 0:
            return found + 1
    raise ValueError("the model is cut short or altered: it has no line 'end of trees'")


def _read_header(text: bytes) -> dict[str, str]:
    lines = list(itertools.islice(re.finditer(rb"\S.*", text), _MOST_HEADER_LINES + 1))
    if len(lines) > _MOST_HEADER_LINES:
        raise ValueError(f"its header has more lines than the limit of {_MOST_HEADER_LINES:,}")
    try:
        pairs = [line[0].decode().partition("=") for line in lines]
    except UnicodeDecodeError:
        raise ValueError("invalid model: its header is not UTF-8 text") from None
    header = {
        key.strip(): value if key == "feature_names" else value.rstrip(" ")
        for key, _, value in pairs
        if key.strip()
    }
    if "version" in header and header["version"] not in _VERSIONS:
        raise ValueError(
            f"version {header['version'][:40]!r} of LightGBM's format is not supported, "
            f"only {', '.join(_VERSIONS)}"
        )
    # Skipping a damaged `objective` or `average_output` would change every answer.
    if unknown := [key for key in header if key not in _HEADER_KEYS]:
        raise ValueError(f"invalid model: {unknown[0][:40]!r} is not a known key of the header")
    return header


def _required(header: dict[str, str], key: str) -> str:
    if key not in header:
        raise ValueError(f"invalid model: its header has no {key}")
    return header[key]


def _count(header: dict[str, str], key: str) -> int:
    value = _required(header, key)
    if not re.fullmatch("[0-9]{1,18}", value):
        raise ValueError(f"invalid model: {key} is {value[:40]!r}, not a count")
    return int(value)


def _n_outputs(header: dict[str, str]) -> int:
    n_outputs = _count(header, "num_class")
    check_limit("outputs", n_outputs)
    if not n_outputs:
        raise ValueError("invalid model: num_class is 0")
    key = "num_tree_per_iteration"
    if key in header and _count(header, key) != n_outputs:
        raise ValueError(f"invalid model: num_class is {n_outputs}, but {key} is {header[key]}")
    return n_outputs


def _feature_names(header: dict[str, str]) -> tuple[str, ...]:
    n_features = _count(header, "max_feature_idx") + 1
    check_limit("features", n_features)
    # Only spaces separate names: tabs and other white space are part of them.
    names = _required(header, "feature_names")
    if (n_names := _count_words(names)) != n_features:
        # A booster that is still training may have an empty name, which LightGBM cannot read back.
        if n_names < n_features == names.count(" ") + 1:
            return tuple(names.split(" "))
        raise ValueError(f"invalid model: it has {n_names} names for {n_features} features")
    return tuple(re.findall("[^ ]+", names))


def _count_words(line: str) -> int:
    """Count what spaces separate, without making an object of each word."""
    is_space = np.frombuffer(f" {line}".encode(), np.uint8) == ord(" ")
    return int(np.count_nonzero(is_space[:-1] & ~is_space[1:]))


def _check_footer(footer: bytes, version: str) -> None:
    if b"\nparser:\n" in footer:
        raise ValueError("a model with a custom parser (parser_config_file) is not supported")
    # The trees are whole by now, but the categories of data frames would be lost unnoticed.
    has_parameters = b"\nparameters:" in footer or (version != "v2" and _PANDAS_KEY not in footer)
    if has_parameters and b"\nend of parameters" not in footer:
        raise ValueError("the model is cut short: it has no line 'end of parameters'")
    last_line = footer.rpartition(b"\n")[2]
    if not re.fullmatch(_LAST_LINE, last_line):
        shown = last_line[:40].decode(errors="replace")
        raise ValueError(f"the model is cut short or has text added: it ends with {shown!r}")


def _pandas_categories(footer: bytes) -> tuple[tuple[Category, ...], ...] | None:
    _, found, listed = footer.rpartition(_PANDAS_KEY)
    if not found or listed.strip() == b"null":
        return None
    try:
        columns = json.loads(listed.decode())
    except (ValueError, RecursionError):
        raise ValueError("invalid model: pandas_categorical is cut short or not JSON") from None
    if not isinstance(columns, list) or not all(map(_is_category_list, columns)):
        raise ValueError("pandas_categorical must hold lists of strings, numbers or booleans")
    return tuple(map(tuple, columns))


def _is_category_list(column: object) -> bool:
    return isinstance(column, list) and set(map(type, column)) <= {str, int, float, bool}
