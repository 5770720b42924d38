"""Settles which columns a LightGBM model's lists of categories belong to, or stops at a doubt."""

import shlex
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fastforest._cli.data.categories import CategoryReader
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
        if in_doubt := placing.in_doubt or self._suspects(placing, cells, text, numbers):
            raise self._doubt(placing, in_doubt)
        # What is still open concerns features that no split reads, so any choice will do.
        owners: list[int] = []
        while None in placing.features:
            taken = (*owners, *placing.features)
            owners.append(next(feature for feature in placing.readings if feature not in taken))
            placing = self._place(owners, text)
        return dict(zip(placing.features, self._lists, strict=True))  # type: ignore[arg-type]

    def _suspects(
        self, placing: Placing, cells: dict[int, Any], text: list[int], numbers: NumberReader
    ) -> list[int]:
        """Return the features that could own a list, and fit it better than its likely owner."""
        suspects = set()
        for known, owner in zip(self._lists, placing.features, strict=True):
            if owner is None or owner in text or known == tuple(range(len(known))):
                continue
            reader = CategoryReader(known, numbers)
            n_strangers = _n_strangers(reader, cells[owner])
            suspects |= {
                feature
                for feature in (self._forest.used_features.tolist() if n_strangers else ())
                if feature not in placing.features
                and self._traces.n_codes[feature] <= len(known)
                and _n_strangers(reader, cells[feature]) < n_strangers
                and known in self._place([feature], text).readings.get(feature, ())
            }
        return sorted(suspects)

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


def _n_strangers(reader: CategoryReader, cells: Any) -> int:
    found = reader.read(cells)
    return len(found.rows_with(found.is_unseen | found.is_bad))


def _holds_any(cells: Any, texts: Any) -> bool:
    if not len(texts) or not pa.types.is_string(cells.type):
        return False
    return bool(pc.is_in(pc.utf8_trim_whitespace(cells), texts).true_count)
