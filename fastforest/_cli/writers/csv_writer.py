"""Turns tables into CSV.

Arrow's own writer would put quotes around every name, label and id.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastforest._cli.data.numbers import where
from fastforest._cli.messages import Notes, quoted
from fastforest._cli.writers.cells import as_text, joined_lines, unwritable

_FORMULA = r"^([\s\p{Z}]*[=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}-]|[\t\r])"
_SIGNED_NUMBER = r"^ *[+-]((\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?)? *$"
# Any of the delimiters that a spreadsheet might split on.
_NEEDS_QUOTES = r'[",;\t\r\n]'


def csv_lines(
    tables: Iterable[Any], schema: Any, delimiter: str, notes: Notes | None
) -> Iterator[bytes]:
    """Yield the bytes of the header, and of each table."""
    names = _cells(pa.array(schema.names), notes).to_pylist()
    yield (delimiter.join(names) + "\n").encode()
    for table in tables:
        columns = []
        for field, column in zip(schema, table.columns, strict=True):
            try:
                columns.append(_cells(column.combine_chunks(), notes))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                raise unwritable("CSV", field) from None
        lines = pc.binary_join_element_wise(*columns, delimiter)
        if len(columns) == 1:
            # Readers skip an empty line.
            lines = pc.if_else(pc.equal(lines, ""), '""', lines)
        yield joined_lines(lines)


def _cells(column: Any, notes: Notes | None) -> Any:
    """Return the text of each cell. Without `notes`, formulas are left as they are."""
    text = as_text(column).fill_null("")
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
