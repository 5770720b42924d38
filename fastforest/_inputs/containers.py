"""Gathers the columns of pandas, Arrow, NumPy and Python containers into `Columns`."""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs import private
from fastforest._inputs.coders import Coder
from fastforest._inputs.column_types import code_of
from fastforest._inputs.columns import ArrowData, Columns

_SHORT = 16


def library_of(X: object) -> str:
    """Return the name of the package that defines the type of `X`."""
    return type(X).__module__.partition(".")[0]


def exports_arrow(X: object) -> bool:
    """Say whether `X` has the Arrow PyCapsule interface."""
    return hasattr(type(X), "__arrow_c_stream__") or hasattr(type(X), "__arrow_c_array__")


def is_a(X: object, module: str, name: str) -> bool:
    """Test a type without importing, since an object cannot come from a library not loaded."""
    return isinstance(X, getattr(sys.modules.get(module), name, ()))


def has_sparse_columns(X: Any) -> bool:
    """Say whether `X` is a pandas frame with a sparse column."""
    if not is_a(X, "pandas", "DataFrame"):
        return False
    return sys.modules["pandas"].arrays.SparseArray in map(type, private.blocks_of(X)[0])


def is_in_memory(X: Any) -> bool:
    """Say whether `X`, which exports Arrow data, holds them already and so is no stream."""
    return _holds_its_data(X.__class__)


@functools.lru_cache(maxsize=32)
def _holds_its_data(kind: type) -> bool:
    library = kind.__module__.partition(".")[0]
    return library in ("pandas", "polars", "pyarrow", "narwhals") and hasattr(kind, "__len__")


def import_arrow(X: Any) -> ArrowData:
    """Return all the batches of `X`, without a copy."""
    return X if isinstance(X, ArrowData) else ArrowData(X, not is_in_memory(X))


def replayable(X: Any) -> Any:
    """Return `X` in a form that can be read several times, which a stream cannot."""
    is_stream = exports_arrow(X) and not is_in_memory(X) and not hasattr(type(X), "iloc")
    return import_arrow(X) if is_stream else X


def as_float_matrix(block: Any, positions: NDArray[Any]) -> NDArray[Any] | None:
    """Return the only block of a pandas frame as a matrix, if it holds floats in their order."""
    if type(block) is not np.ndarray or block.ndim != 2 or block.dtype.kind != "f":
        return None
    in_order = positions.tobytes() == np.arange(len(block), dtype=positions.dtype).tobytes()
    return block.T if in_order else None


def short_polars_matrix(X: Any) -> NDArray[Any] | None:
    """Return a polars frame of a few rows as a matrix, if it holds only numbers."""
    if not 0 < X.height <= _SHORT:
        return None
    boolean = sys.modules["polars"].Boolean
    dtypes: set[Any] = set(map(type, X.dtypes))
    are_numbers = all(own.is_float() or own.is_integer() or own is boolean for own in dtypes)
    return X.to_numpy() if are_numbers else None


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
    elif (chunked := private.arrow_of(array)) is not None:
        columns.add_arrow(ArrowData(chunked, False), True)
    elif (parts := private.codes_and_labels(array)) is not None:
        labels = Columns()
        add_pandas_array(labels, parts[1])
        columns.add_categories(parts[0], labels)
    elif (parts := private.values_and_mask(array)) is not None:
        columns.add_array(*parts)
    else:
        columns.add_slices(array, code_of(array.dtype))
