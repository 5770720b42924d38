"""Matches values to the text that XGBoost stored for their categories, before 3.4 only in part.

From pandas it joins the `str` of each category, encodes that as UTF-8, and keeps `len(category)`
bytes for each. So every length is known, and the text up to some point. From polars, and from 3.4
on, it keeps all the bytes.
"""

import codecs
import math
from collections.abc import Callable, Sequence, Sized
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

from numpy.typing import ArrayLike

from fastforest._inputs.cells import UnseenCategoryError, to_number
from fastforest._inputs.coders import Categories

_GARBLED = (
    "it cannot be matched by value, as XGBoost garbled the categories in the model, which were not "
    "ASCII text. Pass a category column with the very categories of training"
)


class StoredText(Categories):
    """Reads categories that were stored as text, but may have been bytes or tuples."""

    def __init__(self, values: Sequence[Any], **options: Any) -> None:
        super().__init__(values, **options)
        pieces = [value.encode(errors="surrogatepass") for value in values]
        self._lengths, self._content = tuple(map(len, pieces)), b"".join(pieces)

    def read_labels(self, n_labels: int, get_labels: Callable[[], list[Any]]) -> ArrayLike | None:
        """Take the codes of a column whose labels would be stored as those of training were."""
        labels: list[Any] = get_labels() if n_labels == len(self._lengths) else [None]
        if not all(isinstance(label, Sized) for label in labels):
            return None
        joined = "".join(map(str, labels)).encode(errors="replace")
        is_same = tuple(map(len, labels)) == self._lengths and joined.startswith(self._content)
        return range(n_labels) if is_same else None

    def read_object(self, value: Any) -> float:
        if not isinstance(value, bytes):
            return super().read_object(value)
        if self._content.startswith((b"b'", b'b"')):
            raise ValueError(_GARBLED)
        code = self._codes_of_bytes.get(value)
        return self.read_unknown(value) if code is None else code

    @cached_property
    def _codes_of_bytes(self) -> dict[bytes, int]:
        bounds = pairwise(accumulate(self._lengths, initial=0))
        return {self._content[start:stop]: code for code, (start, stop) in enumerate(bounds)}


class GarbledCategories(StoredText):
    """Reads text as its code where what was stored singles that out, and a number as it is."""

    def __init__(self, lengths: tuple[int, ...], content: bytes, unseen: float | None) -> None:
        self._unseen = unseen
        bounds = list(pairwise(accumulate(lengths, initial=0)))
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        text = decoder.decode(content)
        self.whole = [text[start:stop] for start, stop in bounds if stop <= len(text)]
        """The first categories, which were stored in full."""
        self._lost_lengths = set(lengths[len(self.whole) + 1 :])
        self._cut = text[sum(map(len, self.whole)) :].encode() + decoder.getstate()[0]
        try:
            from_polars = [content[start:stop].decode() for start, stop in bounds]
        except UnicodeDecodeError:
            from_polars = []
        self._readings: dict[str, set[int]] = {}
        for reading in (self.whole, from_polars if len(set(from_polars)) == len(bounds) else []):
            for code, value in enumerate(reading):
                self._readings.setdefault(value, set()).add(code)
        known = {value: min(codes) for value, codes in self._readings.items() if len(codes) == 1}
        super().__init__(list(known), outputs=known.values(), unseen=None, checks_type=False)
        self._lengths, self._content = tuple(lengths), content

    def read_unknown(self, value: Any) -> float:
        if isinstance(value, bytes):
            return self._read_unseen()
        if not isinstance(value, str):
            return to_number(value, False, False)
        cut = len(self.whole)
        fits_cut = (
            cut < len(self._lengths)
            and len(value) == self._lengths[cut]
            and value.encode(errors="replace").startswith(self._cut)
        )
        may_be_lost = not self._lengths or len(value) in self._lost_lengths
        if fits_cut and self._cut and not may_be_lost and value not in self._readings:
            return cut
        if fits_cut or may_be_lost or value in self._readings:
            raise ValueError(f"{_GARBLED}, or each value's position among them")
        return self._read_unseen()

    def _read_unseen(self) -> float:
        if self._unseen is None:
            raise UnseenCategoryError
        return math.nan
