"""`Request`: what each task asks of the model, and the form of the answer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastforest._predictor import Predictor, model_of
from fastforest._runtime import numbered_columns
from fastforest._runtime.labels import labels_of, split_targets


@dataclass(frozen=True, eq=False)
class Request:
    """A method of `Predictor` and its keywords."""

    method: str
    options: dict[str, Any]
    example: NDArray[Any]
    """One row with the answer's shape and dtype, which a lazy collection must know beforehand."""

    @classmethod
    def prepare(
        cls, predictor: Predictor, method: str, raw_score: bool, start: int, count: int | None
    ) -> Self:
        """Return the request, or raise at once what would otherwise fail in every task."""
        model = model_of(predictor)
        task, iterations = model.task, model.iterations(start, count)
        options: dict[str, Any] = {"start_iteration": start, "num_iteration": count}
        if method not in ("predict", "classify"):
            raise ValueError(f"method must be 'predict' or 'classify', not {method!r}")
        if method == "predict":
            example = model.scorer("raw" if raw_score else "prediction", iterations).example
            if len(task.classes) > 1:
                example = np.hstack(split_targets(example, task))
            return cls(method, options | {"raw_score": raw_score}, example)
        if task.kind == "regression":
            raise TypeError("method='classify' needs a classifier or an outlier detector")
        if raw_score:
            raise ValueError("raw_score applies to method='predict' only")
        return cls(method, options, labels_of(model.scorer("raw", iterations).example, task))

    def answer(self, predictor: Predictor, X: Any, n_rows: int) -> NDArray[Any]:
        """Return the answer for one partition, as one array."""
        # A filter can leave a partition empty, which scikit-learn's models would refuse.
        if not n_rows:
            return self.example[:0]
        answer = getattr(predictor, self.method)(X, **self.options)
        return np.hstack(answer) if isinstance(answer, list) else answer

    def column_names(self, name: str) -> list[str]:
        """Return a name for each column of the answer."""
        return list(numbered_columns(name, self.example))


def as_frame(answer: NDArray[Any], names: list[str], index: Any = None) -> Any:
    import pandas as pd

    return pd.DataFrame(answer.reshape(len(answer), len(names)), index, names)
