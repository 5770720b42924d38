"""Hashes the values of a column that a model looks up by hash."""

cimport cython

from fastforest._inputs.coders cimport Coder


@cython.auto_pickle(False)
cdef class Hasher(Coder):
    """Reads text and integers as their signed 32-bit hashes."""

    cdef bint read_integer(self, int64_t value, double* out) noexcept nogil:
        out[0] = hash_integer(value)
        return True

    cdef bint read_text(self, const char* text, Py_ssize_t size, double* out) noexcept nogil:
        out[0] = hash_text(text, size)
        return True

    def read_object(self, value):
        if isinstance(value, int):
            value = str(int(value))
        if isinstance(value, str):
            value = value.encode()
        if not isinstance(value, bytes):
            raise ValueError(
                "its categories must be text or integers. Convert floats and missing values to the "
                "text that they had in training"
            )
        return hash_text(value, len(value))


def hash_values(values, column=None):
    """Return the hash of each item of a vector, as a float64. Errors name `column`."""
    from fastforest._inputs.containers import code_column

    return code_column(Hasher(), values, column)
