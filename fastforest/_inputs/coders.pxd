from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_Check
from cpython.unicode cimport PyUnicode_Check
from libc.stdint cimport int64_t, uint64_t


cdef extern from *:
    """
    static inline const char* utf8_of(PyObject* text, Py_ssize_t* size) {
      *size = PyUnicode_GET_LENGTH(text);
      if (PyUnicode_IS_COMPACT_ASCII(text)) return static_cast<const char*>(PyUnicode_DATA(text));
      const char* bytes = PyUnicode_AsUTF8AndSize(text, size);
      if (!bytes) PyErr_Clear();
      return bytes;
    }
    """
    # Gives NULL for text that UTF-8 cannot hold.
    const char* utf8_of(object text, Py_ssize_t* size)


cdef extern from "lookup.hpp" namespace "fastforest" nogil:
    cdef cppclass Lookup:
        void reserve(size_t n_keys, uint64_t seed) except +
        void add_text(const char* text, size_t size, double value) except +
        void add_integer(int64_t number, double value)
        void add_real(double number, double value)
        bint find_text(const char* text, size_t size, double* out)
        bint find_padded_text(const char* text, size_t size, size_t room, double* out) const
        bint find_integer(int64_t number, double* out)
        bint find_real(double number, double* out)


cdef class Coder:
    # Numbers are taken as they are, but for `narrows_integers`, and a null is NaN.
    cdef readonly bint keeps_numbers, narrows_integers
    # Texts that are read as what this gives for them, if it is not NULL.
    cdef const Lookup* known
    cdef bint reads_labels

    cdef bint read_real(self, double value, double* out) noexcept nogil
    cdef bint read_integer(self, int64_t value, double* out) noexcept nogil
    cdef bint read_text(self, const char* text, Py_ssize_t size, double* out) noexcept nogil
    cdef bint read_null(self, double* out) noexcept nogil
    cdef int read_any(self, object value, double* out) except -1


cdef inline bint read_plain(Coder coder, object value, double* out) noexcept:
    """Try the types of JSON. This runs no Python code."""
    cdef const char* text
    cdef Py_ssize_t size
    cdef int64_t integer
    cdef int overflow
    if PyFloat_CheckExact(value):
        out[0] = PyFloat_AS_DOUBLE(value)
        return coder.keeps_numbers or coder.read_real(out[0], out)
    if PyUnicode_Check(value):
        text = utf8_of(value, &size)
        return text != NULL and coder.read_text(text, size, out)
    if PyLong_Check(value):
        integer = PyLong_AsLongLongAndOverflow(value, &overflow)
        return not overflow and coder.read_integer(integer, out)
    return value is None and coder.read_null(out)
