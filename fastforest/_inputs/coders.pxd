from libc.stdint cimport int64_t, uint64_t


cdef extern from "lookup.hpp" namespace "fastforest" nogil:
    cdef cppclass Lookup:
        void reserve(size_t n_keys, uint64_t seed) except +
        void add_text(const char* text, size_t size, double value) except +
        void add_integer(int64_t number, double value)
        void add_real(double number, double value)
        bint find_text(const char* text, size_t size, double* out)
        bint find_integer(int64_t number, double* out)
        bint find_real(double number, double* out)


cdef class Coder:
    # Numbers are taken as they are, but for `narrows_integers`, and a null is NaN.
    cdef readonly bint keeps_numbers, narrows_integers

    cdef bint read_real(self, double value, double* out) noexcept nogil
    cdef bint read_integer(self, int64_t value, double* out) noexcept nogil
    cdef bint read_text(self, const char* text, Py_ssize_t size, double* out) noexcept nogil
    cdef bint read_null(self, double* out) noexcept nogil
    cdef bint read_plain(self, object value, double* out) noexcept
    cdef int read_any(self, object value, double* out) except -1
