"""Turns tables into the bytes of a file, a table at a time."""

import io
import os
from collections.abc import Iterable, Iterator
from typing import Any

from fastforest._cli.messages import Notes
from fastforest._cli.writers.csv_writer import csv_lines
from fastforest._cli.writers.json_writer import json_lines

_EXTENSIONS = {
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "jsonl": (".jsonl", ".ndjson"),
    "parquet": (".parquet", ".parq", ".pq"),
}
_NOT_WRITTEN = (
    *(".gz", ".bz2", ".xz", ".zst", ".zip"),
    *(".xls", ".xlsx", ".ods", ".json", ".npy", ".arrow", ".feather"),
)


def format_of(path: str | None) -> str:
    """Return the format that the extension of `path` asks for."""
    extension = os.path.splitext(path or "")[1].lower()
    if extension in _NOT_WRITTEN:
        raise ValueError(
            f"cannot write {extension} files; the output is .csv, .tsv, .jsonl or .parquet"
        )
    return next((name for name, own in _EXTENSIONS.items() if extension in own), "csv")


def encode(tables: Iterable[Any], schema: Any, form: str, notes: Notes | None) -> Iterator[bytes]:
    """Yield the bytes of the tables. Without `notes`, formulas in CSV are left as they are."""
    if form == "parquet":
        return _parquet(tables, schema)
    if form == "jsonl":
        return json_lines(tables, schema)
    return csv_lines(tables, schema, "\t" if form == "tsv" else ",", notes)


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
