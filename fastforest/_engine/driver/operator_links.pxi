# The links of ONNX's tree operators, as onnxruntime computes them: mostly in float32, whatever the
# sums. The links named `double` answer in float64; the others' results fit float32 exactly.
# A raw score that equals `scale` marks an output that no leaf voted for, and is read as zero.

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.float cimport FLT_MAX
from libc.math cimport M_PI, M_SQRT2, NAN, expf, fabsf, logf, sqrtf
from libc.string cimport memcpy

import numpy as np


cdef inline float logistic_of(float score) noexcept nogil:
    cdef float one = 1
    cdef float upper = one / (one + expf(-fabsf(score)))
    return one - upper if score < 0 else upper


cdef inline float probit_of(float probability) noexcept nogil:
    """Winitzki's approximation of the inverse error function, with a = 0.147."""
    cdef float one = 1, two = 2, half = 0.5, a = 0.147, pi = M_PI, root_two = M_SQRT2
    cdef float x = two * probability - one
    cdef float logarithm = logf((one - x) * (one + x))
    cdef float middle = two / (pi * a) + half * logarithm
    cdef float size = sqrtf(sqrtf(middle * middle - one / a * logarithm) - middle)
    return root_two * (-size if x < 0 else size)


cdef inline void normalise(cython.floating* s, int64_t width, bint keeps_zeros) noexcept nogil:
    cdef float highest = -FLT_MAX, total = 0, tiny = 1e-7
    cdef int64_t k
    for k in range(width):
        highest = <float>s[k] if <float>s[k] > highest else highest
    for k in range(width):
        if keeps_zeros and not fabsf(<float>s[k]) > tiny:
            s[k] *= expf(-highest)
        else:
            s[k] = expf(<float>s[k] - highest)
            total += <float>s[k]
    for k in range(width):
        s[k] /= total


cdef void plain(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef float* s = <float*>scores
    cdef float mark = <float>scale, zero = 0
    cdef int64_t i
    for i in range(n_rows * width):
        s[i] = zero if s[i] == mark else s[i]


cdef void logistic(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef float* s = <float*>scores
    cdef int64_t i
    plain(scores, n_rows, width, scale)
    for i in range(n_rows * width):
        s[i] = logistic_of(s[i])


cdef void probit(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef float* s = <float*>scores
    cdef int64_t i
    plain(scores, n_rows, width, scale)
    for i in range(n_rows * width):
        s[i] = probit_of(s[i])


cdef void softmax_all(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef int64_t row
    plain(scores, n_rows, width, scale)
    for row in range(n_rows):
        normalise(<float*>scores + row * width, width, False)


cdef void softmax_zero(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef int64_t row
    plain(scores, n_rows, width, scale)
    for row in range(n_rows):
        normalise(<float*>scores + row * width, width, True)


cdef void complements(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef float* s = <float*>scores
    cdef float one = 1
    cdef int64_t row
    for row in range(n_rows - 1, -1, -1):
        s[2 * row + 1] = s[row]
        s[2 * row] = one - s[row]


cdef void opposites(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef float* s = <float*>scores
    cdef int64_t row
    for row in range(n_rows - 1, -1, -1):
        s[2 * row + 1] = s[row]
        s[2 * row] = -s[row]


cdef void logistics(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    """`logistic_of` both of `opposites`, which share their exponential."""
    cdef float* s = <float*>scores
    cdef float score, upper, one = 1
    cdef int64_t row
    for row in range(n_rows - 1, -1, -1):
        score = s[row]
        upper = logistic_of(fabsf(score))
        s[2 * row] = one - upper if score > 0 else upper
        s[2 * row + 1] = one - upper if score < 0 else upper


cdef void in_float32(
    Link link, int growth, void* scores, int64_t n_rows, int64_t width, double scale
) noexcept nogil:
    """Apply a float32 link, which makes `growth` values of each, to float64 scores."""
    cdef char* memory = <char*>scores
    cdef double wide
    cdef float narrow
    cdef int64_t i
    for i in range(n_rows * width):
        memcpy(&wide, memory + 8 * i, 8)
        narrow = <float>(0.0 if wide == scale else wide)
        memcpy(memory + 4 * i, &narrow, 4)
    link(scores, n_rows, width, NAN)
    for i in range(n_rows * width * growth - 1, -1, -1):
        memcpy(&narrow, memory + 4 * i, 4)
        wide = narrow
        memcpy(memory + 8 * i, &wide, 8)


cdef void plain64(void* s, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    in_float32(plain, 1, s, n_rows, width, scale)


cdef void logistic64(void* s, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    in_float32(logistic, 1, s, n_rows, width, scale)


cdef void probit64(void* s, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    in_float32(probit, 1, s, n_rows, width, scale)


cdef void softmax_all64(void* s, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    in_float32(softmax_all, 1, s, n_rows, width, scale)


cdef void plain_double(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef double* s = <double*>scores
    cdef int64_t i
    for i in range(n_rows * width):
        s[i] = 0.0 if s[i] == scale else s[i]


cdef void softmax_zero_double(
    void* scores, int64_t n_rows, int64_t width, double scale
) noexcept nogil:
    cdef int64_t row
    plain_double(scores, n_rows, width, scale)
    for row in range(n_rows):
        normalise(<double*>scores + row * width, width, True)


cdef void softmax_zero64(void* s, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    softmax_zero_double(s, n_rows, width, scale)
    plain64(s, n_rows, width, NAN)


cdef void complements64(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    cdef double* s = <double*>scores
    cdef double score
    cdef int64_t row
    for row in range(n_rows - 1, -1, -1):
        score = s[row]
        s[2 * row], s[2 * row + 1] = 1.0 - score, score
    plain64(scores, n_rows, 2, NAN)


cdef void opposites64(void* s, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    in_float32(opposites, 2, s, n_rows, width, scale)


cdef void logistics64(void* s, int64_t n_rows, int64_t width, double scale) noexcept nogil:
    in_float32(logistics, 2, s, n_rows, width, scale)


cdef Link find_operator_link(str name, str dtype) except? NULL:
    """Null for a name that is not known."""
    cdef bint wide = dtype == "float64"
    if name == "onnx_none":
        return plain64 if wide else plain
    if name == "onnx_logistic":
        return logistic64 if wide else logistic
    if name == "onnx_probit":
        return probit64 if wide else probit
    if name == "onnx_softmax":
        return softmax_all64 if wide else softmax_all
    if name == "onnx_softmax_zero":
        return softmax_zero64 if wide else softmax_zero
    if name == "onnx_complement_pair":
        return complements64 if wide else complements
    if name == "onnx_opposite_pair":
        return opposites64 if wide else opposites
    if name == "onnx_logistic_pair":
        return logistics64 if wide else logistics
    if name == "onnx_double_none" and wide:
        return plain_double
    if name == "onnx_double_softmax_zero" and wide:
        return softmax_zero_double
    if name in ("onnx_double_logistic", "onnx_double_probit", "onnx_double_softmax") and wide:
        return find_operator_link(name.replace("_double", ""), dtype)
    return NULL


cdef int64_t linked_width(str name, int64_t width) except -1:
    """How many values the link makes of a row of `width` scores: `width` or more."""
    if not name.endswith("_pair"):
        return width
    if width != 1:
        raise ValueError(f"invalid model: the link {name!r} takes one score, not {width}")
    return 2


@cython.final
@cython.auto_pickle(False)
cdef class Linker:
    """Applies a forest's link to raw scores, for a caller that needs both from one pass."""

    cdef Link link
    cdef object dtype, empty
    cdef double scale
    cdef int64_t width, out_width, row_bytes

    def __cinit__(self, scoring):
        self.link, self.scale = find_link(scoring.link, scoring.dtype), scoring.link_scale
        self.width = scoring.n_outputs
        self.out_width = linked_width(scoring.link, self.width)
        self.dtype, self.empty = np.dtype(scoring.dtype), np.empty
        self.row_bytes = self.width * self.dtype.itemsize

    def __call__(self, raw):
        """A new matrix, with a row for each of the contiguous `raw`."""
        cdef Py_ssize_t n_rows = len(raw)
        if raw.dtype != self.dtype or raw.nbytes != n_rows * self.row_bytes:
            raise TypeError(f"expected {self.width} {self.dtype} scores in each row")
        out = self.empty((n_rows, self.out_width), self.dtype)
        cdef Py_buffer source, target
        PyObject_GetBuffer(raw, &source, PyBUF_C_CONTIGUOUS)
        try:
            PyObject_GetBuffer(out, &target, PyBUF_WRITABLE)
            memcpy(target.buf, source.buf, source.len)
            if self.link != NULL:
                self.link(target.buf, n_rows, self.width, self.scale)
            PyBuffer_Release(&target)
        finally:
            PyBuffer_Release(&source)
        return out
