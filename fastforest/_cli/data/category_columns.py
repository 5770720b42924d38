"""Settles which columns a LightGBM model's lists of categories belong to, or stops at a doubt."""

import shlex
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastforest._cli.data.numbers import NumberReader
from fastforest._cli.messages import counted, listed
from fastforest._model import Forest, Schema
from fastforest._model.category_values import Category
from fastforest._model.placing import Placing, place_lists, traces_in

Lists = dict[int, tuple[Category, ...]]


class ListPlacer:
    """Joins what a model records to what the user or the file says. `names` are the file's."""

    def __init__(self, schema: Schema, forest: Forest, names: Sequence[str]) -> None:
        self._schema, self._forest, self._names = schema, forest, names
        self._lists, self._traces = schema.ordered_categories or (), traces_in(forest)

    def place_at(self, features: list[int]) -> Lists | None:
        """Return the list of each of `features`, or None if the model rules that out."""
        if len(features) != len(self._lists):
            return None
        fits = list(self._place(features).features) == features
        return dict(zip(features, self._lists, strict=True)) if fits else None

    def place(self, cells: dict[int, Any], numbers: NumberReader) -> Lists:
        """Return the list of each feature that has one. Of the cells, only words prove anything."""
        texts = pa.array(
            [v for known in self._lists for v in known if isinstance(v, str)], "string"
        )
        words = texts.filter(numbers.try_to_read(texts)[1])
        text = [feature for feature, own in cells.items() if _holds_any(own, words)]
        placing = self._place([], text)
        if in_doubt := placing.in_doubt or self._suspects(placing, cells, text):
            raise self._doubt(placing, in_doubt)
        # What is still open concerns features that no split reads, so any choice will do.
        owners: list[int] = []
        while None in placing.features:
            taken = (*owners, *placing.features)
            owners.append(next(feature for feature in placing.readings if feature not in taken))
            placing = self._place(owners, text)
        return dict(zip(placing.features, self._lists, strict=True))  # type: ignore[arg-type]

    def _suspects(self, placing: Placing, cells: dict[int, Any], text: list[int]) -> list[int]:
        """Return the features read as numbers that could own a list, and hold its values.

        Training may have seen only codes there, and these values are no codes.
        """
        suspects = []
        for known in self._lists:
            values = pa.array([text for value in known for text in _spellings(value, len(known))])
            suspects += [
                feature
                for feature in self._forest.used_features.tolist()
                if feature not in placing.readings
                and self._traces.n_codes[feature] <= len(known)
                and _holds_any(cells[feature], values)
                and known in self._place([feature], text).readings.get(feature, ())
            ]
        return sorted(set(suspects))

    def _place(self, categorical: list[int], text: Sequence[int] = ()) -> Placing:
        return place_lists(self._schema, self._forest, categorical, text=text, traces=self._traces)

    def _doubt(self, placing: Placing, in_doubt: Sequence[int]) -> ValueError:
        n_lists, declared = len(self._lists), self._traces.is_categorical
        likely = [f for f in placing.readings if declared[f] or f in placing.features]
        example = f" (likely --categorical {shlex.quote(','.join(self._names[f] for f in likely))})"
        return ValueError(
            f"the model was trained with {counted(n_lists, 'pandas category column')}, and "
            "neither the model nor the data show which: they leave it open for "
            f"{listed([self._names[feature] for feature in in_doubt])}; name "
            f"{'it' if n_lists == 1 else 'them all'} with --categorical"
            f"{example if len(likely) == n_lists and placing.in_doubt else ''}"
        )


def _spellings(value: Category, n_codes: int) -> list[str]:
    """Return the usual ways to write a category, or none if it is also a code."""
    text = str(value).removesuffix(".0")
    return [] if text.isdecimal() and float(text) < n_codes else [text, f"{text}.0"]


def _holds_any(cells: Any, texts: Any) -> bool:
    if not len(texts) or pa.types.is_nested(cells.type):
        return False
    return bool(pc.is_in(pc.utf8_trim_whitespace(cells.cast(pa.string())), texts).true_count)
