"""Lays a model's answers out as named columns."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastforest._cli.features import model_input
from fastforest._predictor import Predictor, model_of


def answers(predictor: Predictor, matrix: NDArray[np.float64], proba: bool) -> dict[str, Any]:
    """An Arrow array for each column of the output."""
    model = model_of(predictor)
    X, kind = model_input(matrix, model.schema), model.task.kind
    if proba:
        columns = _probabilities(predictor, X)
    elif kind == "regression":
        columns = _numbered("prediction", predictor.predict(X))
    else:
        columns = _numbered("prediction", predictor.classify(X))
        if kind == "outlier":
            columns["score"] = predictor.predict(X)
    return {name: pa.array(values) for name, values in columns.items()}


def _probabilities(predictor: Predictor, X: Any) -> dict[str, NDArray[Any]]:
    task, link = model_of(predictor).task, model_of(predictor).forest.scoring.link
    if task.kind != "classification":
        kind = "an outlier detector" if task.kind == "outlier" else "a regressor"
        raise ValueError(f"--proba needs a classifier, but this model is {kind}")
    if link == "argmax":
        # The model answers with a class. This is XGBClassifier's way to its probabilities.
        margins = predictor.predict(X, raw_score=True)
        weights = np.exp(margins - margins.max(axis=1, keepdims=True))
        scores = weights / weights.sum(axis=1, keepdims=True)
    else:
        scores = predictor.predict(X)
    if isinstance(scores, list):
        return {
            f"proba_{target}_{label}": column
            for target, (classes, part) in enumerate(zip(task.classes, scores, strict=True))
            for label, column in zip(classes.tolist(), part.T, strict=True)
        }
    is_multilabel = bool(task.classes) and task.classes[0].ndim == 2
    if (scores.ndim == 1 or is_multilabel) and link in ("identity", "step"):
        raise ValueError("--proba needs probabilities, which this model's objective does not give")
    if is_multilabel:
        return _numbered("proba", scores)
    if scores.ndim == 1:
        scores = np.column_stack([1 - scores, scores])
    labels = task.classes[0].tolist() if task.classes else range(scores.shape[1])
    return {f"proba_{label}": column for label, column in zip(labels, scores.T, strict=False)}


def _numbered(name: str, values: NDArray[Any]) -> dict[str, NDArray[Any]]:
    columns = values.reshape(len(values), -1).T
    if len(columns) == 1:
        return {name: columns[0]}
    return {f"{name}_{number}": column for number, column in enumerate(columns)}
