"""Reads NumPy arrays, lists and whatever else NumPy can convert."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.rows import (
    READABLE,
    Rows,
    check_shape,
    refuse_complex,
    rows_per_chunk,
    to_floats,
)
from fastforest._model import Schema


def check_array(X: Any, schema: Schema, keeps_objects: bool) -> NDArray[Any]:
    """Return `X` as a matrix of the right width. With `keeps_objects`, a list may hold text."""
    array = X if type(X) is np.ndarray else _to_array(X, schema, keeps_objects)
    if array.dtype.kind == "c":
        refuse_complex(array)
    if array.ndim != 2 and array.dtype.kind in "OV" and not keeps_objects:
        # What is wrong with an iterator or a set is not its shape: let NumPy say so.
        to_floats(array, schema.dtype)
    check_shape(array.shape, schema)
    return array


def read_numbers(array: NDArray[Any], X: Any, schema: Schema) -> Rows:
    """Read the `array` of numbers that `check_array` made of `X`."""
    if schema.conversion.objects_as_float64 and array.dtype.kind in "SUT":
        # Such a source checks arrays as scikit-learn does when it asks for numbers.
        raise ValueError("X is an array of strings. Convert it to numbers first.")
    keeps_objects = (
        schema.conversion.objects_as_float64 and array.dtype == object and hasattr(X, "dtype")
    )
    rounds = schema.conversion.integers_as_float32 and not keeps_objects
    return read_matrix(array, "float32" if rounds else schema.dtype)


def read_matrix(matrix: NDArray[Any], dtype: str) -> Rows:
    """Read floats in place, and round anything else to `dtype`."""
    n_rows, width = matrix.shape
    if matrix.dtype in READABLE:
        return Rows(n_rows, lambda start, stop: matrix[start:stop], n_rows, False, matrix)
    return Rows(
        n_rows, lambda start, stop: to_floats(matrix[start:stop], dtype), rows_per_chunk(width)
    )


def _to_array(X: Any, schema: Schema, keeps_objects: bool) -> NDArray[Any]:
    if isinstance(X, np.ndarray):
        _check_subclass(X, schema)
    array = np.asarray(X)
    if not isinstance(X, list | tuple) or schema.conversion.integers_as_float32:
        return array
    # The dtype that NumPy guesses for a list makes text of numbers that stand next to text, and
    # rounds huge integers otherwise than converting each item does.
    if array.dtype.kind in "fcmMO":
        return array
    with np.errstate(over="ignore"):
        return np.asarray(X, object if keeps_objects else schema.dtype)


def _check_subclass(X: NDArray[Any], schema: Schema) -> None:
    if isinstance(X, np.matrix) and schema.conversion.check_array:
        raise TypeError("np.matrix is not supported. Convert it to an array with np.asarray.")
    if hasattr(X, "mask") and np.ma.is_masked(X):
        raise ValueError(
            "X is a masked array, and the values under its mask would be scored. Pass "
            "X.filled(np.nan) to treat them as missing, or X.data to use them."
        )
