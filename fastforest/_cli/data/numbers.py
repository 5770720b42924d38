"""Reads numbers from text, as exactly as `float` does, in the ways that people write them."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastforest._cli.messages import BadCell, quoted

# Not "-", which accountants write for zero.
MISSING = ("", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "null", "none", "\\n", "?")

_PLAIN = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_MARK_NAMES = {".": "point", ",": "comma"}
_OTHER_MARK = {".": ",", ",": "."}


def _thousands(mark: str) -> str:
    return f"[{_OTHER_MARK[mark]} '\u00a0\u202f\u2019]"


def _grouped(mark: str) -> str:
    return rf"^[+-]?[1-9]\d{{0,2}}({_thousands(mark)}\d{{3}})+([{mark}]\d*)?$"


def where(mask: Any) -> NDArray[np.intp]:
    """Return the indices at which an Arrow array of booleans is true."""
    return np.flatnonzero(mask.fill_null(False).to_numpy(zero_copy_only=False))


class NumberReader:
    """Reads the numbers of one file, all of which have the same decimal mark."""

    def __init__(
        self,
        mark: str | None,
        missing: Sequence[str],
        expects_point: bool,
        usual_missing: Sequence[str] = MISSING,
    ) -> None:
        """Make a reader. Without a `mark`, the first cells that show one decide.

        `expects_point` says that 1.234 has decimals unless other cells show otherwise.
        """
        self._mark, self._expects_point = mark, expects_point
        self._missing = pa.array(
            [*usual_missing, *(text.strip().lower() for text in missing)], pa.string()
        )
        self._commonly_missing = pa.array(["", "NA", *missing])
        # -999 also stands for -999.0, and for that number in a Parquet file.
        spellings = pa.array([text.strip().lower() for text in missing], pa.string())
        self._missing_numbers = _parse(spellings, mark or ".")[0]

    def blank_missing(self, values: NDArray[np.float64]) -> None:
        """Put NaN in place of the numbers that stand for a missing value."""
        for number in self._missing_numbers:
            values[values == number] = np.nan

    def read(self, cells: Any) -> NDArray[np.float64]:
        """Return the values, with NaN for a missing one. A cell that is neither is a `BadCell`."""
        # Plain numbers need no search for the mark, unless 1.234 could be a thousand.
        if self._mark is None and not self._expects_point:
            self._find_mark(self.tidy(cells))
        if self._mark != ",":
            with contextlib.suppress(pa.ArrowInvalid):
                values = _floats(_without(cells, self._commonly_missing))
                if self._mark is None and pc.match_substring(cells, ".").true_count:
                    self._mark = "."
                return values
        if self._mark is None and self._expects_point:
            self._find_mark(self.tidy(cells))
        values, is_bad = self.try_to_read(cells)
        if is_bad.any():
            index = int(is_bad.argmax())
            raise BadCell(index, self._describe(cells[index].as_py()))
        return values

    def try_to_read(self, cells: Any) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return the values, and which cells are neither numbers nor missing."""
        text = self.tidy(cells)
        marks = [self._mark] if self._mark else list(_MARK_NAMES)
        values, is_bad = _parse(text, marks[0])
        if len(marks) > 1 and is_bad.any():
            values[is_bad], is_bad[is_bad] = _parse(text.filter(is_bad), marks[1])
        return values, is_bad

    def tidy(self, cells: Any) -> Any:
        """Return the cells trimmed and in lower case, with null for a missing value."""
        text = _without(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), self._missing)
        return pc.replace_substring(text, "\u2212", "-")

    def _find_mark(self, text: Any) -> None:
        marked = where(pc.match_substring_regex(text, "[.,]"))
        if not len(marked):
            return
        text = text.take(marked)
        unclear = pc.match_substring_regex(text, _EITHER_WAY)
        clear = text.filter(pc.invert(unclear))
        votes = {mark: np.count_nonzero(~_parse(clear, mark)[1]) for mark in _MARK_NAMES}
        if any(votes.values()):
            self._mark = max(votes, key=votes.__getitem__)
            return
        if self._expects_point:
            if len(where(pc.and_(unclear, pc.match_substring(text, ".")))):
                self._mark = "."
            unclear = pc.and_(unclear, pc.match_substring(text, ","))
        if len(indices := where(unclear)):
            raise BadCell(
                int(marked[indices[0]]),
                f"{quoted(text[indices[0]])} could have decimals or thousands; pass --decimal "
                "point or --decimal comma",
            )

    def _describe(self, cell: str) -> str:
        if self._mark and not _parse(self.tidy(pa.array([cell])), _OTHER_MARK[self._mark])[1][0]:
            return (
                f"{quoted(cell)} is not a number in a file read with a decimal "
                f"{_MARK_NAMES[self._mark]} (see --decimal)"
            )
        return f"{quoted(cell)} is not a number (if it stands for a missing value, see --na)"


def _parse(text: Any, mark: str) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    is_grouped = pc.match_substring_regex(text, _grouped(mark)).fill_null(False)
    if is_grouped.true_count:
        joined = pc.replace_substring_regex(text.filter(is_grouped), _thousands(mark), "")
        text = pc.replace_with_mask(text, is_grouped, joined)
    if mark == ",":
        # A point that is left has no meaning here, so it is made to fail.
        text = pc.replace_substring(pc.replace_substring(text, ".", "!"), ",", ".")
    for word, digit in (("true", "1"), ("false", "0")):
        text = pc.if_else(pc.equal(text, word), digit, text)
    is_number = pc.match_substring_regex(text, _PLAIN)
    is_bad = pc.invert(is_number).fill_null(False).to_numpy(zero_copy_only=False)
    return _floats(pc.if_else(is_number, text, None)).copy(), is_bad


def _without(text: Any, spellings: Any) -> Any:
    is_missing = pc.is_in(text, spellings)
    return pc.if_else(is_missing, None, text) if is_missing.true_count else text


def _floats(text: Any) -> NDArray[np.float64]:
    values: NDArray[np.float64] = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return values
