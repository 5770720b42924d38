"""Reads the chosen columns of a CSV or Parquet file, a block of rows at a time."""

import argparse
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastforest._cli.columns import select
from fastforest._cli.csv_cells import blank_rows, read_cells
from fastforest._cli.csv_layout import find_layout
from fastforest._cli.encodings import utf8_pieces
from fastforest._cli.messages import Notes, quoted
from fastforest._model import Schema

PARQUET_CELLS = 2**20

_SAMPLE_BYTES = 2**20
_TOTAL = re.compile(rb"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)


class Block(NamedTuple):
    features: list[Any]
    """An Arrow array for each feature, in the model's order."""
    kept: list[Any]
    row_numbers: NDArray[np.int64]


class Source(Protocol):
    feature_names: list[str]
    """As the file spells them."""
    kept_fields: list[Any]
    marked_categorical: list[int]
    """The features that the file itself calls categorical."""
    expects_point: bool
    n_rows: int | None

    def blocks(self) -> Iterator[Block]:
        """Yield the rows, in blocks that are never empty."""


def open_source(
    file: io.BufferedReader, rules: Schema, options: argparse.Namespace, notes: Notes
) -> Source:
    """The format is told by the content."""
    if re.match(rb"PAR1[\x00-\x1f]", file.peek(5)):
        return ParquetSource(file, rules, options)
    return CsvSource(file, rules, options, notes)


class CsvSource:
    """Every cell is read as text, so no type is guessed from the first rows."""

    def __init__(
        self, file: io.BufferedReader, rules: Schema, options: argparse.Namespace, notes: Notes
    ) -> None:
        pieces, opening = utf8_pieces(file, options.encoding), b""
        for piece in pieces:
            opening += piece
            if len(opening) >= _SAMPLE_BYTES:
                last_line_end = max(opening.rfind(b"\n"), opening.rfind(b"\r"))
                sample = opening[: last_line_end + 1] or opening
                break
        else:
            sample = opening
        text = sample.decode(errors="replace")
        layout = find_layout(text, rules, options.keep, options.delimiter, options.header)
        self._layout, self._notes = layout, notes
        self._pieces = itertools.chain([opening], pieces)
        self._names = [name.strip() or str(place) for place, name in enumerate(layout.names, 1)]
        features, kept = layout.selection
        self.feature_names = [self._names[position] for position in features]
        self.kept_fields = [pa.field(self._names[position], pa.string()) for position in kept]
        self.marked_categorical: list[int] = []
        # Where the comma is the decimal mark, spreadsheets write any of the other delimiters.
        self.expects_point = layout.dialect.delimiter in ", "
        self.n_rows: int | None = None

    def blocks(self) -> Iterator[Block]:
        last_number, last_row = None, []
        for first, columns in read_cells(self._pieces, self._layout):
            filled = np.flatnonzero(~blank_rows(columns))
            if not len(filled):
                continue
            if len(filled) < len(columns[0]):
                columns = [column.take(filled) for column in columns]
            numbers = first + filled
            self._note_gaps(numbers, last_number)
            self._refuse_cells_without_column(columns, numbers)
            last_number, last_row = int(numbers[-1]), [column[-1].as_py() for column in columns]
            features, kept = (
                [self._text(columns, position, numbers) for position in positions]
                for positions in self._layout.selection
            )
            yield Block(features, kept, numbers)
        if _TOTAL.fullmatch(next(filter(None, last_row), b"")):
            self._notes.add("what looks like a row of totals was scored", 1, f"row {last_number}")

    def _note_gaps(self, numbers: NDArray[np.int64], last_number: int | None) -> None:
        """An empty row among the data might have been meant as a row of missing values."""
        steps = np.diff(numbers, prepend=last_number or self._layout.rows_above)
        if (n_empty := int(steps.sum()) - len(steps)) > 0:
            gap = (steps > 1).argmax()
            self._notes.add(
                "empty rows were skipped", n_empty, f"row {numbers[gap] - steps[gap] + 1}"
            )

    def _refuse_cells_without_column(self, columns: list[Any], numbers: NDArray[np.int64]) -> None:
        extra = columns[len(self._names) :]
        if extra and not (is_empty := blank_rows(extra)).all():
            raise ValueError(
                f"row {numbers[is_empty.argmin()]} has a value beyond the table's last column, "
                f"{quoted(self._names[-1])}"
            )

    def _text(self, columns: list[Any], position: int, numbers: NDArray[np.int64]) -> Any:
        try:
            return columns[position].cast(pa.string())
        except pa.ArrowInvalid:
            cells = enumerate(columns[position].to_pylist())
            index = next(i for i, cell in cells if cell.decode(errors="ignore").encode() != cell)
            raise ValueError(
                f"row {numbers[index]}, column {quoted(self._names[position])}: the text is not "
                "UTF-8; pass --encoding, such as cp1252 for a spreadsheet saved on Windows"
            ) from None


class ParquetSource:
    def __init__(self, file: io.BufferedReader, rules: Schema, options: argparse.Namespace) -> None:
        import pyarrow.parquet

        if options.data == "-" or not file.seekable():
            raise ValueError("Parquet cannot be read as a stream; give the path of the file")
        # Arrow's own file needs no Python on Arrow's threads, and a buffer lets it read a huge
        # row group a page at a time.
        self._file = pyarrow.parquet.ParquetFile(
            pa.OSFile(options.data), buffer_size=2**16, pre_buffer=False
        )
        schema = self._file.schema_arrow
        names, pandas = schema.names, schema.pandas_metadata or {}
        index = [i for i, name in enumerate(names) if name in pandas.get("index_columns", ())]
        by_name = options.header is not False
        features, kept = select(names, rules, options.keep, by_name=by_name, ignored=index)
        self.feature_names = [names[position] for position in features]
        self.kept_fields = [schema.field(position) for position in kept]
        if len(set(self.feature_names)) < len(features):
            raise ValueError("several columns have the same name; rename them")
        # Parquet itself remembers only categories of text.
        categorical = {field.name for field in schema if pa.types.is_dictionary(field.type)} | {
            column.get("field_name")
            for column in pandas.get("columns", ())
            if column.get("pandas_type") == "categorical"
        }
        self.marked_categorical = [
            feature for feature, name in enumerate(self.feature_names) if name in categorical
        ]
        self.expects_point = True
        self.n_rows: int | None = self._file.metadata.num_rows

    def blocks(self) -> Iterator[Block]:
        kept_names = [field.name for field in self.kept_fields]
        names = list(dict.fromkeys([*self.feature_names, *kept_names]))
        size, n_read = max(1, min(2**16, PARQUET_CELLS // len(names))), 0
        for batch in self._file.iter_batches(size, columns=names, use_threads=False):
            numbers = np.arange(1, len(batch) + 1) + n_read
            n_read += len(batch)
            if len(batch):
                features = [batch[name] for name in self.feature_names]
                yield Block(features, [batch[name] for name in kept_names], numbers)
