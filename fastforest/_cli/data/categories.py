"""Matches the cells of a categorical column to the categories seen in training, by value."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastforest._cli.data.numbers import NumberReader
from fastforest._model.schema import Category

UNSEEN = -1.0


class Labels(NamedTuple):
    """The different cells of a column."""

    texts: list[str | None]
    numbers: NDArray[np.float64]
    """NaN for a missing value and for a word."""
    is_word: NDArray[np.bool_]
    indices: NDArray[np.integer[Any]]
    """Each row's place among them."""


def labels_of(cells: Any, reader: NumberReader) -> Labels:
    """`cells` hold text or numbers."""
    encoded = cells.dictionary_encode(null_encoding="encode")
    own = encoded.dictionary
    texts = own.cast(pa.string())
    if pa.types.is_string(own.type):
        numbers, is_word = reader.try_to_read(own)
    else:
        numbers = own.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False).copy()
        is_word = np.zeros(len(own), bool)
    reader.blank_missing(numbers)
    return Labels(texts.to_pylist(), numbers, is_word, encoded.indices.to_numpy())


class Categories:
    """The categories of one feature. A code is a place among them."""

    def __init__(self, values: Sequence[Category]) -> None:
        self.values = tuple(values)
        self._codes = {value: float(code) for code, value in enumerate(values)}
        texts = [value for value in values if isinstance(value, str)]
        self._tidy_codes = {_tidy(text): self._codes[text] for text in texts}
        self.has_text = bool(texts)

    def codes(self, labels: Labels) -> NDArray[np.float64]:
        """The code of each label, NaN if it is missing, or `UNSEEN`."""
        cells = zip(labels.texts, labels.numbers.tolist(), labels.is_word.tolist(), strict=True)
        return np.array([self._code(*cell) for cell in cells], np.float64)

    def _code(self, text: str | None, number: float, is_word: bool) -> float:
        # Text comes first, so that a category such as "NA" is not taken for a missing value.
        if text is not None and self.has_text:
            code = self._codes.get(text, self._tidy_codes.get(_tidy(text)))
            if code is not None:
                return code
        if text is None or number != number:
            return UNSEEN if is_word else self._codes.get(None, np.nan)
        # Long integers differ where their floats do not.
        digits = text.strip().removeprefix("-")
        is_integer = digits.isdecimal() and len(digits) <= 20
        return self._codes.get(int(text) if is_integer else number, UNSEEN)


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())
