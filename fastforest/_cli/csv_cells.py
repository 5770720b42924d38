"""Splits CSV text into columns of cells, a chunk of whole rows at a time.

Arrow's own streaming reader is not used: it cannot name the row of a fault, takes an unclosed
quote for a very long cell, and reads ahead on a thread that Ctrl-C does not stop.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from fastforest._cli.csv_layout import LONGEST_ROW, Dialect, Layout, is_blank
from fastforest._cli.messages import counted, quoted


def read_cells(pieces: Iterable[bytes], layout: Layout) -> Iterator[tuple[int, list[Any]]]:
    """Yield the number of a chunk's first row, as a spreadsheet counts, and its binary columns."""
    row = _row_pattern(layout.dialect)
    one_row, many_rows = re.compile(row), re.compile(b"(?:%s)*" % row)
    n_read, text = 0, b""
    for piece in _with_last_line_end(pieces):
        text += piece
        while n_read < layout.rows_above and (found := one_row.match(text)):
            n_read, text = n_read + 1, text[found.end() :]
        if n_read >= layout.rows_above and (end := _end_of_rows(text, many_rows)):
            columns = _split(text[:end], layout, n_read + 1)
            yield n_read + 1, columns
            n_read, text = n_read + len(columns[0]), text[end:]
        if len(text) > LONGEST_ROW:
            break
    if text:
        fault = "has a quote that is not closed" if b'"' in text else "is longer than 32 MB"
        raise ValueError(f"row {n_read + 1} {fault}: {quoted(text[:200].decode(errors='replace'))}")


def blank_rows(columns: list[Any]) -> NDArray[np.bool_]:
    is_empty = np.ones(len(columns[0]), bool)
    for column in columns:
        if not is_empty.any():
            break
        text = pc.ascii_trim_whitespace(column.view(pa.string()))
        is_empty &= pc.binary_length(text).to_numpy() == 0
    return is_empty


def _with_last_line_end(pieces: Iterable[bytes]) -> Iterator[bytes]:
    last = b""
    for piece in pieces:
        if last:
            yield last
        last = piece
    yield last if last.endswith(b"\n") else last + b"\n"


def _row_pattern(dialect: Dialect) -> bytes:
    delimiter = re.escape(dialect.delimiter)
    opening = ' *"' if dialect.is_padded else '"'
    rest = rf"[^{delimiter}\r\n]*"
    # Text after a closing quote is harmless on one line. Past a line end it is the sign of a
    # stray quote that would swallow rows.
    on_one_line = rf'{opening}(?>[^"\r\n]*(?:""[^"\r\n]*)*)"{rest}'
    on_many_lines = rf'{opening}(?>[^"]*(?:""[^"]*)*)"'
    cell = f"(?>(?!{opening}){rest}|{on_one_line}|{on_many_lines})"
    # A carriage return at the very end may be the first half of a Windows line end.
    line_end = r"(?:\r\n|\n|\r(?!\Z))"
    return rf'(?>(?>[^"\r\n]*){line_end}|{cell}(?>(?:{delimiter}{cell})*){line_end})'.encode()


def _end_of_rows(text: bytes, many_rows: re.Pattern[bytes]) -> int:
    if b'"' not in text:
        return max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1
    found = many_rows.match(text)
    return found.end() if found else 0


def _split(chunk: bytes, layout: Layout, first_row: int) -> list[Any]:
    delimiter, is_padded = layout.dialect
    if is_padded and (b'"' in chunk or (delimiter == " " and re.search(rb"(?m)^ |  ", chunk))):
        return _split_by_row(chunk, layout, first_row)
    names = list(map(str, range(layout.width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(chunk),
            read_options=pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(chunk), column_names=names
            ),
            parse_options=pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.binary())
            ),
        )
    except pa.ArrowInvalid:
        return _split_by_row(chunk, layout, first_row)
    columns = [column.combine_chunks() for column in table.columns]
    if is_padded:
        return [pc.ascii_ltrim(cells.view(pa.string()), " ").view(pa.binary()) for cells in columns]
    return columns


def _split_by_row(chunk: bytes, layout: Layout, first_row: int) -> list[Any]:
    """The slow way, for what Arrow refuses. Latin-1 carries any bytes there and back."""
    rows = list(layout.dialect.split(chunk.decode("latin-1")))
    for index, row in enumerate(rows):
        if len(row) == layout.width:
            continue
        if not is_blank(row):
            line = layout.dialect.delimiter.join(row).encode("latin-1").decode(errors="replace")
            raise ValueError(
                f"row {first_row + index} has {counted(len(row), 'cell')}, but the table has "
                f"{counted(layout.width, 'column')}: {quoted(line)}"
            )
        rows[index] = [""] * layout.width
    return [
        pa.array([cell.encode("latin-1") for cell in column], pa.binary())
        for column in zip(*rows, strict=True)
    ]
