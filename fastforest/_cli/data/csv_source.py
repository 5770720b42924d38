"""Reads the chosen columns of a CSV file."""

import argparse
import itertools
import operator
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastforest._cli.data import source
from fastforest._cli.data.csv_layout import find_layout
from fastforest._cli.data.csv_rows import Row, is_blank, read_rows
from fastforest._cli.data.encodings import STRAY_BYTE_ADVICE, has_stray_byte, mark_stray_bytes
from fastforest._cli.data.source import Block
from fastforest._cli.messages import Notes, counted, quoted
from fastforest._runtime import InputFeatures

# A spreadsheet can end in a million rows that look empty.
MOST_EMPTY_ROWS = 2_000_000

_LONGEST_SAMPLE = 2**24
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)


class CsvSource:
    """A CSV file. Every cell is read as text, so no type is guessed from the first rows."""

    def __init__(
        self,
        pieces: Iterator[str],
        inputs: InputFeatures,
        options: argparse.Namespace,
        notes: Notes,
    ) -> None:
        opening, sample = _take_sample(pieces)
        layout = find_layout(mark_stray_bytes(sample), inputs, options)
        self._layout, self._notes = layout, notes
        self._pieces, self._n_characters = itertools.chain(opening, pieces), 0
        self._names = [name.strip() or str(place) for place, name in enumerate(layout.names, 1)]
        features, kept = layout.selection
        self._positions = [*features, *kept]
        self.feature_names = [self._names[position] for position in features]
        self.kept_fields = [pa.field(self._names[position], pa.string()) for position in kept]
        self.marked_categorical: list[int] = []
        # Where the comma is the decimal mark, spreadsheets write any of the other delimiters.
        self.expects_point = layout.dialect.delimiter in ", "
        self.has_nulls = False
        self.n_rows: int | None = None

    def blocks(self) -> Iterator[Block]:
        """Yield the rows, in blocks that are never empty."""
        cells, numbers, end = [], [], source.BLOCK_BYTES
        for rows, row_numbers in self._filled_rows():
            self._check_widths(rows, row_numbers)
            cells.append(self._chosen_cells(rows, row_numbers))
            numbers.append(row_numbers)
            if self._n_characters >= end:
                yield self._block(cells, numbers)
                cells, numbers, end = [], [], self._n_characters + source.BLOCK_BYTES
        if cells:
            yield self._block(cells, numbers)

    def _counted_pieces(self) -> Iterator[str]:
        for piece in self._pieces:
            self._n_characters += len(piece)
            yield piece

    def _filled_rows(self) -> Iterator[tuple[list[Row], NDArray[np.int64]]]:
        """Yield the rows of data that are not empty, and their numbers as a spreadsheet counts."""
        n_read, last_number, last_row = 0, self._layout.rows_above, []
        for rows in read_rows(self._counted_pieces(), self._layout.dialect, last_number):
            numbers = np.arange(n_read + 1, n_read + len(rows) + 1)
            n_read += len(rows)
            # The first cell usually tells.
            filled = (bool(row and (row[0].strip() or not is_blank(row))) for row in rows)
            is_filled = np.fromiter(filled, bool, len(rows))
            is_filled &= numbers > last_number
            if is_filled.any():
                rows, numbers = (
                    list(itertools.compress(rows, is_filled.tolist())),
                    numbers[is_filled],
                )
                self._note_gaps(numbers, last_number)
                last_number, last_row = int(numbers[-1]), rows[-1]
                yield rows, numbers
            if n_read - last_number > MOST_EMPTY_ROWS:
                raise ValueError(
                    f"row {last_number} is followed by more empty rows than the limit of "
                    f"{MOST_EMPTY_ROWS:,}"
                )
        if _TOTAL.fullmatch(next(filter(None, last_row), "")):
            self._notes.add("what looks like a row of totals was scored", 1, f"row {last_number}")

    def _note_gaps(self, numbers: NDArray[np.int64], last_number: int) -> None:
        """Note the empty rows among the data, which might have been meant as missing values."""
        if (n_empty := int(numbers[-1]) - last_number - len(numbers)) > 0:
            steps = np.diff(numbers, prepend=last_number)
            gap = (steps > 1).argmax()
            first = f"row {numbers[gap] - steps[gap] + 1}"
            self._notes.add("empty rows were skipped", n_empty, first)

    def _check_widths(self, rows: list[Row], numbers: NDArray[np.int64]) -> None:
        width, n_names = self._layout.width, len(self._names)
        if width == n_names and set(map(len, rows)) == {width}:
            return
        for row, number in zip(rows, numbers.tolist(), strict=True):
            if len(row) != width:
                line = mark_stray_bytes(self._layout.dialect.delimiter.join(row))
                raise ValueError(
                    f"row {number} has {counted(len(row), 'cell')}, but the table has "
                    f"{counted(width, 'column')}: {quoted(line)}"
                )
            if not is_blank(row[n_names:]):
                raise ValueError(
                    f"row {number} has a value beyond the table's last column, "
                    f"{quoted(self._names[-1])}"
                )

    def _chosen_cells(self, rows: list[Row], numbers: NDArray[np.int64]) -> Any:
        """Return the cells of the features and of the kept columns, row after row."""
        first, *others = self._positions
        choose = operator.itemgetter(first, *others) if others else lambda row: (row[first],)
        try:
            return pa.array(list(map(choose, rows)), pa.list_(pa.string())).flatten()
        except UnicodeError:
            number, position = next(
                (number, position)
                for row, number in zip(rows, numbers, strict=True)
                for position in self._positions
                if has_stray_byte(row[position])
            )
            raise ValueError(
                f"row {number}, column {quoted(self._names[position])}: {STRAY_BYTE_ADVICE}"
            ) from None

    def _block(self, cells: list[Any], numbers: list[NDArray[np.int64]]) -> Block:
        flat, width = pa.concat_arrays(cells), len(self._positions)
        n_rows, n_features = len(flat) // width, len(self.feature_names)
        by_column = flat.take(np.arange(len(flat), dtype=np.int32).reshape(n_rows, width).T.ravel())
        columns = [by_column.slice(start, n_rows) for start in range(0, len(flat), n_rows)]
        return Block(columns[:n_features], columns[n_features:], np.concatenate(numbers))


def _take_sample(pieces: Iterator[str]) -> tuple[list[str], str]:
    """Return the first pieces, and the whole lines in them: a header and some rows."""
    opening, size, n_line_ends = [], 0, 0
    for piece in pieces:
        opening.append(piece)
        size += len(piece)
        n_line_ends += max(piece.count("\n"), piece.count("\r"))
        if size >= (source.BLOCK_BYTES if n_line_ends > 1 else _LONGEST_SAMPLE):
            text = "".join(opening)
            return opening, text[: max(text.rfind("\n"), text.rfind("\r")) + 1] or text
    return opening, "".join(opening)
