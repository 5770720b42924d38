"""Tells from the first rows of a CSV file its delimiter, its header and where its data start."""

import argparse
import io
import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fastforest._cli.data.columns import Selection, find, loose, numbered, select
from fastforest._cli.data.csv_rows import Dialect, Row, check_width, is_blank, lines_of
from fastforest._cli.data.csv_titles import (
    ValueFinder,
    header_or_data,
    refuse_data_above,
    refuse_doubtful_header,
)
from fastforest._cli.messages import listed
from fastforest._runtime import InputFeatures

# Commas and spaces come last, since they also occur inside numbers.
_DELIMITERS = "\t;|, "
_SAMPLE_ROWS = 100


class Layout(NamedTuple):
    """Where the table is in a CSV file."""

    dialect: Dialect
    rows_above: int
    """How many rows come before the data, the header included."""
    names: list[str]
    width: int
    """The cells in each row of data. Those that `names` does not cover must be empty."""
    selection: Selection


def find_layout(text: str, inputs: InputFeatures, options: argparse.Namespace) -> Layout:
    """Return the layout of the file that starts with `text`."""
    delimiter, lines = options.delimiter, lines_of(text)
    samples = dict(
        _sample(lines, candidate, options.skip_rows) for candidate in delimiter or _DELIMITERS
    )
    fallback = next(dialect for dialect in samples if dialect.delimiter == (delimiter or ","))
    if all(map(is_blank, samples[fallback])):
        check_width(max(map(len, samples[fallback]), default=0), options.skip_rows + 1)
        if len(samples[fallback]) == _SAMPLE_ROWS:
            raise ValueError(f"the table does not start within the limit of {_SAMPLE_ROWS} rows")
        skipped = " below the rows of --skip-rows, or they pass the limit of 4 MB"
        raise ValueError(f"the file is empty{skipped if options.skip_rows else ''}")
    if inputs.needed_names is not None and options.header is not False:
        dialect, top = _find_names({fallback: samples[fallback]} | samples, inputs.needed_names)
        return _by_name(dialect, samples[dialect], top, inputs, options)
    # A delimiter that splits nothing says nothing, and a lone column is read as commas would be.
    splitting = [dialect for dialect, rows in samples.items() if _usual_width(rows) > 1]
    if inputs.n_features == 1 and not options.keep:
        splitting = [dialect for dialect in splitting if dialect.delimiter != " "]
    dialect = next(iter(splitting), fallback)
    try:
        return _by_position(dialect, samples[dialect], inputs, options)
    except ValueError as error:
        if sum(other.delimiter != " " for other in splitting) < 2:
            raise
        raise ValueError(
            f"{error} (rows were split at {dialect.delimiter!r}; see --delimiter)"
        ) from None


def _sample(lines: io.StringIO, delimiter: str, n_skipped: int) -> tuple[Dialect, list[Row]]:
    def first_rows(is_padded: bool) -> list[Row]:
        lines.seek(0)
        rows = Dialect(delimiter, is_padded).split(lines)
        return list(itertools.islice(rows, n_skipped, n_skipped + _SAMPLE_ROWS))

    if delimiter != " ":
        rows = first_rows(False)
        are_padded = Counter(cell[0] == " " for row in rows for cell in filter(None, row[1:]))
        if are_padded[True] <= are_padded[False]:
            return Dialect(delimiter, False), rows
    return Dialect(delimiter, True), first_rows(True)


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row) for row in rows if not is_blank(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _n_filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def _filled_width(row: Row) -> int:
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def _data_width(header: Row, data: list[Row]) -> int:
    """Return the header's width, unless only the header or only the data end in a delimiter."""
    width = _usual_width(data)
    usual = (row for row in data if len(row) == width)
    if width >= _filled_width(header) and all(is_blank(row[len(header) :]) for row in usual):
        return width
    return len(header)


def _find_names(samples: dict[Dialect, list[Row]], names: Sequence[str]) -> tuple[Dialect, int]:
    """Return the dialect and the row that give the most of the model's names."""
    wanted = set(map(loose, names))
    most, best = 0, None
    for dialect, rows in samples.items():
        for top, row in enumerate(rows):
            found = len(wanted.intersection(map(loose, set(row))))
            if found == len(wanted):
                return dialect, top
            if found > most:
                most, best = found, (dialect, top)
    if best is None:
        raise ValueError(
            f"no row within the limit of {_SAMPLE_ROWS} rows from the top has any of the model's "
            f"column names ({listed(names)}); if the file has no header and its columns are in "
            "that order, pass --no-header"
        )
    return best


def _by_name(
    dialect: Dialect, rows: list[Row], top: int, inputs: InputFeatures, options: argparse.Namespace
) -> Layout:
    first_row, below = options.skip_rows + 1, rows[top + 1 :]
    check_width(len(rows[top]), first_row + top)
    width = _data_width(rows[top], below)
    names = rows[top][:width]
    selection = select(names, inputs, options.keep, by_name=True)
    values = ValueFinder(inputs, options.na)
    refuse_data_above(rows[:top], below, selection.features, values, first_row)
    return Layout(dialect, first_row + top, names, width, selection)


def _by_position(
    dialect: Dialect, rows: list[Row], inputs: InputFeatures, options: argparse.Namespace
) -> Layout:
    for number, row in enumerate(rows, options.skip_rows + 1):
        check_width(len(row), number)
    values, filled = ValueFinder(inputs, options.na), max(map(_filled_width, rows))
    # Rows that are mostly empty may come before the header.
    needed = max(min(filled, inputs.n_features), 1)
    full = (top for top, row in enumerate(rows) if _n_filled(row) >= needed)
    top = None if options.header is False else next(full, None)
    if top is None:
        if options.header:
            raise ValueError("no row near the top has a name for every column")
        return _without_header(dialect, rows, inputs, options, values)
    header, below, first_row = rows[top], rows[top + 1 :], options.skip_rows + 1
    kept = {
        loose(part) for item in options.keep for part in item.split(",") if not part.isdecimal()
    }
    is_certain = options.header or not kept.isdisjoint(map(loose, header))
    # A lone cell, such as a year, is no row of a wider table.
    above = (row for row in rows[:top] if len(row) > 1)
    starts_with_data = any(0 < values.count(row) == _n_filled(row) for row in above)
    if not is_certain and (starts_with_data or values.count(header)):
        return _without_header(dialect, rows, inputs, options, values)
    width = _data_width(header, below)
    names = header[: min(width, filled)]
    selection = select(names, inputs, options.keep, by_name=False)
    refuse_data_above(rows[:top], below, selection.features, values, first_row)
    if not is_certain:
        refuse_doubtful_header(header, below, selection.features, values, first_row + top)
    return Layout(dialect, first_row + top, names, width, selection)


def _without_header(
    dialect: Dialect,
    rows: list[Row],
    inputs: InputFeatures,
    options: argparse.Namespace,
    values: ValueFinder,
) -> Layout:
    width = _usual_width(rows)

    def is_title(row: Row) -> bool:
        """Return whether the row has neither a value nor a gap for one, and another width."""
        has_no_gap = _n_filled(row) in (0, len(row))
        return len(row) != width and has_no_gap and not values.count(row)

    titles = itertools.takewhile(is_title, rows)
    n_titles, names = len(list(titles)), numbered(width)
    n_needed = inputs.n_features + len(find(names, options.keep, "--keep"))
    names = names[: max(*map(_filled_width, rows), n_needed)]
    selection = select(names, inputs, options.keep, by_name=False)
    first, features = rows[n_titles], selection.features
    cells = [first[position].strip() for position in features if position < len(first)]
    # pandas writes 0, 1, 2 above the columns of a frame made from an array.
    if options.header is None and cells == list(map(str, inputs.needed)):
        raise header_or_data(cells, options.skip_rows + n_titles + 1)
    return Layout(dialect, options.skip_rows + n_titles, names, width, selection)
