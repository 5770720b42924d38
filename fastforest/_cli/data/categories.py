"""Reads the cells of a category column as the values that they spell, for the model to code."""

import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastforest._cli.data.numbers import NumberReader
from fastforest._inputs import Categories, code_column
from fastforest._model.category_values import Category

_UNSEEN = -1.0


class CategoryCells(NamedTuple):
    """A column as its different values, and each row's place among them."""

    values: list[Any]
    indices: Any
    is_unseen: NDArray[np.bool_]
    """For each value."""
    is_bad: NDArray[np.bool_]
    """For each value, whether it is of another kind than the categories."""

    def rows_with(self, marks: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Return the rows whose value is marked."""
        if not marks.any():
            return np.zeros(0, np.intp)
        return np.flatnonzero(marks[self.indices.to_numpy()])

    def column(self) -> Any:
        """Return the cells in a form that the model's reader takes by value."""
        try:
            return pa.DictionaryArray.from_arrays(self.indices, pa.array(self.values), safe=False)
        except (OverflowError, TypeError, ValueError):
            # Arrow has no type for a mixture, such as of text and numbers.
            return np.fromiter(self.values, object, len(self.values))[self.indices.to_numpy()]


class CategoryReader:
    """Reads the cells of one feature, whose categories in training were `known`."""

    def __init__(self, known: Sequence[Category], numbers: NumberReader) -> None:
        self.known, self._numbers = tuple(known), numbers
        self._exact = Categories(known, unseen=_UNSEEN, checks_type=False)
        self._typed = Categories(known, unseen=_UNSEEN)
        self._texts = [value for value in known if isinstance(value, str)]
        self._has_numbers = any(
            isinstance(value, int | float) and value == value for value in known
        )

    def read(self, cells: Any) -> CategoryCells:
        """Return the values of an Arrow column of any plain type."""
        encoded = cells.dictionary_encode(null_encoding="encode")
        labels = encoded.dictionary
        if self._texts and not self._has_numbers:
            labels = labels.cast(pa.string())
        values = labels.to_pylist()
        is_unseen, is_bad = np.zeros((2, len(values)), bool)
        # Text comes first, so that a category such as "NA" is not taken for a missing value.
        is_text = pa.types.is_string(labels.type)
        is_open = code_column(self._exact, labels) == _UNSEEN if is_text else ~is_bad
        places = np.flatnonzero(is_open)
        numbers, is_word = self._numbers_in(encoded.dictionary.take(places))
        for place, number, word in zip(places.tolist(), numbers.tolist(), is_word, strict=True):
            value = values[place] = self._value(values[place], number, word)
            try:
                is_unseen[place] = self._typed.read(value) == _UNSEEN
            except (TypeError, ValueError):
                is_bad[place] = True
            # A number among words is likely a code.
            is_bad[place] |= is_unseen[place] and not word and self._are_all_words
        return CategoryCells(values, encoded.indices, is_unseen, is_bad)

    def _numbers_in(self, labels: Any) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return each label as a number, NaN if it is missing or a word, and which are words."""
        if pa.types.is_temporal(labels.type):
            return np.full(len(labels), np.nan), labels.is_valid().to_numpy(zero_copy_only=False)
        if pa.types.is_string(labels.type):
            numbers, is_word = self._numbers.try_to_read(labels)
        else:
            numbers = labels.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False).copy()
            is_word = np.zeros(len(labels), bool)
        self._numbers.blank_missing(numbers)
        return numbers, is_word

    def _value(self, label: Any, number: float, is_word: bool) -> Any:
        if isinstance(label, str) and _tidy(label) in self._by_tidy_text:
            return self._by_tidy_text[_tidy(label)]
        if number != number and not is_word:
            return None
        if not isinstance(label, str):
            return label
        if is_word or not self._has_numbers:
            return label.strip()
        # Long integers differ where their floats do not.
        digits = label.strip().removeprefix("-")
        if digits.isdecimal() and len(digits) <= 20:
            return int(label)
        return int(number) if number.is_integer() and abs(number) < 2**53 else number

    @cached_property
    def _by_tidy_text(self) -> dict[str, str]:
        return {_tidy(text): text for text in self._texts}

    @cached_property
    def _are_all_words(self) -> bool:
        if not self._texts or self._has_numbers:
            return False
        return bool(np.isnan(self._numbers_in(pa.array(self._texts, pa.string()))[0]).all())


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())
