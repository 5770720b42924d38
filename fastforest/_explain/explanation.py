"""Wraps SHAP values in the object that shap's plots take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._explain.explainer import Explainer, Iterations
from fastforest._inputs import Rows
from fastforest._inputs.names import match_columns
from fastforest._model import Schema


def make_explanation(
    explainer: Explainer, schema: Schema, X: Any, rows: Rows, iterations: Iterations
) -> Any:
    """A `shap.Explanation` of `rows`, which were read from `X`."""
    try:
        from shap import Explanation
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "explain needs the shap package: run `pip install shap`, or call shap_values instead",
            name="shap",
        ) from error
    expected = np.asarray(explainer.expected_value(iterations))
    data, names = _data_and_names(X, schema)
    return Explanation(
        explainer.shap_values(rows, iterations),
        base_values=np.repeat(expected[None], rows.n_rows, axis=0),
        data=data,
        feature_names=names,
    )


def _data_and_names(X: Any, schema: Schema) -> tuple[NDArray[Any], list[str] | None]:
    """The cells that plots show beside the values, with a column per feature of the model."""
    names = None if schema.feature_names is None else list(schema.feature_names)
    if hasattr(X, "tocoo"):
        data = X.toarray()
        if schema.conversion.sparse == "missing":
            stored, cells = X.tocoo(), np.full(X.shape, np.nan)
            cells[stored.row, stored.col] = data[stored.row, stored.col]
            return cells, names
        return data, names
    if not hasattr(X, "columns"):
        return np.asarray(X), names
    # pyarrow's `columns` are the columns themselves.
    labels = list(X.column_names if hasattr(type(X), "column_names") else X.columns)
    positions = match_columns(labels, schema)
    if positions is not None:
        return np.asarray(X)[:, positions], names
    if names is None or any(isinstance(label, str) for label in labels):
        names = [str(label) for label in labels]
    return np.asarray(X), names
