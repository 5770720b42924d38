"""Gathers the columns of pandas, Arrow, NumPy and Python containers into `Columns`."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.coders import Coder
from fastforest._inputs.column_types import Container
from fastforest._inputs.columns import (
    ArrowData,
    Columns,
    Gatherer,
    PandasGatherer,
    PolarsGatherer,
    TableGatherer,
    add_pandas_array,
    blocks_of,
)
from fastforest._model import Schema
from fastforest._model.libraries import is_a, package_of


def exports_arrow(X: object) -> bool:
    """Say whether `X` has the Arrow PyCapsule interface."""
    return hasattr(type(X), "__arrow_c_stream__") or hasattr(type(X), "__arrow_c_array__")


def has_sparse_columns(X: Any) -> bool:
    """Say whether `X` is a pandas frame with a sparse column."""
    if not is_a(X, "pandas", "DataFrame"):
        return False
    return any(is_a(array, "pandas.arrays", "SparseArray") for array, _ in blocks_of(X))


def is_in_memory(X: Any) -> bool:
    """Say whether `X`, which exports Arrow data, holds them already and so is no stream."""
    is_known = package_of(type(X)) in ("pandas", "polars", "pyarrow", "narwhals")
    return is_known and hasattr(type(X), "__len__")


def gatherer_for(X: Any, schema: Schema) -> tuple[Gatherer, Container] | None:
    """Return how to gather objects of the type of `X`, or None if they are no frames."""
    if is_a(X, "pandas", "DataFrame"):
        return PandasGatherer(schema.feature_names is not None), "pandas"
    if is_a(X, "polars", "DataFrame"):
        # Garbled categories are recognised by all the labels of a column, which cells lack.
        return Gatherer() if schema.lost_categories else PolarsGatherer(), "polars"
    if is_a(X, "pyarrow", "Table"):
        return TableGatherer(), "arrow"
    if isinstance(X, ArrowData) or (package_of(type(X)) != "pandas" and exports_arrow(X)):
        return Gatherer(not is_in_memory(X)), "arrow"
    return None


def import_arrow(X: Any) -> ArrowData:
    """Return all the batches of `X`, without a copy."""
    return X if isinstance(X, ArrowData) else ArrowData(X, not is_in_memory(X))


def replayable(X: Any) -> Any:
    """Return `X` in a form that can be read several times, which a stream cannot."""
    is_stream = exports_arrow(X) and not is_in_memory(X) and not hasattr(type(X), "iloc")
    return import_arrow(X) if is_stream else X


def as_float_matrix(frame: Any) -> NDArray[Any] | None:
    """Return a pandas frame as a matrix, if one block holds all its columns as floats, in order."""
    blocks = blocks_of(frame)
    if len(blocks) != 1:
        return None
    block, positions = blocks[0]
    if type(block) is not np.ndarray or block.ndim != 2 or block.dtype.kind != "f":
        return None
    order = np.arange(len(block))
    return block.T if np.array_equal(order[positions], order) else None


def code_column(coder: Coder, column: Any, name: object = None) -> NDArray[np.float64]:
    """Return what `coder` reads each cell of one column as. Errors give its `name`."""
    columns = Columns()
    columns.get_names = lambda: [name]
    add_column(columns, column)
    return columns.read((0,), (coder,), 0, columns.n_rows)[:, 0]


def add_column(columns: Columns, column: Any) -> None:
    """Add a list, an array or a series of any library."""
    pandas = sys.modules.get("pandas")
    if isinstance(column, np.ndarray):
        if column.ndim != 1:
            raise ValueError(f"expected one value to a row, not the shape {column.shape}")
        is_masked = type(column) is not np.ndarray and hasattr(column, "mask")
        columns.add_array(np.asarray(column), np.ma.getmaskarray(column) if is_masked else None)
    elif pandas and isinstance(column, pandas.Series | pandas.Index):
        is_plain = isinstance(column.dtype, np.dtype)
        add_pandas_array(columns, column.to_numpy() if is_plain else column.array)
    elif pandas and isinstance(column, pandas.api.extensions.ExtensionArray):
        add_pandas_array(columns, column)
    elif exports_arrow(column):
        columns.add_arrow(import_arrow(column))
    elif isinstance(column, Sequence) and not isinstance(column, str | bytes):
        cells = tuple(column)
        columns.add_array(np.fromiter(cells, object, len(cells)))
    elif hasattr(column, "__array__") and not isinstance(column, np.generic):
        add_column(columns, np.asarray(column))
    else:
        raise TypeError(f"expected a column like the others, not {type(column).__name__}")
