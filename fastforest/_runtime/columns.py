"""Lays a model's answers out as named columns, for the command line and the server."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model.head import Output
from fastforest._runtime.model import Model
from fastforest._runtime.scorer import Scorer

Columns = dict[str, NDArray[Any]]


class AnswerColumns:
    """A callable that takes any data and returns an array for each column of the answer.

    `predictions` asks for the numbers or labels, and `probabilities` for a column per class.
    """

    def __init__(
        self, model: Model, *, predictions: bool = True, probabilities: bool = False
    ) -> None:
        kind = model.task.kind
        wanted: list[tuple[Output, Callable[[Any], Columns]]] = []
        if predictions:
            output: Output = "prediction" if kind == "regression" else "labels"
            wanted.append((output, lambda answer: numbered_columns("prediction", answer)))
            if kind == "outlier":
                wanted.append(("prediction", lambda answer: {"score": answer}))
        if probabilities:
            if obstacle := obstacle_to_probabilities(model):
                raise ValueError(f"this {obstacle}")
            wanted.append(_probability_columns(model))
        self._parts = [(model.scorer(output), lay_out) for output, lay_out in wanted]
        self.example: Columns = {
            name: column
            for scorer, lay_out in self._parts
            for name, column in lay_out(_example(scorer, model)).items()
        }
        """One row with the names and dtypes of the columns."""

    def __call__(self, X: Any) -> Columns:
        columns: Columns = {}
        for scorer, lay_out in self._parts:
            columns |= lay_out(scorer(X))
        return columns


def numbered_columns(name: str, values: NDArray[Any]) -> Columns:
    """Return one column called `name`, or several called `name_0`, `name_1` and so on."""
    if values.ndim == 1:
        return {name: values}
    if values.shape[1] == 1:
        return {name: values[:, 0]}
    return {f"{name}_{number}": column for number, column in enumerate(values.T)}


def obstacle_to_probabilities(model: Model) -> str | None:
    """Return why the model gives no probabilities, as "needs ...", or None if it gives them."""
    task = model.task
    if task.kind != "classification":
        kind = "an outlier detector" if task.kind == "outlier" else "a regressor"
        return f"needs a classifier, but this model is {kind}"
    if model.members and "prediction" not in model.plan.head:
        return "needs probabilities, but this model gives only labels"
    is_per_class = model.scorer("prediction").example.ndim == 2 and not _is_multilabel(model)
    if not is_per_class and _link(model) in ("identity", "step"):
        return "needs probabilities, which this model's objective does not give"
    return None


def _probability_columns(model: Model) -> tuple[Output, Callable[[Any], Columns]]:
    """Return the output that holds the probabilities, and what names its columns."""
    classes, from_margins = model.task.classes, _link(model) == "argmax"
    output: Output = "raw" if from_margins else "prediction"
    if _is_multilabel(model):
        return output, lambda scores: numbered_columns("proba", scores)
    if len(classes) > 1:
        names = [[f"proba_{t}_{label}" for label in own.tolist()] for t, own in enumerate(classes)]

        def lay_out_targets(scores: Any) -> Columns:
            # A scorer's example is not yet split.
            parts = scores if isinstance(scores, list) else np.hsplit(scores, len(classes))
            return {
                name: column
                for own, part in zip(names, parts, strict=True)
                for name, column in zip(own, part.T, strict=False)
            }

        return output, lay_out_targets
    example = model.scorer(output).example
    labels = classes[0].tolist() if classes else range(2 if example.ndim == 1 else example.size)
    class_names = [f"proba_{label}" for label in labels]

    def lay_out(scores: NDArray[Any]) -> Columns:
        if from_margins:
            # The model answers with a class. This is XGBClassifier's way to its probabilities.
            weights = np.exp(scores - scores.max(axis=1, keepdims=True))
            scores = weights / weights.sum(axis=1, keepdims=True)
        columns = (1 - scores, scores) if scores.ndim == 1 else scores.T
        return dict(zip(class_names, columns, strict=False))

    return output, lay_out


def _example(scorer: Scorer, model: Model) -> NDArray[Any]:
    """Return the scorer's example, with a real label where the dtype does not tell their type."""
    if scorer.example.dtype != object:
        return scorer.example
    return np.full_like(scorer.example, model.task.classes[0].flat[0])


def _is_multilabel(model: Model) -> bool:
    return bool(model.task.classes) and model.task.classes[0].ndim == 2


def _link(model: Model) -> str:
    return "" if model.members else model.plan.forests[0].scoring.link
