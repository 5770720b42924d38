"""Splits CSV text into rows of cells, with Python's `csv` module.

Arrow's reader is faster, but it takes neither rows of different lengths nor spaces before a quote,
and it cannot name the row of a fault.
"""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from fastforest._cli.data.source import LONGEST_ROW
from fastforest._cli.messages import quoted

MOST_COLUMNS = 1_000_000

Row = list[str]


class Dialect(NamedTuple):
    """How the rows of a file are split."""

    delimiter: str
    is_padded: bool
    """Spaces after a delimiter are not part of the cell."""

    def split(self, lines: Iterable[str]) -> Any:
        """Return a `csv.reader` of the lines."""
        csv.field_size_limit(2**31 - 1)
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.is_padded)


def lines_of(text: str) -> io.StringIO:
    """Return the lines of `text`, each with its own line end."""
    return io.StringIO(text, newline="")


def is_blank(row: Sequence[str]) -> bool:
    """Return whether no cell holds more than white space."""
    return not "".join(row).strip()


def check_width(width: int, row_number: int) -> None:
    """Refuse a row with more cells than a table may have."""
    if width > MOST_COLUMNS:
        raise ValueError(f"row {row_number} has more cells than the limit of {MOST_COLUMNS:,}")


def read_rows(pieces: Iterable[str], dialect: Dialect, n_title_rows: int) -> Iterator[list[Row]]:
    """Yield all the rows of the text, some at a time. Quotes in a title are not checked."""
    n_read, unfinished, text = 0, "", ""
    for piece in itertools.chain(pieces, [None]):
        # The second of these lines is a row of its own, unless a quote is still open.
        text += "\n\n" if piece is None else piece
        # A long row is split again with each try, so the tries are spaced out.
        if piece is not None:
            ends_no_row = "\n" not in piece and "\r" not in piece
            if len(text) <= min(max(2 * len(unfinished), MOST_COLUMNS * ends_no_row), LONGEST_ROW):
                continue
        rows, starts, n_lines = _split(text, dialect)
        if len(rows) < n_lines:
            for index in range(max(n_title_rows - n_read, 0), len(rows) - 1):
                _check_quotes(rows[index], text[starts[index] : starts[index + 1]], n_read + index)
        # The last row may go on in the next piece.
        text = unfinished = text[starts[-2] :]
        last_width = len(rows.pop())
        yield rows
        n_read += len(rows)
        if piece is None and unfinished != "\n":
            raise _open_quote(unfinished, n_read)
        if len(unfinished) > LONGEST_ROW:
            fault = " or has a quote that is not closed" if '"' in unfinished else ""
            raise ValueError(
                f"row {n_read + 1} is longer than the limit of 32 MB{fault}: {quoted(unfinished)}"
            )
        check_width(last_width, n_read + 1)


def _split(text: str, dialect: Dialect) -> tuple[list[Row], list[int], int]:
    """Return the rows, where each starts and the last one ends, and the number of lines."""
    lines, rows, starts = lines_of(text), [], [0]
    reader = dialect.split(lines)
    for row in reader:
        rows.append(row)
        starts.append(lines.tell())
    return rows, starts, reader.line_num


def _check_quotes(row: Row, text: str, n_rows_before: int) -> None:
    """Refuse a row of several lines in which a stray quote has swallowed other rows.

    Its sign is text after the closing quote, which is harmless in a cell of one line.
    """
    position = 0
    for cell in row if '"' in text else ():
        if "\n" in cell or "\r" in cell:
            position = text.find('"' + cell.replace('"', '""') + '"', position) + 1
            if not position:
                raise _open_quote(text, n_rows_before)


def _open_quote(text: str, n_rows_before: int) -> ValueError:
    return ValueError(f"row {n_rows_before + 1} has a quote that is not closed: {quoted(text)}")
