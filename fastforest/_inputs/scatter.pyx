"""Spreads a few ordinary CSR rows into a chunk, far faster than a series of NumPy calls can."""

from cython cimport floating
from libc.float cimport FLT_MAX
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t


cdef inline Py_ssize_t first_not_below(
    const int32_t* items, Py_ssize_t low, Py_ssize_t high, int32_t wanted
) noexcept:
    cdef Py_ssize_t middle
    while low < high:
        middle = (low + high) // 2
        if items[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


cdef bint scatter(
    const int32_t[:] bounds,
    const int32_t[:] features,
    const floating[:] values,
    int64_t n_features,
    const int32_t[::1] used,
    floating[:, ::1] chunk,
) noexcept:
    cdef Py_ssize_t row, entry, place, n_entries = min(features.shape[0], values.shape[0])
    cdef int32_t feature, before
    if bounds.shape[0] != chunk.shape[0] + 1 or bounds[0] != 0 or used.shape[0] != chunk.shape[1]:
        return False
    for row in range(chunk.shape[0]):
        if not bounds[row] <= bounds[row + 1] <= n_entries:
            return False
        before, place = -1, 0
        for entry in range(bounds[row], bounds[row + 1]):
            feature = features[entry]
            if not (before < feature < n_features and fabs(values[entry]) <= FLT_MAX):
                return False
            before, place = feature, first_not_below(&used[0], place, used.shape[0], feature)
            if place < used.shape[0] and used[place] == feature:
                chunk[row, place] = values[entry]
    return True


def scatter_if_plain(X, used_features, chunk):
    """Fill `chunk`, which has the dtype of `X`, and say whether `X` was plain.

    That is: well formed, each row's features ascending, and every value finite even as float32.
    """
    if chunk.itemsize == 4:
        return scatter[float](X.indptr, X.indices, X.data, X.shape[1], used_features, chunk)
    return scatter[double](X.indptr, X.indices, X.data, X.shape[1], used_features, chunk)
