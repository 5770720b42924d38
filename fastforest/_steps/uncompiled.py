"""`UncompiledReader`: runs the steps that are left to their own library, and reads the result."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fastforest._inputs import Feature, Reader, Rows
from fastforest._inputs.keys import Keys
from fastforest._model import Conversion, Schema, ValueRules
from fastforest._model.plan import Uncompiled


class UncompiledReader(Reader):
    """Stands in front of `reader`, whose schema is that of the steps' output."""

    def __init__(self, steps: Sequence[Uncompiled], reader: Reader) -> None:
        super().__init__(reader.schema, reader.used_features)
        self._steps, self._reader, self.takes_matrices = steps, reader, False
        first = steps[0].transformer
        names = getattr(first, "feature_names_in_", None)
        self.column_names = None if names is None else tuple(names)
        # A vectorizer takes one column of texts.
        self.n_columns = getattr(first, "n_features_in_", 1)
        self.needed = range(self.n_columns)
        values = ValueRules(n_features=self.n_columns, dtype="float64")
        self._columns = Schema(
            values=values, conversion=Conversion(), feature_names=self.column_names
        )
        self._keys = Keys(self._columns, self.needed)
        self._texts = {name for step in steps for name in _text_columns(step.transformer)}

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """The columns that the first step recorded, of which it does not say what they hold."""
        names: Sequence[str | int] = self.column_names or range(self.n_columns)
        return tuple(Feature(name, "category", None, "object") for name in names)

    @cached_property
    def try_records(self) -> Callable[[object], None]:
        """Leaves everything to `read`."""
        return lambda X: None

    def read(self, X: Any, *, by_value: bool = False) -> Rows:
        if isinstance(X, Rows):
            return X
        X = self._as_frame(X)
        for step in self._steps:
            X = step.transformer.transform(X)
        return self._reader.read(X)._replace(transformed=X)

    def _as_frame(self, X: Any) -> Any:
        """Return records as a pandas frame, for a step that was fitted on named columns."""
        if self.column_names is None:
            return X
        if Keys.is_record(X):
            X = [X]
            given = self._keys.as_dict(X[0], 0)
            named = {name: given[name] for name in self.column_names if name in given}
            if named and all(map(Keys.is_column, named.values())):
                # Without their indexes, by which pandas would align them.
                return self._frame_of(
                    {name: getattr(own, "array", own) for name, own in named.items()}
                )
        if not (isinstance(X, list | tuple | np.ndarray) and len(X) and Keys.is_record(X[0])):
            return X
        records = [self._keys.as_dict(record, row) for row, record in enumerate(X)]
        # Only the step knows whether it needs a key that no record has.
        present = set().union(*records)
        features = [f for f, name in enumerate(self.column_names) if name in present]
        keys = Keys(self._columns, features or self.needed)
        return self._frame_of(
            {
                self.column_names[f]: [
                    own[keys.find(own, f, row)] for row, own in enumerate(records)
                ]
                for f in features or self.needed
            }
        )

    def _frame_of(self, columns: dict[str, Any]) -> Any:
        import pandas

        frame = pandas.DataFrame(columns)
        frame = frame.where(frame.notna(), float("nan")).infer_objects()
        # A column of only missing values has become floats, which an encoder of text refuses.
        floats = [name for name in self._texts if name in frame and frame[name].dtype.kind == "f"]
        return frame.astype(dict.fromkeys(floats, object)) if floats else frame


def _text_columns(step: Any) -> set[str]:
    """Return the names of the columns that `step`, or a step inside it, encodes as objects."""
    encoded = zip(
        getattr(step, "feature_names_in_", ()), getattr(step, "categories_", ()), strict=False
    )
    texts = {name for name, known in encoded if getattr(known, "dtype", None) == np.dtype(object)}
    if type(step).__module__.startswith("sklearn."):
        for attribute in ("steps", "transformers_", "transformer_list"):
            texts = texts.union(*(_text_columns(part[1]) for part in getattr(step, attribute, ())))
    return texts
