"""Tells from the first rows of a CSV file its delimiter, its header and where its data start."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fastforest._cli.columns import Selection, find, loose, numbered, select
from fastforest._cli.messages import listed
from fastforest._cli.numbers import NumberReader
from fastforest._model import Schema

LONGEST_ROW = 2**25

# Commas and spaces come last, since they also occur inside numbers.
_DELIMITERS = "\t;|, "
_SAMPLE_ROWS = 100

Row = list[str]


class Dialect(NamedTuple):
    delimiter: str
    is_padded: bool
    """Spaces after a delimiter are not part of the cell."""

    def split(self, text: str) -> Iterator[Row]:
        csv.field_size_limit(2 * LONGEST_ROW)
        lines = io.StringIO(text, newline="")
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.is_padded)


class Layout(NamedTuple):
    dialect: Dialect
    rows_above: int
    """How many rows come before the data, the header included."""
    names: list[str]
    width: int
    """The cells in each row of data. Those that `names` does not cover must be empty."""
    selection: Selection


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip()


def find_layout(
    text: str, rules: Schema, keep: Sequence[str], delimiter: str | None, header: bool | None
) -> Layout:
    """`text` is the start of the file. What is None is worked out."""
    if not text.strip():
        raise ValueError("the file is empty")
    samples = dict(_sample(text, candidate) for candidate in delimiter or _DELIMITERS)
    # A delimiter that splits nothing says nothing, and a lone column is read as commas would be.
    splitting = {dialect: rows for dialect, rows in samples.items() if _usual_width(rows) > 1}
    fallback = next(dialect for dialect in samples if dialect.delimiter == (delimiter or ","))
    if rules.feature_names is not None and header is not False:
        dialect, top = _find_names({fallback: samples[fallback]} | samples, rules.feature_names)
        rows = samples[dialect]
        width = _data_width(rows[top], rows[top + 1 :])
        names = rows[top][:width]
        return Layout(dialect, top + 1, names, width, select(names, rules, keep, by_name=True))
    if rules.n_features == 1 and not keep:
        splitting = {key: rows for key, rows in splitting.items() if key.delimiter != " "}
    dialect = next(iter(splitting), fallback)
    try:
        return _by_position(dialect, samples[dialect], rules, keep, header)
    except ValueError as error:
        if sum(other.delimiter != " " for other in splitting) < 2:
            raise
        raise ValueError(
            f"{error} (rows were split at {dialect.delimiter!r}; see --delimiter)"
        ) from None


def _sample(text: str, delimiter: str) -> tuple[Dialect, list[Row]]:
    def first_rows(is_padded: bool) -> list[Row]:
        return list(itertools.islice(Dialect(delimiter, is_padded).split(text), _SAMPLE_ROWS))

    rows = first_rows(False)
    later_cells = [cell for row in rows for cell in row[1:] if cell]
    n_padded = sum(cell.startswith(" ") for cell in later_cells)
    if delimiter == " " or 2 * n_padded > len(later_cells):
        return Dialect(delimiter, True), first_rows(True)
    return Dialect(delimiter, False), rows


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row) for row in rows if not is_blank(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _filled_width(row: Row) -> int:
    return max((place for place, cell in enumerate(row, 1) if cell.strip()), default=0)


def _data_width(header: Row, data: list[Row]) -> int:
    """The header's, unless only the header or only the data end in a delimiter."""
    width = _usual_width(data)
    usual = (row for row in data if len(row) == width)
    if width >= _filled_width(header) and all(is_blank(row[len(header) :]) for row in usual):
        return width
    return len(header)


def _find_names(samples: dict[Dialect, list[Row]], names: Sequence[str]) -> tuple[Dialect, int]:
    """The dialect and the row that give the most of the model's names."""
    wanted = set(map(loose, names))
    most, best = 0, None
    for dialect, rows in samples.items():
        for top, row in enumerate(rows):
            found = len(wanted.intersection(map(loose, row)))
            if found == len(wanted):
                return dialect, top
            if found > most:
                most, best = found, (dialect, top)
    if best is None:
        raise ValueError(
            f"no row near the top has any of the model's column names ({listed(names)}); if the "
            "file has no header and its columns are in that order, pass --no-header"
        )
    return best


def _by_position(
    dialect: Dialect, rows: list[Row], rules: Schema, keep: Sequence[str], header: bool | None
) -> Layout:
    width = _usual_width(rows)
    filled = max(map(_filled_width, rows))
    top = None if header is False else _find_header(rows, filled, rules, keep, bool(header))
    if top is None:
        # Only rows without a single value can safely be taken for a title.
        titles = itertools.takewhile(
            lambda row: len(row) != width and not _values(row, rules), rows
        )
        rows_above, names = len(list(titles)), numbered(width)
    else:
        width = _data_width(rows[top], rows[top + 1 :])
        rows_above, names = top + 1, rows[top][:width]
    n_needed = rules.n_features + len(find(names, keep, "--keep"))
    names = names[: max(filled, n_needed) if top is None else filled]
    selection = select(names, rules, keep, by_name=False)
    if header is None and top is None:
        _refuse_numbered_header(rows[rows_above:], selection)
    return Layout(dialect, rows_above, names, width, selection)


def _find_header(
    rows: list[Row], width: int, rules: Schema, keep: Sequence[str], is_certain: bool
) -> int | None:
    """The first full row, if it holds names. Rows that are mostly empty may come before it."""
    kept = {loose(part) for item in keep for part in item.split(",") if not part.isdecimal()}
    for top, row in enumerate(rows):
        cells = [cell for cell in row if cell.strip()]
        n_values = _values(cells, rules)
        if len(cells) >= max(min(width, rules.n_features), 1):
            is_header = is_certain or kept.intersection(map(loose, cells)) or not n_values
            return top if is_header else None
        if cells and n_values >= len(cells) - len(keep) and n_values:
            break
    if is_certain:
        raise ValueError("no row near the top has a name for every column")
    return None


def _values(cells: Row, rules: Schema) -> int:
    """How many cells are numbers, missing values or categories, and so not names."""
    lists = [*(rules.ordered_categories or ()), *dict(rules.feature_categories).values()]
    labels = {label for categories in lists for label in categories}
    text = pa.array([cell for cell in cells if cell.strip() not in labels], pa.string())
    _, is_bad = NumberReader(None, (), True).try_to_read(text)
    return len(cells) - int(np.count_nonzero(is_bad))


def _refuse_numbered_header(rows: list[Row], selection: Selection) -> None:
    """pandas writes 0, 1, 2 above the columns of a frame made from an array."""
    first = rows[0] if rows else []
    cells = [first[position].strip() for position in selection.features if position < len(first)]
    if cells == [str(number) for number in range(len(selection.features))]:
        raise ValueError(
            f"the first row, {listed(cells)}, could be a header or data; pass --header or "
            "--no-header"
        )
