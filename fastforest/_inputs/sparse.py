"""Reads SciPy's sparse matrices and arrays, a chunk of rows at a time."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.rows import Rows, check_shape, rows_per_chunk, to_floats
from fastforest._inputs.scatter import columns_to_rows, is_plain_csr, scatter, try_table
from fastforest._inputs.sparse_checks import check_values, is_sorted, to_compressed
from fastforest._model import Schema, SparseTable

# The widest matrix for which a table of every feature's position is small enough to build.
_MOST_TABULATED = 2**22
_CHUNK_ENTRIES = 2**21
_MOST_CHUNK_ROWS = 2**15
_SAMPLE_ENTRIES = 1024


class SparseRows:
    """A checked matrix. Calling it gives a dense chunk of the used features."""

    def __init__(self, X: Any, schema: Schema, used_features: NDArray[np.int32]) -> None:
        conversion, self._used, is_plain = schema.conversion, used_features, is_plain_csr(X)
        if not is_plain:
            X = to_compressed(X)
            check_values(X.data[: X.indptr[-1]], schema)
            if X.format == "csc" and not is_sorted(X):
                X = X.tocsr()
        self._X, self.n_entries = X, int(X.indptr[-1])
        self.absent_is_missing = conversion.sparse == "missing"
        self._nan_goes_right = conversion.sparse_nan_goes_right and not is_plain
        self._dtype = "float32" if X.data.dtype.char == "f" else schema.dtype
        # scikit-learn adds up the entries of one cell when it casts a matrix.
        self._adds_duplicates = conversion.check_array and X.data.dtype != schema.dtype

    @property
    def chunk_rows(self) -> int:
        """The most rows to ask `compressed` for at once."""
        n_rows: int = self._X.shape[0]
        return max(1, min(_CHUNK_ENTRIES * n_rows // (self.n_entries + 1), _MOST_CHUNK_ROWS))

    def sample(self) -> NDArray[Any]:
        """Return the features of some stored entries, evenly spaced."""
        X, count = self._X, self.n_entries
        step = count // _SAMPLE_ENTRIES | 1
        if X.format == "csr":
            return np.asarray(X.indices[:count:step])
        entries = np.arange(0, count, step, dtype=X.indptr.dtype)
        return np.asarray(X.indptr.searchsorted(entries, "right") - 1)

    def compressed(self, start: int, stop: int) -> SparseTable:
        """Return rows `start:stop` with only their stored entries, in place where possible."""
        X = self._X
        if X.format == "csr":
            first, last = X.indptr[start], X.indptr[stop]
            bounds = np.subtract(X.indptr[start : stop + 1], first, dtype=np.int64)
            features, values = _packed(X.indices[first:last], np.int32), X.data[first:last]
        else:
            bounds, features, entries = columns_to_rows(X, self._used, start, stop)
            values = X.data[entries]
        if values.dtype != np.float64:
            values = to_floats(values, self._dtype)
        if self._nan_goes_right:
            values = np.where(np.isnan(values), np.inf, values)
        return SparseTable(bounds, features, _packed(values, values.dtype), self._adds_duplicates)

    def __call__(self, start: int, stop: int) -> NDArray[Any]:
        absent = np.nan if self.absent_is_missing else 0.0
        table = self.compressed(start, stop)
        return scatter(table, self._used, self._places, absent, self._dtype)

    @cached_property
    def _places(self) -> tuple[NDArray[np.int32], NDArray[np.bool_]] | None:
        """The tables of `scatter`, or None if searching costs less."""
        width = self._X.shape[1]
        if width > min(64 * self.n_entries, _MOST_TABULATED):
            return None
        positions, is_used = np.empty(width, np.int32), np.zeros(width, bool)
        positions[self._used], is_used[self._used] = np.arange(len(self._used)), True
        return positions, is_used


def read_sparse(X: Any, schema: Schema, used_features: NDArray[np.int32]) -> Rows:
    """Return rows whose `table` is a `SparseRows`."""
    if schema.conversion.sparse == "refuse":
        raise TypeError(
            "Sparse data was passed for X, but dense data is required. Use '.toarray()' to "
            "convert to a dense numpy array."
        )
    check_shape(X.shape, schema)
    table = SparseRows(X, schema, used_features)
    return Rows(X.shape[0], table, rows_per_chunk(len(used_features)), picked=True)


def short_matrix_reader(schema: Schema) -> Callable[[Any, int], SparseTable | None]:
    """Return what gives the table of a small, plain CSR matrix of at most so many rows."""
    conversion = schema.conversion
    if conversion.sparse == "refuse" or schema.hashed_features:
        return lambda X, most_rows: None
    cast_itemsize = 8 if schema.dtype == "float32" else 4
    return partial(try_table, schema.n_features, cast_itemsize * conversion.check_array)


def _packed(array: NDArray[Any], dtype: Any) -> NDArray[Any]:
    is_packed = array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned
    return array if is_packed else np.array(array, dtype)
