"""The loops over a sparse matrix's entries, each of which would be a series of NumPy calls."""

cimport numpy as cnp
from cython cimport floating
from libc.float cimport FLT_MAX
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint32_t

import numpy as np

cnp.import_array()

cdef enum:
    N_SPARE = 16  # cells, so that no write to one waits for the last

ctypedef fused Index:
    int32_t
    int64_t

ctypedef fused Cell:
    float
    double


cdef bint is_vector_of(array, int kind) noexcept:
    return (
        cnp.PyArray_CheckExact(array)
        and cnp.PyArray_NDIM(<cnp.ndarray>array) == 1
        and cnp.PyArray_TYPE(<cnp.ndarray>array) == kind
        and cnp.PyArray_ISCARRAY_RO(<cnp.ndarray>array)
    )


cdef inline void* address(array) noexcept:
    return cnp.PyArray_DATA(<cnp.ndarray>array)


cdef bint are_finite(const floating* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t entry
    cdef bint fit = True
    for entry in range(count):
        fit &= fabs(values[entry]) <= FLT_MAX
    return fit


cdef bint are_in_bounds(
    const int32_t* bounds, Py_ssize_t n_rows, const uint32_t* features, uint32_t width
) noexcept nogil:
    cdef Py_ssize_t row, entry
    cdef uint32_t faults = bounds[0] != 0
    for row in range(n_rows):
        faults |= bounds[row] > bounds[row + 1]
    for entry in range(bounds[n_rows]):
        faults |= features[entry] >= width
    return faults == 0


def is_plain_csr(X):
    """Return whether `X` is well-formed CSR of the usual types, and finite even as float32."""
    if X.format != "csr":
        return False
    bounds, features, values = X.indptr, X.indices, X.data
    cdef Py_ssize_t n_rows = X.shape[0]
    cdef bint is_double = is_vector_of(values, cnp.NPY_DOUBLE)
    if not (
        (is_double or is_vector_of(values, cnp.NPY_FLOAT))
        and is_vector_of(features, cnp.NPY_INT32)
        and is_vector_of(bounds, cnp.NPY_INT32)
        and len(bounds) == n_rows + 1
    ):
        return False
    cdef Py_ssize_t count = (<int32_t*>address(bounds))[n_rows]
    return (
        count <= min(len(features), len(values))
        and are_in_bounds(
            <int32_t*>address(bounds), n_rows, <uint32_t*>address(features), X.shape[1]
        )
        and (
            are_finite(<double*>address(values), count)
            if is_double
            else are_finite(<float*>address(values), count)
        )
    )


cdef inline Py_ssize_t first_not_below(
    const Index[:] items, Py_ssize_t low, Py_ssize_t high, int64_t wanted
) noexcept nogil:
    cdef Py_ssize_t middle
    while low < high:
        middle = (low + high) // 2
        if items[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


cdef spread(
    table,
    const floating* values,
    const int32_t[:] used,
    const int32_t[::1] positions,
    Cell* cells,
):
    cdef const int64_t* bounds = <int64_t*>address(table.bounds)
    cdef const int32_t* features = <int32_t*>address(table.features)
    cdef Py_ssize_t row, entry, place, width = used.shape[0], n_rows = len(table.bounds) - 1
    cdef Py_ssize_t spare
    cdef bint adds = table.adds_duplicates, searches = positions is None
    with nogil:
        for row in range(n_rows):
            for entry in range(bounds[row], bounds[row + 1]):
                if searches:
                    place = first_not_below(used, 0, width, features[entry])
                    place = place if place < width and used[place] == features[entry] else -1
                else:
                    place = positions[features[entry]]
                # An unused feature goes to a spare cell, with no branch to mispredict.
                spare = (n_rows - row) * width + 1 + (entry & (N_SPARE - 1))
                place += row * width + (spare & -<Py_ssize_t>(place < 0))
                cells[place] = cells[place] + <Cell>values[entry] if adds else <Cell>values[entry]


def scatter(table, used_features, positions, double absent, dtype):
    """Return a dense matrix of the used features, given the `positions` of all, or None."""
    n_rows = len(table.bounds) - 1
    cells = np.full(n_rows * len(used_features) + N_SPARE, absent, dtype)
    cdef void* values = address(table.values)
    cdef void* out = address(cells)
    if table.values.itemsize == 4:
        spread[float, float](table, <float*>values, used_features, positions, <float*>out)
    elif cells.itemsize == 4:
        spread[double, float](table, <double*>values, used_features, positions, <float*>out)
    else:
        spread[double, double](table, <double*>values, used_features, positions, <double*>out)
    return cells[: len(cells) - N_SPARE].reshape(n_rows, len(used_features))


cdef transpose(X, const Index[:] rows, used_features, int64_t start, int64_t stop):
    cdef const int32_t[:] used = used_features
    cdef int64_t[::1] firsts = X.indptr[used_features].astype(np.int64)
    cdef int64_t[::1] lasts = X.indptr[1:][used_features].astype(np.int64)
    # Each row's count, then its next free place, which ends as the start of the row after it.
    bounds = np.zeros(stop - start + 2, np.int64)
    cdef int64_t[::1] places = bounds
    cdef Py_ssize_t column, entry, place
    with nogil:
        for column in range(used.shape[0]):
            firsts[column] = first_not_below(rows, firsts[column], lasts[column], start)
            lasts[column] = first_not_below(rows, firsts[column], lasts[column], stop)
            for entry in range(firsts[column], lasts[column]):
                places[rows[entry] - start + 2] += 1
    bounds.cumsum(out=bounds)
    count = places[stop - start + 1]
    features, entries = np.empty(count, np.int32), np.empty(count, np.int64)
    cdef int32_t* to_features = <int32_t*>address(features)
    cdef int64_t* to_entries = <int64_t*>address(entries)
    with nogil:
        for column in range(used.shape[0]):
            for entry in range(firsts[column], lasts[column]):
                place = places[rows[entry] - start + 1]
                places[rows[entry] - start + 1] += 1
                to_features[place], to_entries[place] = used[column], entry
    return bounds[: stop - start + 1], features, entries


def columns_to_rows(X, used_features, start, stop):
    """Return the bounds, features and entries in `X.data` of some rows of a sorted CSC matrix."""
    if X.indices.itemsize == 4:
        return transpose[int32_t](X, X.indices, used_features, start, stop)
    return transpose[int64_t](X, X.indices, used_features, start, stop)
