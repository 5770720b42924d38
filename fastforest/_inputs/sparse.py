"""Reads SciPy's sparse matrices and arrays into chunks that hold only the used features."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.rows import Rows, Table, check_shape, rows_per_chunk, to_floats
from fastforest._inputs.sparse_checks import check_values, chunks, is_sorted, to_compressed
from fastforest._model import Schema

# The widest matrix for which a table of every feature's position is small enough to build.
_MOST_TABULATED = 2**22
# Up to this many entries, searching for each costs less than building that table.
_MOST_SEARCHED = 4096


class _Entries(NamedTuple):
    """Stored values, and their places in a flattened chunk."""

    cells: NDArray[Any]
    values: NDArray[Any]


_FindEntries = Callable[[int, int], Iterator[_Entries]]


def read_sparse(X: Any, schema: Schema, used_features: NDArray[np.int32]) -> Rows:
    if schema.conversion.sparse == "refuse":
        raise TypeError(
            "Sparse data was passed for X, but dense data is required. Use '.toarray()' to "
            "convert to a dense numpy array."
        )
    check_shape(X.shape, schema)
    absent = np.nan if schema.conversion.sparse == "missing" else 0.0
    if (whole := _read_if_small_and_plain(X, used_features, absent)) is not None:
        return Rows(len(whole), lambda start, stop: whole[start:stop], len(whole), picked=True)
    X = to_compressed(X)
    check_values(X.data[: X.indptr[-1]], schema)
    if X.format == "csc" and not is_sorted(X):
        X = X.tocsr()
    find_entries = (_by_rows if X.format == "csr" else _by_columns)(X, used_features)
    dtype = "float32" if X.dtype == np.float32 else schema.dtype
    # Entries of one cell are added up when scikit-learn casts a matrix. Otherwise the last counts.
    adds_duplicates = schema.conversion.check_array and X.dtype != schema.dtype

    def table(start: int, stop: int) -> Table:
        chunk = np.full((stop - start) * len(used_features), absent, dtype)
        for cells, stored in find_entries(start, stop):
            values = to_floats(stored, dtype)
            if schema.conversion.sparse_nan_goes_right:
                values = np.where(np.isnan(values), np.inf, values)
            if adds_duplicates:
                with np.errstate(over="ignore", invalid="ignore"):
                    np.add.at(chunk, cells, values)
            else:
                chunk[cells] = values
        return chunk.reshape(stop - start, len(used_features))

    return Rows(X.shape[0], table, rows_per_chunk(len(used_features)), picked=True)


def _read_if_small_and_plain(
    X: Any, used_features: NDArray[np.int32], absent: float
) -> NDArray[Any] | None:
    """All of `X` as one chunk, for which no source's rules differ but on absent entries."""
    if not (
        X.format == "csr"
        and 0 < X.shape[0] <= rows_per_chunk(len(used_features))
        and X.indptr.ndim == X.indices.ndim == X.data.ndim == 1
        and len(X.data) <= _MOST_SEARCHED
        and X.indptr.dtype == X.indices.dtype == np.int32
        and X.data.dtype in (np.float32, np.float64)
    ):
        return None
    from fastforest._inputs.scatter import scatter_if_plain

    chunk = np.full((X.shape[0], len(used_features)), absent, X.data.dtype)
    return chunk if scatter_if_plain(X, used_features, chunk) else None


def _by_rows(X: Any, used_features: NDArray[np.int32]) -> _FindEntries:
    find_positions, width = _position_finder(X, used_features), len(used_features)

    def find_entries(start: int, stop: int) -> Iterator[_Entries]:
        bounds = X.indptr[start : stop + 1]
        row_cells = np.arange(stop - start) * width
        first, last = int(bounds[0]), int(bounds[-1])
        for part in chunks(first, last):
            positions = find_positions(X.indices[part])
            is_all = part.stop - part.start == last - first
            inside = bounds if is_all else bounds.clip(part.start, part.stop)
            cells = row_cells.repeat(inside[1:] - inside[:-1])
            (kept,) = (positions >= 0).nonzero()
            yield _Entries(cells[kept] + positions[kept], X.data[part][kept])

    return find_entries


def _position_finder(
    X: Any, used_features: NDArray[np.int32]
) -> Callable[[NDArray[Any]], NDArray[Any]]:
    """A function from features to their positions among the used ones, or to -1."""
    if X.shape[1] <= min(64 * len(X.indices), _MOST_TABULATED):
        positions = np.full(X.shape[1], -1, np.int32)
        positions[used_features] = np.arange(len(used_features))
        return positions.take
    padded = np.append(used_features, np.int32(-1))

    def search(features: NDArray[Any]) -> NDArray[Any]:
        places = used_features.searchsorted(features)
        return np.where(padded[places] == features, places, -1)

    return search


def _by_columns(X: Any, used_features: NDArray[np.int32]) -> _FindEntries:
    starts = X.indptr[used_features].astype(np.int64)
    stops = X.indptr[1:][used_features].astype(np.int64)
    width = len(used_features)

    def find_entries(start: int, stop: int) -> Iterator[_Entries]:
        first = starts if start == 0 else _bisect(X.indices, starts, stops, start)
        last = stops if stop == X.shape[0] else _bisect(X.indices, first, stops, stop)
        counts = last - first
        entries = (last - counts.cumsum()).repeat(counts)
        entries += np.arange(len(entries))
        cells = np.arange(width).repeat(counts)
        cells += (X.indices[entries] - start) * width
        yield _Entries(cells, X.data[entries])

    return find_entries


def _bisect(rows: NDArray[Any], low: NDArray[Any], high: NDArray[Any], row: int) -> NDArray[Any]:
    """In each ascending stretch `rows[low:high]`, the place of the first item not below `row`."""
    while (is_open := low < high).any():
        middle = (low + high) // 2
        is_below = is_open & (rows[np.minimum(middle, len(rows) - 1)] < row)
        low, high = np.where(is_below, middle + 1, low), np.where(is_below, high, middle)
    return low
