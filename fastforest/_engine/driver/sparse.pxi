# Binds a `SparseTable`. The kernel checks each feature, so its bounds are all that it must trust.

cdef int64_t count_sparse_rows(table) except -1:
    bounds, features, values, _ = table
    if not is_readable(values, 1):
        raise TypeError("the values of a sparse table must be a float vector")
    require_block(values, values.dtype, len(values), False)
    require_block(features, np.int32, len(values), False)
    require_block(bounds, np.int64, max(len(bounds), 1), False)
    cdef const int64_t* starts = <int64_t*>address(bounds)
    cdef int64_t row, n_rows = len(bounds) - 1
    cdef bint ascend = starts[0] == 0 and starts[n_rows] == len(values)
    for row in range(n_rows):
        ascend &= starts[row] <= starts[row + 1]
    if not ascend:
        raise ValueError("the bounds of a sparse table must ascend from 0 to its size")
    return n_rows


cdef int bind_sparse(Table* bound, table) except -1:
    bound.first = first_column(table.values)
    bound.bounds = <int64_t*>address(table.bounds)
    bound.features = <int32_t*>address(table.features)
    bound.adds_duplicates = table.adds_duplicates
    return 0
