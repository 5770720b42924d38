"""Reads NumPy arrays, lists and whatever else NumPy can convert."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.categories import coders_of
from fastforest._inputs.rows import (
    READABLE,
    Rows,
    Table,
    check_shape,
    refuse_complex,
    rows_per_chunk,
    to_floats,
    to_readable,
)
from fastforest._model import Schema


def read_array(X: Any, schema: Schema) -> Rows:
    array = X if type(X) is np.ndarray else _to_array(X, schema)
    if array.dtype.kind == "c":
        refuse_complex(array)
    if array.ndim != 2 and array.dtype.kind in "OV" and not schema.codes_arrays:
        # What is wrong with a dict, or a list of them, is not its shape: let NumPy say so.
        to_floats(array, schema.dtype)
    check_shape(array.shape, schema)
    if schema.codes_arrays or (array.dtype == object and not schema.conversion.arrays_hold_codes):
        return _read_with_categories(array, schema)
    if schema.conversion.objects_as_float64 and array.dtype.kind in "SUT":
        # Such a source checks arrays as scikit-learn does when it asks for numbers.
        raise ValueError("X is an array of strings. Convert it to numbers first.")
    keeps_objects = (
        schema.conversion.objects_as_float64 and array.dtype == object and hasattr(X, "dtype")
    )
    rounds = schema.conversion.integers_as_float32 and not keeps_objects
    return read_matrix(array, "float32" if rounds else schema.dtype)


def read_matrix(matrix: NDArray[Any], dtype: str) -> Rows:
    """Floats are read in place; anything else is rounded to `dtype`."""
    n_rows, width = matrix.shape
    if matrix.dtype in READABLE:
        return Rows(n_rows, lambda start, stop: matrix[start:stop], n_rows, False, matrix)
    return Rows(
        n_rows, lambda start, stop: to_floats(matrix[start:stop], dtype), rows_per_chunk(width)
    )


def _to_array(X: Any, schema: Schema) -> NDArray[Any]:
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
        return np.asarray(X, object if schema.codes_arrays else schema.dtype)


def _check_subclass(X: NDArray[Any], schema: Schema) -> None:
    if isinstance(X, np.matrix) and schema.conversion.check_array:
        raise TypeError("np.matrix is not supported. Convert it to an array with np.asarray.")
    if hasattr(X, "mask") and np.ma.is_masked(X):
        raise ValueError(
            "X is a masked array, and the values under its mask would be scored. Pass "
            "X.filled(np.nan) to treat them as missing, or X.data to use them."
        )


def _read_with_categories(array: NDArray[Any], schema: Schema) -> Rows:
    coders = coders_of(schema).by_feature

    def table(start: int, stop: int) -> Table:
        return tuple(
            coders[feature].code(values, feature)
            if feature in coders
            else _to_numbers(values, schema.dtype)
            for feature, values in enumerate(array[start:stop].T)
        )

    n_converted = len(coders) if array.dtype in READABLE else schema.n_features
    return Rows(len(array), table, rows_per_chunk(n_converted))


def _to_numbers(values: NDArray[Any], dtype: str) -> NDArray[Any]:
    """A source that looks categories up by value takes pandas' NA for an unseen one."""
    try:
        return to_readable(values, dtype)
    except TypeError:
        na = getattr(sys.modules.get("pandas"), "NA", None)
        is_na = [value is na for value in values]
        if not any(is_na):
            raise
    return to_readable(np.where(is_na, np.nan, values), dtype)
