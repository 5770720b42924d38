"""Links that the sources compute with libm, written with the same operations in the same order."""

from libc.math cimport exp, log1p
from libc.stdint cimport int64_t


cdef void sigmoid(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef double* s = <double*>scores
    cdef int64_t i
    for i in range(n_rows * width):
        s[i] = 1.0 / (1.0 + exp(-scale * s[i]))


cdef void exponential(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef double* s = <double*>scores
    cdef int64_t i
    for i in range(n_rows * width):
        s[i] = exp(s[i])


cdef void softplus(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef double* s = <double*>scores
    cdef int64_t i
    for i in range(n_rows * width):
        s[i] = log1p(exp(s[i]))


cdef void signed_square(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef double* s = <double*>scores
    cdef int64_t i
    for i in range(n_rows * width):
        s[i] = (<int>(s[i] > 0) - <int>(s[i] < 0)) * s[i] * s[i]


cdef void softmax(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef double* s
    cdef double highest, total
    cdef int64_t row, k
    for row in range(n_rows):
        s = <double*>scores + row * width
        highest, total = s[0], 0.0
        for k in range(1, width):
            highest = highest if s[k] < highest else s[k]
        for k in range(width):
            s[k] = exp(s[k] - highest)
            total += s[k]
        for k in range(width):
            s[k] /= total


cdef Link find_link(str name, str dtype) except? NULL:
    """Null for the identity."""
    if name == "identity":
        return NULL
    if dtype == "float64":
        if name == "sigmoid":
            return sigmoid
        if name == "exp":
            return exponential
        if name == "softplus":
            return softplus
        if name == "signed_square":
            return signed_square
        if name == "softmax":
            return softmax
    raise ValueError(f"invalid model: there is no {dtype} link named {name!r}")
