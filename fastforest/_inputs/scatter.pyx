"""The loops over a sparse matrix's entries, each of which would be a series of NumPy calls."""

cimport numpy as cnp
from cython cimport floating
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from fastforest._model import SparseTable

cnp.import_array()

cdef extern from *:
    """
    #if defined(__GNUC__)
    #define prefetch(address) __builtin_prefetch(address)
    #else
    #define prefetch(address)
    #endif
    """
    void prefetch(const void* address) noexcept nogil

cdef enum:
    PIECE = 256  # entries
    FEW_ENTRIES = 8191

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


cdef bint are_modest(const floating* values, Py_ssize_t count) noexcept nogil:
    """Return whether all are below 2**127. It reads their bits, so that the loop vectorises."""
    cdef Py_ssize_t entry
    cdef uint64_t long_bits, long_carries = 0
    cdef uint32_t bits, carries = 0
    for entry in range(count):
        if floating is double:
            memcpy(&long_bits, values + entry, 8)
            long_carries |= (long_bits & INT64_MAX) + (<uint64_t>(2048 - 1023 - 127) << 52)
        else:
            memcpy(&bits, values + entry, 4)
            carries |= (bits & <uint32_t>INT32_MAX) + (<uint32_t>(256 - 127 - 127) << 23)
    return not (long_carries >> 63 or carries >> 31)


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
    """Return whether `X` is well-formed CSR of the usual types, and surely finite as float32."""
    return X.format == "csr" and are_plain(X.indptr, X.indices, X.data, X.shape, INT32_MAX)


def try_table(Py_ssize_t width, int added_itemsize, X, Py_ssize_t most_rows):
    """Return a plain CSR matrix of that `width` and with few entries as a table, or else None.

    Entries of one cell are added up if the values have `added_itemsize`.
    """
    cdef tuple shape = X.shape
    if not (X.format == "csr" and len(shape) == 2 and shape[1] == width):
        return None
    bounds, features, values = X.indptr, X.indices, X.data
    cdef cnp.npy_intp row, n_rows = shape[0], n_bounds = n_rows + 1
    if not (0 < n_rows <= most_rows and are_plain(bounds, features, values, shape, FEW_ENTRIES)):
        return None
    long_bounds = cnp.PyArray_SimpleNew(1, &n_bounds, cnp.NPY_INT64)
    for row in range(n_bounds):
        (<int64_t*>address(long_bounds))[row] = (<int32_t*>address(bounds))[row]
    cdef Py_ssize_t count = (<int32_t*>address(bounds))[n_rows]
    if not count == len(features) == len(values):
        features, values = features[:count], values[:count]
    adds = cnp.PyArray_ITEMSIZE(<cnp.ndarray>values) == added_itemsize
    return SparseTable(long_bounds, features, values, adds)


cdef bint are_plain(bounds, features, values, shape, Py_ssize_t most_entries) except -1:
    cdef Py_ssize_t n_rows = shape[0]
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
        count <= min(len(features), len(values), most_entries)
        and are_in_bounds(<int32_t*>address(bounds), n_rows, <uint32_t*>address(features), shape[1])
        and (
            are_modest(<double*>address(values), count)
            if is_double
            else are_modest(<float*>address(values), count)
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


cdef spread(table, const floating* values, used_features, places, Cell absent, Cell* cells):
    cdef const int32_t[:] used = used_features
    cdef const int32_t* positions = NULL
    cdef const uint8_t* is_used = NULL
    if places is not None:
        positions, is_used = <int32_t*>address(places[0]), <uint8_t*>address(places[1])
    cdef const int64_t* bounds = <int64_t*>address(table.bounds)
    cdef const int32_t* features = <int32_t*>address(table.features)
    cdef Py_ssize_t row, first, stop, entry, place, kept, n_kept
    cdef Py_ssize_t width = used.shape[0], n_rows = len(table.bounds) - 1
    cdef Py_ssize_t entries[PIECE]
    cdef bint adds = table.adds_duplicates
    cdef Cell value
    with nogil:
        for row in range(n_rows):
            if absent == 0:
                memset(cells, 0, width * sizeof(Cell))
            else:
                for place in range(width):
                    cells[place] = absent
            first = bounds[row]
            while first < bounds[row + 1]:
                stop, n_kept = min(first + PIECE, bounds[row + 1]), 0
                for entry in range(first + PIECE, min(stop + PIECE, bounds[n_rows]), 8):
                    prefetch(values + entry)
                    prefetch(features + entry)
                # The used entries are listed first, with no branch to mispredict.
                for entry in range(first, stop):
                    entries[n_kept] = entry
                    n_kept += is_used[features[entry]] if is_used else 1
                for kept in range(n_kept):
                    entry = entries[kept]
                    if positions:
                        place = positions[features[entry]]
                    else:
                        place = first_not_below(used, 0, width, features[entry])
                        if place == width or used[place] != features[entry]:
                            continue
                    value = <Cell>values[entry]
                    cells[place] = cells[place] + value if adds else value
                first = stop
            cells += width


def scatter(table, used, places, double absent, dtype):
    """Return a dense matrix of the `used` features, searched for if `places` is None.

    Otherwise that has each feature's position among the used ones, and whether it is one.
    """
    cells = np.empty((len(table.bounds) - 1, len(used)), dtype)
    cdef void* values = address(table.values)
    cdef void* out = address(cells)
    if table.values.itemsize == 4:
        spread[float, float](table, <float*>values, used, places, absent, <float*>out)
    elif cells.itemsize == 4:
        spread[double, float](table, <double*>values, used, places, absent, <float*>out)
    else:
        spread[double, double](table, <double*>values, used, places, absent, <double*>out)
    return cells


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
