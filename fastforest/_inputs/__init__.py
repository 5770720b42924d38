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
from fastforest._model import InputRules

__all__ = ["Rows", "Table", "read_rows"]


def read_rows(X: Any, rules: InputRules, used_features: NDArray[np.int32]) -> Rows:
    """Check `X` as the source would. The engine itself looks for refused NaN and infinity."""
    if _is_a(X, "pandas", "DataFrame"):
        return read_pandas(X, rules)
    if isinstance(X, np.ndarray | list):
        return read_array(X, rules)
    if _is_a(X, "scipy.sparse", "spmatrix") or _is_a(X, "scipy.sparse", "sparray"):
        return read_sparse(X, rules, used_features)
    if _is_a(X, "polars", "DataFrame"):
        return read_polars(X, rules)
    if _is_a(X, "pyarrow", "Table") or _is_a(X, "pyarrow", "RecordBatch"):
        return read_pyarrow(X, rules)
    if _is_a(X, "polars", "LazyFrame"):
        raise TypeError("X is a LazyFrame. Call its collect() first.")
    if _is_a(X, "xgboost", "DMatrix"):
        raise TypeError("X is a DMatrix. Pass the array, frame or sparse matrix that it came from.")
    if hasattr(X, "columns"):
        _check_other_frame(X, rules)
    return read_array(X, rules)


def _is_a(X: object, module: str, name: str) -> bool:
    """Imports nothing: an object cannot come from a library that is not loaded."""
    return isinstance(X, getattr(sys.modules.get(module), name, ()))


def _check_other_frame(X: Any, rules: InputRules) -> None:
    """Another library's frame is read as an array, which loses its names and categories."""
    has_categories = rules.ordered_categories or rules.feature_categories
    if match_columns(list(X.columns), rules) is not None or has_categories:
        raise TypeError(
            f"This model cannot read a {type(X).__module__}.{type(X).__name__}. Convert it to a "
            "pandas, polars or pyarrow frame."
        )
