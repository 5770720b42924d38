"""Turns tables into JSON Lines, with an object for each row."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastforest._cli.writers.cells import as_text, joined_lines, unwritable

# JSON has no such numbers. Readers take one that is too large for infinity.
_NOT_FINITE = {"nan": "null", "inf": "1e999", "-inf": "-1e999"}


def json_lines(tables: Iterable[Any], schema: Any) -> Iterator[bytes]:
    """Yield the bytes of each table."""
    keys = [f"{',' if place else '{'}{_dumps(name)}:" for place, name in enumerate(schema.names)]
    for table in tables:
        parts = []
        for key, field, column in zip(keys, schema, table.columns, strict=True):
            try:
                parts += [key, _values(column.combine_chunks()).fill_null("null")]
            except (TypeError, ValueError, pa.ArrowNotImplementedError):
                raise unwritable("JSON Lines", field) from None
        yield joined_lines(pc.binary_join_element_wise(*parts, "}", ""))


def _values(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind, types = column.type, pa.types
    if types.is_nested(kind):
        return pa.array(map(_dumps, column.to_pylist()), pa.string())
    text = as_text(column)
    if types.is_floating(kind):
        if not pc.all(pc.is_finite(column.cast(pa.float64()))).as_py():
            for word, spelling in _NOT_FINITE.items():
                text = pc.if_else(pc.equal(text, word), spelling, text)
        # A whole number stays a float, and -0 keeps its sign.
        is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
        return pc.if_else(is_whole, pc.binary_join_element_wise(text, ".0", ""), text)
    if types.is_integer(kind) or types.is_boolean(kind) or types.is_decimal(kind):
        return text
    if pc.match_substring_regex(text, r'[\x00-\x1f"\\]').true_count:
        return pa.array(map(_dumps, text.to_pylist()), pa.string())
    return pc.binary_join_element_wise('"', text, '"', "")


def _dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
