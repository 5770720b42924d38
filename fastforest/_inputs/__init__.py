"""Turns whatever holds a user's rows into tables that the engine can read."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.arrays import read_array
from fastforest._inputs.arrow_frames import read_polars, read_pyarrow
from fastforest._inputs.names import match_columns
from fastforest._inputs.pandas_frames import read_pandas
from fastforest._inputs.rows import Rows, Table
from fastforest._inputs.sparse import read_sparse
from fastforest._model import Schema

__all__ = ["Reader", "Rows", "Table"]


class Reader:
    """Reads the data of one model. `used_features` are those that can change an answer."""

    def __init__(self, schema: Schema, used_features: NDArray[np.int32]) -> None:
        self._schema, self._used_features = schema, used_features

    def read(self, X: Any) -> Rows:
        """Check `X` as the source would. The engine itself looks for refused NaN and infinity."""
        schema = self._schema
        if _is_a(X, "pandas", "DataFrame"):
            return read_pandas(X, schema)
        if isinstance(X, np.ndarray | list):
            return read_array(X, schema)
        if _is_a(X, "scipy.sparse", "spmatrix") or _is_a(X, "scipy.sparse", "sparray"):
            return read_sparse(X, schema, self._used_features)
        if _is_a(X, "polars", "DataFrame"):
            return read_polars(X, schema)
        if _is_a(X, "pyarrow", "Table") or _is_a(X, "pyarrow", "RecordBatch"):
            return read_pyarrow(X, schema)
        if _is_a(X, "polars", "LazyFrame"):
            raise TypeError("X is a LazyFrame. Call its collect() first.")
        if _is_a(X, "xgboost", "DMatrix"):
            raise TypeError(
                "X is a DMatrix. Pass the array, frame or sparse matrix that it came from."
            )
        if hasattr(X, "columns"):
            _check_other_frame(X, schema)
        return read_array(X, schema)


def _is_a(X: object, module: str, name: str) -> bool:
    """Imports nothing: an object cannot come from a library that is not loaded."""
    return isinstance(X, getattr(sys.modules.get(module), name, ()))


def _check_other_frame(X: Any, schema: Schema) -> None:
    """Another library's frame is read as an array, which loses its names and categories."""
    has_categories = schema.ordered_categories or schema.feature_categories
    if match_columns(list(X.columns), schema) is not None or has_categories:
        raise TypeError(
            f"This model cannot read a {type(X).__module__}.{type(X).__name__}. Convert it to a "
            "pandas, polars or pyarrow frame."
        )
