"""Which float a frame's integers become first, which matters beyond 2**53."""

from collections.abc import Sequence

import numpy as np

from fastforest._inputs.column_types import ColumnType, Container
from fastforest._model import Schema


def first_rounding(schema: Schema, container: Container, types: Sequence[ColumnType]) -> list[str]:
    """Return the dtype that the source rounds each column's integers to."""
    if schema.dtype == "float64" or not schema.conversion.check_array or container == "array":
        return [schema.dtype] * len(types)
    if container == "arrow":
        return ["float64" if own.has_nulls else "float32" for own in types]
    rule = _polars_rounding if container == "polars" else _pandas_rounding
    dtype = rule(set(types))
    return ["float64" if own.dtype == "object" else dtype for own in types]


def _polars_rounding(types: set[ColumnType]) -> str:
    """scikit-learn gets one array from polars, which holds integers only if every column fits."""
    dtypes = {own.dtype for own in types}
    is_whole = all(
        own.is_number and not own.has_nulls and not own.dtype.startswith("float") for own in types
    )
    overflows = "uint64" in dtypes and any(dtype.startswith("int") for dtype in dtypes)
    return "float32" if is_whole and not overflows else "float64"


def _pandas_rounding(types: set[ColumnType]) -> str:
    """scikit-learn casts each column if one is boolean or nullable, or else finds a common type."""
    if any(own.dtype == "bool" or (own.nullable and own.is_number) for own in types):
        return "float32"
    common = [own.dtype if own._replace(is_category=False).is_number else "O" for own in types]
    return "float64" if np.result_type(*common) in (np.float64, object) else "float32"
