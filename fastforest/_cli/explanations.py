"""The columns of `--shap` and `--reasons`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastforest._model import Task
from fastforest._predictor import Predictor, model_of


class _Target(NamedTuple):
    """The outputs that explain one prediction: one, or one for each class."""

    suffix: str
    outputs: list[int]
    classes: NDArray[Any]


class ExplanationColumns:
    """A callable that takes rows and returns an Arrow array for each column."""

    def __init__(
        self, predictor: Predictor, names: Sequence[str], *, shap: bool, n_reasons: int
    ) -> None:
        self._predictor, self._names = predictor, pa.array(names, pa.string())
        self._shap, self._n_reasons = shap, min(n_reasons, len(names))
        n_outputs = int(np.size(predictor.expected_value))
        self._targets = _targets(model_of(predictor).task, n_outputs)
        self.cells_per_row = len(names) * n_outputs
        """How many SHAP values a row has."""
        self.example = self._lay_out(np.zeros((0, len(names), n_outputs)), None)
        """The names and types of the columns, without a row."""

    def __call__(self, X: Any) -> list[tuple[str, Any]]:
        values = self._predictor.shap_values(X)
        by_class = self._n_reasons and any(len(target.outputs) > 1 for target in self._targets)
        labels = self._predictor.classify(X).reshape(len(values), -1) if by_class else None
        return self._lay_out(np.atleast_3d(values).astype(np.float64, copy=False), labels)

    def _lay_out(self, values: NDArray[Any], labels: NDArray[Any] | None) -> list[tuple[str, Any]]:
        columns = []
        for target in self._targets if self._shap else ():
            for output, label in zip(target.outputs, target.classes.tolist(), strict=False):
                prefix = f"shap{target.suffix}{f'_{label}' if len(target.outputs) > 1 else ''}"
                pairs = zip(self._names.to_pylist(), values[:, :, output].T, strict=True)
                columns += [(f"{prefix}_{name}", pa.array(column)) for name, column in pairs]
        for number, target in enumerate(self._targets if self._n_reasons else ()):
            outputs = np.full(len(values), target.outputs[0])
            if labels is not None and len(target.outputs) > 1:
                outputs += (labels[:, [number]] == target.classes).argmax(axis=1)
            columns += self._reasons(
                f"reason{target.suffix}", values[np.arange(len(values)), :, outputs]
            )
        return columns

    def _reasons(self, prefix: str, values: NDArray[Any]) -> list[tuple[str, Any]]:
        """Return the features and the values of each row's largest contributions, by magnitude."""
        order = np.argsort(-np.abs(values), axis=1, kind="stable")[:, : self._n_reasons]
        largest, columns = np.take_along_axis(values, order, axis=1), []
        for rank in range(self._n_reasons):
            columns.append((f"{prefix}_{rank + 1}", self._names.take(order[:, rank])))
            columns.append((f"{prefix}_{rank + 1}_shap", pa.array(largest[:, rank])))
        return columns


def _targets(task: Task, n_outputs: int) -> list[_Target]:
    classes = task.classes or (np.arange(n_outputs),)
    if n_outputs == 1 or task.kind != "classification" or classes[0].ndim == 2:
        runs = [([output], np.zeros(1)) for output in range(n_outputs)]
    else:
        starts = range(0, n_outputs, n_outputs // len(classes))
        # Of two classes the second is explained, as it is by a model with one output.
        runs = [
            ([start + 1] if len(own) == 2 else list(range(start, start + len(own))), own)
            for start, own in zip(starts, classes, strict=True)
        ]
    return [_Target(f"_{n}" if len(runs) > 1 else "", *run) for n, run in enumerate(runs)]
