"""Reads pandas frames."""

import functools
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.arrays import read_matrix
from fastforest._inputs.categories import Labelled
from fastforest._inputs.frames import Column, Kind, as_labelled, check_category_count, read_columns
from fastforest._inputs.names import match_columns
from fastforest._inputs.pandas_blocks import Blocks, blocks_of, labels_of, stack, stack_nullable
from fastforest._inputs.rows import READABLE, Rows, Table, check_shape, rows_per_chunk
from fastforest._model import Schema

# Up to this many rows to a chunk, copying whole blocks beats handling each column.
_FEW_ROWS = 1024


def read_pandas(X: Any, schema: Schema) -> Rows:
    positions = None if schema.feature_names is None else match_columns(labels_of(X), schema)
    n_rows, width = X.shape
    check_shape((n_rows, width if positions is None else len(positions)), schema)
    blocks = blocks_of(X)
    has_categories = (
        schema.feature_categories or schema.ordered_categories or schema.hashed_features
    )
    if positions is None and not has_categories:
        rows = _read_numeric_blocks(blocks, n_rows, schema)
        if rows is not None:
            return rows

    labels, arrays, picked = labels_of(X), blocks.columns(), positions or range(width)
    dtype: str = schema.dtype
    if _may_round_twice(schema):
        dtype = _first_rounding({arrays[position].dtype for position in picked})
    columns = [_column(labels[position], arrays[position], dtype, schema) for position in picked]
    check_category_count([column.label for column in columns if column.kind == "category"], schema)
    return read_columns(columns, n_rows, schema, dtype, lambda a, b: X.iloc[a:b, picked])


def _read_numeric_blocks(blocks: Blocks, n_rows: int, schema: Schema) -> Rows | None:
    """None unless every column holds real numbers, and whole blocks are the faster way."""
    arrays, chunk_rows = blocks.arrays, rows_per_chunk(schema.n_features)
    if set(map(type, arrays)) != {np.ndarray}:
        is_short = n_rows <= min(chunk_rows, _FEW_ROWS)
        matrix = stack_nullable(blocks, schema.dtype) if is_short else None
        return None if matrix is None else read_matrix(matrix, schema.dtype)
    dtypes = frozenset([array.dtype for array in arrays])
    dtype = _stacking_dtype(dtypes, schema.dtype, _may_round_twice(schema))
    if dtype is None:
        return None
    if len(arrays) == 1 and blocks.rows == list(range(schema.n_features)):
        return read_matrix(arrays[0].T, schema.dtype)
    if min(n_rows, chunk_rows) > _FEW_ROWS:
        return None

    def table(start: int, stop: int) -> Table:
        if stop - start == n_rows:
            return stack(blocks, dtype)
        return stack(blocks._replace(arrays=[array[:, start:stop] for array in arrays]), dtype)

    return Rows(n_rows, table, chunk_rows)


@functools.lru_cache(maxsize=64)
def _stacking_dtype(dtypes: frozenset[Any], dtype: str, may_round_twice: bool) -> str | None:
    """None if one of these NumPy dtypes is not of real numbers."""
    if any(own.kind not in "fiub" for own in dtypes):
        return None
    return _first_rounding(dtypes) if may_round_twice else dtype


def _may_round_twice(schema: Schema) -> bool:
    return schema.dtype == "float32" and schema.conversion.check_array


def _first_rounding(dtypes: Iterable[Any]) -> str:
    """What scikit-learn rounds integers to on their way to float32, which matters beyond 2**53.

    It casts column by column if one is boolean or nullable. Otherwise the columns first take on
    a common type.
    """
    pandas, common = sys.modules["pandas"], []
    for dtype in dtypes:
        if isinstance(dtype, pandas.CategoricalDtype):
            dtype = dtype.categories.dtype
        elif isinstance(dtype, pandas.SparseDtype):
            dtype = dtype.subtype
        elif dtype.kind in "fiu" and not isinstance(dtype, np.dtype):
            return "float32"
        if dtype.kind == "b":
            return "float32"
        common.append(dtype if isinstance(dtype, np.dtype) and dtype.kind in "fiu" else object)
    return "float64" if np.result_type(*common) in (np.float64, object) else "float32"


def _column(label: object, array: Any, dtype: str, schema: Schema) -> Column:
    own = array.dtype
    kind: Kind = "number" if own.kind in "fiub" else "time" if own.kind in "mM" else "other"
    if type(array) is np.ndarray:
        return Column(label, own, kind, lambda start, stop: array[start:stop], own in READABLE)
    if own.name == "category":
        return _category_column(label, array, schema)
    if str(own).startswith("dictionary<"):
        kind = "category"
    target = dtype if kind == "number" and own.kind != "f" else "float64"

    def read(start: int, stop: int) -> NDArray[Any] | Labelled:
        part = array if stop - start == len(array) else array[start:stop]
        if kind == "number" and not (schema.hashed_features and own.kind in "iub"):
            return np.asarray(part.to_numpy(target, na_value=np.nan))
        indices, labels = part.factorize()
        return _with_missing(indices, labels)

    return Column(label, own, kind, read)


def _category_column(label: object, array: Any, schema: Schema) -> Column:
    codes = array.codes
    has_no_categories = schema.ordered_categories is None and not schema.feature_categories
    if has_no_categories and not schema.lost_categories and schema.conversion.takes_frame_codes:
        # A booster that was trained on codes takes the frame's own.
        return Column(
            label, array.dtype, "number", lambda a, b: np.where(codes[a:b] < 0, np.nan, codes[a:b])
        )
    return Column(
        label, array.dtype, "category", lambda a, b: _with_missing(codes[a:b], array.categories)
    )


def _with_missing(indices: NDArray[Any], labels: Any) -> Labelled:
    """Give the index -1, which marks a missing value, the label NaN."""
    if not len(labels):
        return Labelled(indices, np.array([np.nan]))
    places, values = as_labelled(indices, labels, np.asarray)
    missing = indices < 0
    if not missing.any():
        return Labelled(places, values)
    # As objects, since floats would not keep large integers apart.
    padded = np.append(values.astype(object), np.nan)
    return Labelled(np.where(missing, -1, places), padded)
