"""Turns tables into the bytes of a CSV or Parquet file, a table at a time."""

import io
import os
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastforest._cli.messages import Notes, quoted
from fastforest._cli.numbers import where

_PARQUET = (".parquet", ".parq", ".pq")
_TABS = (".tsv", ".tab")
_NOT_WRITTEN = (
    *(".gz", ".bz2", ".xz", ".zst", ".zip"),
    *(".xls", ".xlsx", ".ods", ".json", ".jsonl", ".npy", ".arrow", ".feather"),
)

_FORMULA = r"^([\s\p{Z}]*[=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}-]|[\t\r])"
_SIGNED_NUMBER = r"^ *[+-]((\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?)? *$"
# Any of the delimiters that a spreadsheet might split on.
_NEEDS_QUOTES = r'[",;\t\r\n]'


def encode(
    tables: Iterable[Any], schema: Any, path: str | None, verbatim: bool, notes: Notes
) -> Iterator[bytes]:
    """The format is that of the path's extension."""
    extension = os.path.splitext(path or "")[1].lower()
    if extension in _NOT_WRITTEN:
        raise ValueError(f"cannot write {extension} files; the output is .csv, .tsv or .parquet")
    if extension in _PARQUET:
        return _parquet(tables, schema)
    return _csv(tables, schema, "\t" if extension in _TABS else ",", None if verbatim else notes)


def _parquet(tables: Iterable[Any], schema: Any) -> Iterator[bytes]:
    import pyarrow.parquet

    sink = io.BytesIO()
    with pyarrow.parquet.ParquetWriter(sink, schema) as writer:
        for table in tables:
            writer.write_table(table)
            yield sink.getvalue()
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()


def _csv(
    tables: Iterable[Any], schema: Any, delimiter: str, notes: Notes | None
) -> Iterator[bytes]:
    """Arrow's own writer would put quotes around every name, label and id."""
    names = _cells(pa.array(schema.names), notes).to_pylist()
    yield (delimiter.join(names) + "\n").encode()
    for table in tables:
        columns = []
        for field, column in zip(schema, table.columns, strict=True):
            try:
                columns.append(_cells(column.combine_chunks(), notes))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                raise ValueError(
                    f"CSV cannot hold column {quoted(field.name)}, of type {field.type}; write "
                    "a .parquet file"
                ) from None
        lines = pc.binary_join_element_wise(*columns, delimiter)
        if len(columns) == 1:
            # Readers skip an empty line.
            lines = pc.if_else(pc.equal(lines, ""), '""', lines)
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0]
        yield text.as_buffer().to_pybytes() + b"\n"


def _cells(column: Any, notes: Notes | None) -> Any:
    """Without `notes`, formulas are left as they are."""
    if pa.types.is_floating(column.type):
        # The shortest digits of a float32 would give another number to a reader of float64.
        column = column.cast(pa.float64())
    elif getattr(column.type, "extension_name", None) == "arrow.uuid":
        column = pa.array([cell and str(cell) for cell in column.to_pylist()], pa.string())
    text = column.cast(pa.string()).fill_null("")
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return text
    if notes is not None:
        text = _defused(text, notes)
    needs_quotes = pc.match_substring_regex(text, _NEEDS_QUOTES)
    if not needs_quotes.true_count:
        return text
    in_quotes = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, in_quotes, text)


def _defused(text: Any, notes: Notes) -> Any:
    is_formula = pc.match_substring_regex(text, _FORMULA)
    if is_formula.true_count:
        is_formula = pc.and_not(is_formula, pc.match_substring_regex(text, _SIGNED_NUMBER))
    if not is_formula.true_count:
        return text
    notes.add(
        "text that a spreadsheet would run as a formula now starts with an apostrophe, which "
        "--verbatim leaves out",
        is_formula.true_count,
        quoted(text[where(is_formula)[0]]),
    )
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
