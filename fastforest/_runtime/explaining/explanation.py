"""Wraps SHAP values in the object that shap's plots take."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs import replayable
from fastforest._model import Task
from fastforest._runtime.input_features import names_of
from fastforest._runtime.model import Model


def make_explanation(model: Model, X: Any, background: Any) -> Any:
    """Return what `Predictor.explain` does."""
    try:
        from shap import Explanation
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "explain needs the shap package: run `pip install shap`, or call shap_values instead",
            name="shap",
        ) from error
    explainer, X, background = model.explainer(), replayable(X), replayable(background)
    values = explainer.shap_values(X, background)
    expected = np.asarray(explainer.expected_value(background))
    return Explanation(
        values,
        base_values=np.repeat(expected[None], len(values), axis=0),
        data=_cells(model, X),
        feature_names=_feature_names(model, X),
        output_names=_output_names(model.task, explainer.n_outputs),
    )


def _output_names(task: Task, n_outputs: int) -> list[str] | None:
    """Return the class of each output, with its target's number first if there are several."""
    if n_outputs == 1 or not task.classes or task.classes[0].ndim > 1:
        return None
    run, names = n_outputs // len(task.classes), []
    for target, classes in enumerate(task.classes):
        labels = [*classes.tolist(), *(f"unused {place}" for place in range(len(classes), run))]
        prefix = f"target {target}: " if len(task.classes) > 1 else ""
        names += [f"{prefix}{label}" for label in labels[:run]]
    return names


def _cells(model: Model, X: Any) -> NDArray[Any]:
    """Return what plots show beside the values, with a column for each feature of the model."""
    if hasattr(X, "tocoo"):
        dense: NDArray[Any] = X.toarray()
        if model.schema.conversion.sparse != "missing":
            return dense
        stored, cells = X.tocoo(), np.full(X.shape, np.nan)
        cells[stored.row, stored.col] = dense[stored.row, stored.col]
        return cells
    get_cells = model.reader.read(X).cells
    if get_cells is None:
        return np.asarray(X)
    cells = get_cells()
    are_numbers = all(issubclass(kind, Real | None) for kind in set(map(type, cells.flat)))
    return cells.astype(np.float64) if are_numbers else cells


def _feature_names(model: Model, X: Any) -> list[str] | None:
    """Return the model's names, or a frame's where the model has none or has lost their spaces."""
    names = list(names_of(model) or ()) or None
    # pyarrow's `columns` are the columns themselves.
    labels = X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", ())
    given = [str(label) for label in labels]
    if names is None:
        return given if len(given) == model.schema.n_features else None
    return given if [name.replace(" ", "_") for name in given] == names else names
