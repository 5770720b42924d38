"""`UncompiledReader`: runs the steps that are left to their own library, and reads the result."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from fastforest._inputs import Feature, Reader, Rows
from fastforest._inputs.keys import Keys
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
        first = X[0] if isinstance(X, list | tuple) and X else X
        if self.column_names is None or not isinstance(first, Mapping):
            return X
        if X is first and not all(map(Keys.is_column, X.values())):
            X = [X]
        import pandas

        frame = pandas.DataFrame(X)
        frame = frame[[name for name in self.column_names if name in frame]]
        return frame.where(frame.notna(), float("nan")).infer_objects()
