"""Tells titles and names from data, so that no row of data is skipped as either."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastforest._cli.data.csv_rows import Row, is_blank
from fastforest._cli.data.numbers import NumberReader
from fastforest._cli.messages import listed
from fastforest._runtime import InputFeatures

# What a spreadsheet writes in place of a number, in any of its languages: #DIV/0!, #WERT!, ####.
_SHEET_ERROR = re.compile(r"#\S+[!?]|#N/?[ADVB]|#{3,}|Err:\d+", re.IGNORECASE)
# What people type in place of one: -, 12%, $5, (1.5), 3 kg, n.a., TBD
_STAND_IN = re.compile(
    r"[\W\d_]*|\W*\d[\d.,]*\s?\D{1,3}|n\.\s?a\.?|nil|tb[acd]|missing|unknown|undefined|err(or)?",
    re.IGNORECASE,
)


class ValueFinder:
    """Finds the cells that are numbers, missing values or categories, and so are not names."""

    def __init__(self, inputs: InputFeatures, missing: Sequence[str]) -> None:
        lists = [feature.categories or () for feature in inputs.features] + list(inputs.open_lists)
        self._categories = {str(value).strip() for values in lists for value in values}
        self._numbers = NumberReader(None, missing, True)

    def are_numbers(self, cells: Sequence[str]) -> NDArray[np.bool_]:
        """Return which cells hold a number."""
        return ~np.isnan(self._numbers.try_to_read(pa.array(cells, pa.string()))[0])

    def count(self, cells: Sequence[str]) -> int:
        """Return how many cells hold a value. An empty cell does not."""
        filled = list(filter(None, map(str.strip, cells)))
        others = [c for c in filled if c not in self._categories and not _SHEET_ERROR.fullmatch(c)]
        is_word = self._numbers.try_to_read(pa.array(others, pa.string()))[1]
        return len(filled) - int(np.count_nonzero(is_word))


def refuse_data_above(
    above: list[Row], below: list[Row], features: list[int], values: ValueFinder, first_row: int
) -> None:
    """Refuse to skip the rows `above` a table's header if one of them could be data."""
    for number, row in enumerate(above, first_row):
        if not is_blank(row) and _could_be_data(row, below, features, values):
            n_above = first_row + len(above) - 1
            raise ValueError(
                f"row {number} could be data, but the header is below it, in row {n_above + 1}: "
                f"{listed(row)}; move the header up, or pass --skip-rows {n_above} to leave out "
                "the rows above it"
            )


def refuse_doubtful_header(
    header: Row, below: list[Row], features: list[int], values: ValueFinder, number: int
) -> None:
    """Refuse a row without values, which was taken for names, if it could be bad or new values."""
    cells = [header[position].strip() for position in features]
    if (
        2 * len(set(cells)) <= len(cells)
        or _are_stand_ins(cells)
        or (_cells_at(below, features) and not _has_numbers(below, features, values))
    ):
        raise header_or_data(cells, number)


def header_or_data(cells: Sequence[str], number: int) -> ValueError:
    """Return the error for a row that only the user can tell the meaning of."""
    return ValueError(
        f"row {number}, {listed(cells)}, could be a header or data; pass --header or --no-header"
    )


def _could_be_data(row: Row, below: list[Row], features: list[int], values: ValueFinder) -> bool:
    if len(row) <= max(features):
        # It may have been cut short, or come from a file with another delimiter.
        cells = [cell for cell in re.split("[\t;|,]", "\t".join(row)) if cell.strip()]
        return len(cells) > 1 and 2 * values.count(cells) > len(cells)
    filled = [position for position, cell in enumerate(row) if cell.strip()]
    if (n_values := values.count(row)) and not _is_out_of_place(row, below, features, values):
        # A title can hold a number after its label: "Page:", or words where numbers belong.
        first = row[filled[0]].strip()
        is_label = first.endswith(":") or (" " in first and _has_numbers(below, filled[:1], values))
        return 2 * n_values > len(filled) or values.count([first]) > 0 or not is_label
    if set(features) <= set(filled):
        cells = [row[position].strip() for position in features]
        if not _has_numbers(below, features, values) or (len(filled) > 1 and _are_stand_ins(cells)):
            return True
    # An id such as A17 looks like those under it.
    return any(
        _form(row[position]) in map(_form, _cells_at(below, [position])) for position in filled
    )


def _is_out_of_place(row: Row, below: list[Row], features: list[int], values: ValueFinder) -> bool:
    """Return whether a row is only a number, such as a year, above a column of unused words."""
    filled = [position for position, cell in enumerate(row) if cell.strip()]
    under = _cells_at(below, filled)
    return (
        len(filled) == 1
        and filled[0] not in features
        and bool(values.are_numbers([row[filled[0]]])[0])
        and not is_blank(under)
        and not values.are_numbers(under).any()
    )


def _are_stand_ins(cells: list[str]) -> bool:
    return all(map(_STAND_IN.fullmatch, cells))


def _has_numbers(rows: list[Row], positions: list[int], values: ValueFinder) -> bool:
    return bool(values.are_numbers(_cells_at(rows, positions)).any())


def _cells_at(rows: list[Row], positions: list[int]) -> list[str]:
    return [row[place] for row in rows for place in positions if place < len(row)]


def _form(cell: str) -> str:
    return re.sub(r"\d+", "0", cell.strip())
