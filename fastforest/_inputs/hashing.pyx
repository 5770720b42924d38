"""Hashes the values of a column that a model looks up by hash."""

from cpython.unicode cimport PyUnicode_AsUTF8AndSize

import reprlib

import numpy as np

cdef object WHOLE_NUMBERS = (int, np.integer, np.bool_)


cdef int32_t hash_object(object value, object column) except? -1:
    cdef Py_ssize_t size
    cdef const char* text
    if isinstance(value, str):
        text = PyUnicode_AsUTF8AndSize(value, &size)
        return hash_text(text, size)
    if isinstance(value, bytes):
        return hash_text(value, len(value))
    if not isinstance(value, WHOLE_NUMBERS) or isinstance(value, np.timedelta64):
        raise ValueError(
            f"Column {column!r} holds {reprlib.repr(value)}, but its categories must be text or "
            "integers. Convert floats and missing values to the text that they had in training."
        )
    value = int(value)
    if -2**63 <= value < 2**63:
        return hash_integer(value)
    return hash_object(str(value), column)


def hash_values(values, column=None):
    """Return the hash of each item of a vector, as a float64. Errors name `column`."""
    hashes = np.empty(len(values))
    cdef double[::1] out = hashes
    cdef const int64_t[:] integers
    cdef Py_ssize_t row
    if values.dtype.kind in "biu" and np.can_cast(values.dtype, np.int64):
        integers = np.require(values, np.int64, "A")
        with nogil:
            for row in range(out.shape[0]):
                out[row] = hash_integer(integers[row])
        return hashes
    for row, value in enumerate(values if values.dtype.kind in "mM" else values.tolist()):
        out[row] = hash_object(value, column)
    return hashes
