cimport cython


@cython.final
cdef class RecordReader:
    cdef object keys
    cdef tuple features, names, coders
    # The spelling that the last record had for a key, where it was not the usual one.
    # Not typed as `dict`, whose `get` borrows a value that another thread may replace.
    cdef object spellings

    cpdef try_read(self, X)
    cdef int try_record(self, dict record, double* out) except -1
    cdef new_matrix(self, Py_ssize_t n_rows)
    cdef Py_ssize_t read_in_order(self, dict record, list spelled, double* out) noexcept
    cdef int read_record(self, record, Py_ssize_t row, list spelled, double* out) except -1
