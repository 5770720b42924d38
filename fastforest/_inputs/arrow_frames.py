"""Reads the frames that keep their columns in Arrow's format: those of polars and pyarrow."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.arrays import read_matrix
from fastforest._inputs.categories import Labelled
from fastforest._inputs.frames import Column, Kind, read_columns
from fastforest._inputs.names import match_columns
from fastforest._inputs.rows import Rows, check_shape, to_readable
from fastforest._model import Schema

# Up to this many cells, one copy of a frame beats handling each column.
_FEW_CELLS = 2**15


def read_polars(X: Any, schema: Schema) -> Rows:
    polars, positions = sys.modules["polars"], match_columns(X.columns, schema)
    if positions is not None:
        X = X[:, positions]
    check_shape(X.shape, schema)
    dtypes: set[Any] = set(map(type, X.dtypes))
    if _is_quicker_whole(X.shape, schema) and all(
        own.is_float() or own.is_integer() or own is polars.Boolean for own in dtypes
    ):
        return read_matrix(X.to_numpy(), schema.dtype)
    series, dtype = X.get_columns(), schema.dtype
    # scikit-learn gets one array from polars, which holds integers only if every column fits.
    if schema.conversion.check_array and (
        not all(own.is_integer() or own == polars.Boolean for own in dtypes)
        or (polars.UInt64 in dtypes and any(own.is_signed_integer() for own in dtypes))
        or any(column.has_nulls() for column in series)
    ):
        dtype = "float64"
    columns = [_polars_column(column, dtype) for column in series]
    return read_columns(columns, X.height, schema, dtype, lambda start, stop: X[start:stop])


def _is_quicker_whole(shape: tuple[int, int], schema: Schema) -> bool:
    """Whether to let the library convert numeric columns, in which integers may become float64."""
    rounds_alike = schema.conversion.check_array or schema.dtype == "float64"
    return 0 < shape[0] * shape[1] <= _FEW_CELLS and rounds_alike and not schema.feature_categories


def _polars_column(series: Any, dtype: str) -> Column:
    polars, own = sys.modules["polars"], series.dtype
    kind: Kind = "time" if own.is_temporal() else "other"
    if own.is_float() or own.is_integer() or own in (polars.Boolean, polars.Null):
        kind = "number"
    elif own in (polars.Categorical, polars.Enum):
        kind = "category"
    is_float = own in (polars.Float32, polars.Float64)
    target = polars.Float32 if dtype == "float32" else polars.Float64
    # Other integers stay as they are, since they may be categories that no float tells apart.
    needs_cast = kind == "number" and not is_float and (series.has_nulls() or "128" in str(own))

    def read(start: int, stop: int) -> NDArray[Any] | Labelled:
        part = series.slice(start, stop - start)
        if needs_cast:
            part = part.cast(target)
        elif kind == "category" or own == polars.String:
            part = part.cast(polars.String)
            labels = part.drop_nulls().unique()
            indices = part.cast(polars.Enum(labels)).to_physical().cast(polars.Int64).fill_null(-1)
            return Labelled(indices.to_numpy(), np.array([*labels.to_list(), None], object))
        return _vector(part.to_numpy(), series.name)

    in_place = is_float and series.n_chunks() == 1 and not series.has_nulls()
    return Column(series.name, own, kind, read, in_place)


def read_pyarrow(X: Any, schema: Schema) -> Rows:
    """`X` is a table or a record batch."""
    positions = None if schema.feature_names is None else match_columns(X.schema.names, schema)
    if positions is not None:
        X = X.select(positions)
    shape, types = (X.num_rows, X.num_columns), sys.modules["pyarrow"].types
    check_shape(shape, schema)
    if _is_quicker_whole(shape, schema) and all(
        types.is_floating(own) or types.is_integer(own) or types.is_boolean(own)
        for own in {own.id: own for own in X.schema.types}.values()
    ):
        vectors = [array.to_numpy(zero_copy_only=False) for array in X.columns]
        table = [to_readable(vector, schema.dtype) for vector in vectors]
        return Rows(shape[0], lambda a, b: tuple([vector[a:b] for vector in table]), shape[0])
    columns = [
        _pyarrow_column(name, array, schema)
        for name, array in zip(X.schema.names, X.columns, strict=True)
    ]
    return read_columns(
        columns, X.num_rows, schema, schema.dtype, lambda start, stop: X[start:stop]
    )


def _pyarrow_column(name: str, array: Any, schema: Schema) -> Column:
    pyarrow, own = sys.modules["pyarrow"], array.type
    types = pyarrow.types
    kind: Kind = "time" if types.is_temporal(own) else "other"
    is_float, is_whole = types.is_floating(own), types.is_integer(own) or types.is_boolean(own)
    if is_float or is_whole or types.is_null(own):
        kind = "number"
    elif types.is_dictionary(own):
        kind = "category"
    is_text = types.is_string(own) or types.is_large_string(own)
    # scikit-learn gets float64 for integers among which there is a null.
    target = "float64" if schema.conversion.check_array else schema.dtype

    def read(start: int, stop: int) -> NDArray[Any] | Labelled:
        part = array.slice(start, stop - start)
        if isinstance(part, pyarrow.ChunkedArray):
            part = part.chunk(0) if part.num_chunks == 1 else part.combine_chunks()
        if kind == "number" and not is_float and array.null_count:
            part = part.cast(target, safe=False)
        elif kind == "category" or is_text:
            return _labelled(part)
        return _vector(part.to_numpy(zero_copy_only=False), name)

    is_one_piece = getattr(array, "num_chunks", 1) == 1 and not array.null_count
    return Column(name, own, kind, read, is_float and own.bit_width > 16 and is_one_piece)


def _labelled(array: Any) -> Labelled:
    if hasattr(array, "dictionary") and len(array.dictionary) > len(array):
        array = array.dictionary_decode()
    encoded = array.dictionary_encode()
    indices = encoded.indices.cast("int64").fill_null(-1).to_numpy()
    return Labelled(indices, np.array([*encoded.dictionary.to_pylist(), None], object))


def _vector(values: NDArray[Any], name: str) -> NDArray[Any]:
    if values.ndim != 1:
        raise ValueError(f"Column {name!r} holds several values to a row.")
    return values
