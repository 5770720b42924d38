"""Gathers the columns of pandas, Arrow, NumPy and Python containers into `Columns`."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs import private
from fastforest._inputs.coders import Coder
from fastforest._inputs.column_types import code_of
from fastforest._inputs.columns import ArrowData, Columns


def library_of(X: object) -> str:
    """Return the name of the package that defines the type of `X`."""
    return type(X).__module__.partition(".")[0]


def exports_arrow(X: object) -> bool:
    """Say whether `X` has the Arrow PyCapsule interface."""
    return hasattr(type(X), "__arrow_c_stream__") or hasattr(type(X), "__arrow_c_array__")


def import_arrow(X: Any) -> ArrowData:
    """Return all the batches of `X`, without a copy."""
    if isinstance(X, ArrowData):
        return X
    library = library_of(X)
    if library == "polars":
        # Exporting realigns the chunks of a frame, which other threads may be reading.
        X = X.clone()
    return ArrowData(X, not (library in ("polars", "pyarrow") and hasattr(type(X), "__len__")))


def replayable(X: Any) -> Any:
    """Return `X` in a form that can be read several times, which a stream cannot."""
    is_frame = library_of(X) in ("pandas", "polars", "narwhals", "pyarrow")
    if not exports_arrow(X) or hasattr(type(X), "iloc") or (is_frame and hasattr(X, "__len__")):
        return X
    return import_arrow(X)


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


def pandas_columns(arrays: list[Any], positions: list[NDArray[Any]]) -> Columns:
    """Return the columns of a frame, given what `private.blocks_of` returns."""
    columns = Columns()
    for array in arrays:
        if type(array) is np.ndarray:
            columns.add_array(array)
        elif array.ndim == 2:
            for vector in array:
                add_pandas_array(columns, vector)
        else:
            add_pandas_array(columns, array)
    columns.place(positions)
    return columns


def add_pandas_array(columns: Columns, array: Any) -> None:
    """Add the array behind a series."""
    if type(array) is np.ndarray:
        columns.add_array(array)
    elif (parts := private.codes_and_labels(array)) is not None:
        labels = Columns()
        add_pandas_array(labels, parts[1])
        columns.add_categories(parts[0], labels)
    elif (chunked := private.arrow_of(array)) is not None:
        columns.add_arrow(ArrowData(chunked, False), True)
    elif (parts := private.values_and_mask(array)) is not None:
        columns.add_array(*parts)
    else:
        columns.add_slices(array, code_of(array.dtype))
