"""Checks a sparse matrix, which SciPy's compiled routines would trust, without changing it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.rows import refuse_complex, to_floats
from fastforest._model import Schema

_CHUNK_ENTRIES = 2**18
_UNSIGNED: dict[Any, Any] = {np.dtype(np.int32): np.uint32, np.dtype(np.int64): np.uint64}


def chunks(start: int, stop: int) -> Iterator[slice]:
    """Cut a range of stored entries, so that temporaries stay small."""
    for first in range(start, stop, _CHUNK_ENTRIES):
        yield slice(first, min(first + _CHUNK_ENTRIES, stop))


def to_compressed(X: Any) -> Any:
    """Return `X` as CSR or CSC, with every index known to be in bounds."""
    n_rows, n_columns = X.shape
    if X.format == "coo":
        _require(len(X.row) == len(X.col) == len(X.data), "its arrays differ in length")
        _check_indices(X.row, n_rows)
        _check_indices(X.col, n_columns)
    elif X.format == "bsr":
        _check_compressed(X, n_rows // X.blocksize[0], n_columns // X.blocksize[1])
    elif X.format == "lil":
        lengths = list(map(len, X.rows))
        _require(len(lengths) == n_rows, "it needs one list per row")
        _require(lengths == list(map(len, X.data)), "its lists differ in length")
    elif X.format == "dia":
        _require(len(X.offsets) == len(X.data), "it needs one offset per diagonal")
    if X.format == "csc":
        _check_compressed(X, n_columns, n_rows)
    else:
        X = X.tocsr()
        _check_compressed(X, n_rows, n_columns)
    _require(X.data.ndim == 1, "data is not a vector")
    return X


def is_sorted(X: Any) -> bool:
    """Whether each column's rows ascend. SciPy's own flag is cached, and can be out of date."""
    for chunk in chunks(1, int(X.indptr[-1])):
        (falls,) = (X.indices[chunk] < X.indices[chunk.start - 1 : chunk.stop - 1]).nonzero()
        falls = (falls + chunk.start).astype(X.indptr.dtype)
        if (X.indptr[X.indptr.searchsorted(falls)] != falls).any():
            return False
    return True


def check_values(values: NDArray[Any], schema: Schema) -> None:
    """Look at every stored value, since the engine sees only those of the used features."""
    refuse_complex(values)
    # scikit-learn's trees take NaN only in dense input, unless they check nothing at all.
    allow_nan = schema.values.allow_nan and (
        schema.values.allow_infinity or not schema.conversion.check_array
    )
    if values.dtype.kind != "f" or (allow_nan and schema.values.allow_infinity):
        return
    for chunk in chunks(0, len(values)):
        rounded = to_floats(values[chunk], schema.dtype)
        if np.isfinite(rounded).all():
            continue
        if not allow_nan and np.isnan(rounded).any():
            raise ValueError("Input X contains NaN. This model accepts none in a sparse matrix.")
        if not schema.values.allow_infinity and np.isinf(rounded).any():
            raise ValueError(
                f"Input X contains infinity or a value too large for dtype('{schema.dtype}')."
            )


def _check_compressed(X: Any, n_lines: int, line_length: int) -> None:
    bounds = X.indptr
    _require(bounds.dtype in _UNSIGNED, "indptr is neither int32 nor int64")
    _require(bounds.shape == (n_lines + 1,), "the length of indptr does not fit the shape")
    _require(bounds[0] == 0, "indptr does not start at 0")
    for chunk in chunks(0, n_lines):
        _require(not np.count_nonzero(bounds[chunk] > bounds[1:][chunk]), "indptr decreases")
    _require(bounds[-1] <= min(len(X.indices), len(X.data)), "indptr points past the entries")
    _check_indices(X.indices[: bounds[-1]], line_length)


def _check_indices(indices: NDArray[Any], size: int) -> None:
    _require(indices.ndim == 1, "the indices are not a vector")
    _require(indices.dtype in _UNSIGNED, "the indices are neither int32 nor int64")
    # Read as unsigned, a negative index is larger than any valid one.
    limit = min(size, 2 ** (8 * indices.itemsize - 1))
    largest = int(indices.view(_UNSIGNED[indices.dtype]).max()) if len(indices) else -1
    _require(largest < limit, "an index is out of bounds")


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise ValueError(f"X is a malformed sparse matrix: {problem}.")
