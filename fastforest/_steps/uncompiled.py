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
        self._names = getattr(steps[0].transformer, "feature_names_in_", None)

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """The columns that the first step recorded, of which it does not say what they hold."""
        count = getattr(self._steps[0].transformer, "n_features_in_", 0)
        names = range(count) if self._names is None else self._names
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
        return self._reader.read(X)

    def _as_frame(self, X: Any) -> Any:
        """Return records as a pandas frame, for a step that was fitted on named columns."""
        if isinstance(X, Mapping):
            is_columns = all(map(Keys.is_column, X.values()))
            X = X if is_columns else [X]
        elif not (isinstance(X, list | tuple) and X and isinstance(X[0], Mapping)):
            return X
        if self._names is None:
            return X
        import pandas

        frame = pandas.DataFrame(X)
        frame = frame[[name for name in self._names if name in frame]]
        return frame.where(frame.notna(), float("nan")).infer_objects()
