"""Links that the sources compute with libm, written with the same operations in the same order."""

from libc.math cimport exp, expf, log1p, log1pf
from libc.stdint cimport int64_t

include "operator_links.pxi"
include "table_links.pxi"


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


cdef void sigmoid32(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef float* s = <float*>scores
    cdef float power, one = 1, highest_power = 88.7
    cdef int64_t i
    for i in range(n_rows * width):
        power = -<float>scale * s[i]
        s[i] = one / (expf(highest_power if highest_power < power else power) + one)


cdef void exponential32(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef float* s = <float*>scores
    cdef int64_t i
    for i in range(n_rows * width):
        s[i] = expf(s[i])


cdef void step32(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef float* s = <float*>scores
    cdef int64_t i
    for i in range(n_rows * width):
        s[i] = s[i] > 0


cdef void softmax32(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef float* s
    cdef float highest
    cdef double total
    cdef int64_t row, k
    for row in range(n_rows):
        s = <float*>scores + row * width
        highest, total = s[0], 0.0
        for k in range(1, width):
            highest = highest if s[k] < highest else s[k]
        for k in range(width):
            s[k] = expf(s[k] - highest)
            total += s[k]
        for k in range(width):
            s[k] /= <float>total


cdef void cumulative_softplus32(
    void* scores, int64_t n_rows, int64_t width, double least_step
) noexcept nogil:
    """Each score after a row's first gives the step up from the one before."""
    cdef float* s
    cdef float step
    cdef int64_t row, k
    for row in range(n_rows):
        s = <float*>scores + row * width
        for k in range(1, width):
            step = s[k] + log1pf(expf(-s[k])) if s[k] > 0 else log1pf(expf(s[k]))
            s[k] = s[k - 1] + (<float>least_step + step)


cdef void sort32(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    """By insertion, since rows of quantiles are short and nearly in order."""
    cdef float* s
    cdef int64_t row, k, place
    for row in range(n_rows):
        s = <float*>scores + row * width
        for k in range(1, width):
            place = k
            while place > 0 and s[place] < s[place - 1]:
                s[place - 1], s[place] = s[place], s[place - 1]
                place -= 1


cdef double argmax32(const void* scores, int64_t width, int64_t step) noexcept nogil:
    cdef const float* s = <const float*>scores
    cdef int64_t k, winner = 0
    for k in range(1, width):
        if s[k * step] > s[winner * step]:
            winner = k
    return winner


cdef Reducer find_reducer(str name, str dtype) except? NULL:
    """Null for a name that is not a reducer's."""
    if name == "argmax" and dtype == "float32":
        return argmax32
    return NULL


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
        if name in ("table_exp", "mean_and_variance", "table_softmax"):
            return find_table_link(name)
    elif name == "sigmoid":
        return sigmoid32
    elif name == "exp":
        return exponential32
    elif name == "step":
        return step32
    elif name == "softmax":
        return softmax32
    elif name == "cumulative_softplus":
        return cumulative_softplus32
    elif name == "sort":
        return sort32
    cdef Link link = find_operator_link(name, dtype)
    if link == NULL:
        raise ValueError(f"invalid model: there is no {dtype} link named {name!r}")
    return link
