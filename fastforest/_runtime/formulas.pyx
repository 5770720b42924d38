"""Evaluates the formulas of a head. Values are held as float64, and rounded as the source's are."""

cimport cython
cimport numpy as cnp
from libc.math cimport exp, expf, log, log1p, log1pf, logf
from libc.string cimport memcpy

import numpy as np

from fastforest._engine.numpy_links import NUMPY_LINKS
from fastforest._runtime import order_statistics

cnp.import_array()

cdef enum Code:
    OTHER, SELECT, ADD, MULTIPLY, DIVIDE, SIGMOID, INTERPOLATE, CAP_AT_ONE, ABOVE, AT_LEAST
    PAIR, LOOK_UP, ARGMAX, NORMALIZE, CLIP, LOGIT

_CODES = {
    "select": SELECT,
    "add": ADD,
    "multiply": MULTIPLY,
    "divide": DIVIDE,
    "sigmoid": SIGMOID,
    "logit": LOGIT,
    "clip": CLIP,
    "interpolate": INTERPOLATE,
    "interpolate_by_weights": INTERPOLATE,
    "cap_at_one": CAP_AT_ONE,
    "above": ABOVE,
    "at_least": AT_LEAST,
    "pair": PAIR,
    "look_up": LOOK_UP,
    "argmax": ARGMAX,
    "normalize": NORMALIZE,
    "normalize_by_column": NORMALIZE,
}
# These run in NumPy as the source's do, since its functions differ from libm's in the last bit.
_IN_NUMPY = {
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "square": np.square,
    "row_sum": lambda matrix: np.add.reduce(matrix, 1, keepdims=True),
    "softmax": lambda matrix: NUMPY_LINKS["numpy_softmax"](matrix, 1.0),
    "softmax_by_column": lambda matrix: NUMPY_LINKS["numpy_softmax_by_column"](matrix, 1.0),
    "log_ratios": lambda matrix: np.log(matrix / np.exp(np.log(matrix).mean(1, keepdims=True))),
}


cdef inline double* cells(cnp.ndarray matrix) noexcept:
    return <double*>cnp.PyArray_DATA(matrix)


cdef inline cnp.ndarray new_matrix(cnp.npy_intp n_rows, cnp.npy_intp width):
    cdef cnp.npy_intp[2] shape = [n_rows, width]
    return cnp.PyArray_ZEROS(2, shape, cnp.NPY_DOUBLE, 0)


cdef cnp.ndarray as_matrix(scores):
    """Return `scores` as a contiguous float64 matrix, which may share their memory."""
    cdef int flags = cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_FORCECAST
    cdef cnp.ndarray array = cnp.PyArray_FROM_OTF(scores, cnp.NPY_DOUBLE, flags)
    if array.ndim == 2:
        return array
    cdef cnp.npy_intp[2] shape = [array.shape[0], 1]
    if array.ndim == 3:
        shape[1] = array.shape[1] * array.shape[2]
    return reshaped(array, shape, 2)


cdef inline object reshaped(cnp.ndarray array, cnp.npy_intp* shape, int ndim):
    cdef cnp.PyArray_Dims dims
    dims.ptr, dims.len = shape, ndim
    return cnp.PyArray_Newshape(array, &dims, cnp.NPY_CORDER)


cdef inline double rounded(double value, bint single) noexcept nogil:
    # One float64 operation on float32 values, rounded, is the float32 operation.
    return <float>value if single else value


cdef inline double logit(double p, double low, double high, bint single) noexcept nogil:
    """Follow SciPy, which takes a more exact way for `p` from `low` to `high`."""
    cdef double odds, distance = 2 * (p - 0.5)
    if low <= p <= high:
        if single:
            return log1pf(<float>distance) - log1pf(<float>-distance)
        return log1p(distance) - log1p(-distance)
    odds = p / rounded(1 - p, single)
    return logf(<float>odds) if single else log(odds)


cdef inline double interpolated(
    double x, const double* xs, const double* ys, Py_ssize_t n, bint single, bint by_weights
) noexcept nogil:
    """Follow NumPy's `interp` in float64 and SciPy's in float32, which differ on the knots."""
    if n == 1 or x != x:
        return ys[0] if x == x else x
    x = min(max(rounded(x, single), xs[0]), xs[n - 1])
    cdef Py_ssize_t half, low = 0
    if not single and x == xs[n - 1]:
        return ys[n - 1]
    n -= 1
    while n > 1:
        half = n // 2
        low += half * ((xs[low + half] < x) | ((xs[low + half] == x) & (not single)))
        n -= half
    if not single and x == xs[low]:
        return ys[low]
    cdef double span = rounded(xs[low + 1] - xs[low], single), past = rounded(x - xs[low], single)
    cdef double slope, upper, lower
    if by_weights:
        upper = rounded(past / span, single) * ys[low + 1]
        lower = rounded(rounded(xs[low + 1] - x, single) / span, single) * ys[low]
        return rounded(rounded(upper, single) + rounded(lower, single), single)
    slope = rounded(rounded(ys[low + 1] - ys[low], single) / span, single)
    return rounded(rounded(slope * past, single) + ys[low], single)


@cython.final
@cython.auto_pickle(False)
cdef class Step:
    """One operation, ready to run."""

    cdef object operation, function
    cdef Code code
    cdef bint single, sums_in_pairs, by_weights
    cdef double* constants[3]
    cdef Py_ssize_t sizes[3]

    def __cinit__(self, operation):
        self.operation, name, arrays = operation, operation.name, operation.constants
        self.code, self.single = _CODES.get(name, OTHER), operation.dtype == "float32"
        self.sums_in_pairs, self.by_weights = name == "normalize", name == "interpolate_by_weights"
        if self.code == OTHER:
            self.function = _IN_NUMPY.get(name) or order_statistics.prepare(name, *arrays)
            return
        for index, array in enumerate(arrays):
            self.constants[index], self.sizes[index] = cells(array), len(array)
            self.require(len(array) > 0 and array.dtype == np.float64 and array.flags.c_contiguous)
        if self.code == INTERPOLATE:
            self.require(self.sizes[1] == self.sizes[2])
        if self.code in (SELECT, INTERPOLATE, LOOK_UP):
            self.require(np.all((-1 <= arrays[0]) & (arrays[0] <= 2**16)))

    cdef int require(self, bint holds) except -1:
        if not holds:
            raise ValueError(f"invalid model: the operation {self.operation.name} does not fit")
        return 0

    cdef cnp.ndarray run(self, cnp.ndarray matrix):
        """Return the result, for which `matrix` may be overwritten."""
        if self.code == OTHER:
            return as_matrix(self.function(matrix.astype(np.float32) if self.single else matrix))
        if self.code in (SELECT, PAIR, LOOK_UP, ARGMAX):
            return self.change_width(matrix)
        if self.code == NORMALIZE:
            self.normalize(matrix)
        elif self.code == INTERPOLATE:
            self.interpolate(matrix)
        else:
            self.map_cells(matrix)
        return matrix

    cdef int map_cells(self, cnp.ndarray matrix) except -1:
        cdef Py_ssize_t _, column, width = matrix.shape[1], step = self.sizes[0] > 1
        self.require(not step or self.sizes[0] == width)
        cdef double* cell = cells(matrix)
        cdef double x, constant = 0
        cdef float one = 1
        for _ in range(matrix.shape[0]):
            for column in range(width):
                x = cell[0]
                if self.sizes[0]:
                    constant = self.constants[0][column * step]
                if self.code == ADD:
                    x += constant
                elif self.code == MULTIPLY:
                    x *= constant
                elif self.code == DIVIDE:
                    x /= constant
                elif self.code == SIGMOID and self.single:
                    x = one / (one + expf(<float>-x))
                elif self.code == SIGMOID:
                    x = 1 / (1 + exp(-x))
                elif self.code == LOGIT:
                    x = logit(x, constant, self.constants[1][0], self.single)
                elif self.code == CLIP:
                    x = min(max(x, constant), self.constants[1][0]) if x == x else x
                elif self.code == CAP_AT_ONE:
                    x = 1 if 1 < x <= 1 + 1e-5 else x
                else:
                    x = x > constant if self.code == ABOVE else x >= constant
                cell[0] = rounded(x, self.single)
                cell += 1
        return 0

    cdef int interpolate(self, cnp.ndarray matrix) except -1:
        cdef Py_ssize_t row, width = matrix.shape[1], column = <Py_ssize_t>self.constants[0][0]
        self.require(0 <= column < width)
        cdef double* first = cells(matrix) + column
        cdef const double* xs = self.constants[1]
        cdef const double* ys = self.constants[2]
        for row in range(matrix.shape[0]):
            first[row * width] = interpolated(
                first[row * width], xs, ys, self.sizes[1], self.single, self.by_weights
            )
        return 0

    cdef int normalize(self, cnp.ndarray matrix) except -1:
        cdef Py_ssize_t row, column, width = matrix.shape[1]
        cdef cnp.ndarray totals = None
        # NumPy adds up fewer than eight numbers from left to right too.
        if self.sums_in_pairs and width >= 8:
            totals = as_matrix(matrix.astype(self.operation.dtype).sum(axis=1))
        cdef double* values = cells(matrix)
        cdef double total
        for row in range(matrix.shape[0]):
            total = 0
            for column in range(width):
                total = rounded(total + values[column], self.single)
            if totals is not None:
                total = cells(totals)[row]
            for column in range(width):
                values[column] = (
                    rounded(values[column] / total, self.single) if total else self.constants[0][0]
                )
            values += width
        return 0

    cdef cnp.ndarray change_width(self, cnp.ndarray matrix):
        cdef Py_ssize_t _, column, place, width = matrix.shape[1], new_width = 1
        if self.code == SELECT:
            new_width = self.sizes[0]
            for column in range(new_width):
                self.require(self.constants[0][column] < width)
        elif self.code != ARGMAX:
            new_width = 2 if self.code == PAIR else <Py_ssize_t>self.constants[0][0]
            self.require(width == 1 and new_width > 0)
        cdef cnp.ndarray result = new_matrix(matrix.shape[0], new_width)
        cdef const double* old = cells(matrix)
        cdef double* new = cells(result)
        for _ in range(matrix.shape[0]):
            if self.code == SELECT:
                for column in range(new_width):
                    place = <Py_ssize_t>self.constants[0][column]
                    new[column] = old[place] if place >= 0 else 0
            elif self.code == PAIR:
                new[0], new[1] = rounded(1 - old[0], self.single), old[0]
            elif self.code == LOOK_UP:
                self.require(0 <= old[0] < self.sizes[1] // new_width)
                place = <Py_ssize_t>old[0] * new_width
                memcpy(new, self.constants[1] + place, new_width * sizeof(double))
            else:
                place = 0
                for column in range(1, width):
                    # As in NumPy, the first NaN wins.
                    if not old[column] <= old[place] and old[place] == old[place]:
                        place = column
                new[0] = place
            old += width
            new += new_width
        return result


@cython.final
@cython.auto_pickle(False)
cdef class Program:
    """Runs operations in turn. It may overwrite its argument, and returns a float64 matrix."""

    cdef list steps

    def __cinit__(self, operations):
        self.steps = [Step(operation) for operation in operations]

    cpdef cnp.ndarray run(self, scores):
        cdef cnp.ndarray matrix = as_matrix(scores)
        for step in self.steps:
            matrix = (<Step>step).run(matrix)
        return matrix


@cython.auto_pickle(False)
cdef class Evaluator:
    """Gives the value of a formula, from a scorer for each of its terms."""

    cdef list scorers, native_calls, matrix_calls
    cdef object read_once
    cdef Program program
    cdef object finish
    cdef bint adds, single_sum, single_answer
    cdef cnp.npy_intp[3] shape
    cdef Py_ssize_t ndim, width

    def __init__(self, formula, list scorers, finish, read_once=None):
        """`read_once` gives the one matrix that all the scorers take for some data, or None."""
        self.read_once, self.matrix_calls = read_once, [scorer.try_matrix for scorer in scorers]
        self.scorers, self.native_calls = scorers, [scorer.try_native for scorer in scorers]
        self.program, self.finish = Program(formula.operations), finish
        self.adds, self.single_sum = formula.combine == "sum", formula.sum_dtype == "float32"
        self.single_answer = formula.dtype == "float32"
        self.ndim, self.width = 1 + len(formula.row_shape), 1
        for axis, size in enumerate(formula.row_shape, 1):
            if not 0 < size <= 2**24:
                raise ValueError("invalid model: a formula of its head has an impossible shape")
            self.shape[axis] = size
            self.width *= size

    def try_native(self, X):
        """Return the finished answer if one native call can give it, or else None."""
        if self.read_once is None:
            return self.evaluate(self.native_calls, X)
        return self.try_matrix(self.read_once(X))

    cpdef try_matrix(self, matrix):
        """Do the same for a matrix that has been through the shared reader, or for None."""
        return None if matrix is None else self.evaluate(self.matrix_calls, matrix)

    def score(self, X):
        """Return the finished answer for any data."""
        return self.evaluate(self.scorers, X)

    cpdef evaluate(self, list calls, X):
        """Return the finished answer, or None as soon as one of `calls` gives None for `X`."""
        cdef cnp.ndarray part, total = None
        cdef list parts = []
        for call in calls:
            scores = call(X)
            if scores is None:
                return None
            part = as_matrix(scores)
            if not self.adds:
                parts.append(part)
                continue
            if total is None:
                total = new_matrix(part.shape[0], part.shape[1])
            self.add(total, part)
        if not self.adds:
            total = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)
        total = self.program.run(total)
        if total.shape[1] != self.width:
            raise ValueError("invalid model: a formula of its head gives rows of another shape")
        cdef cnp.npy_intp[3] shape = self.shape
        shape[0] = total.shape[0]
        answer = reshaped(total, shape, self.ndim)
        if self.single_answer:
            answer = cnp.PyArray_Cast(answer, cnp.NPY_FLOAT)
        return answer if self.finish is None else self.finish(answer)

    cdef int add(self, cnp.ndarray total, cnp.ndarray part) except -1:
        if part.shape[0] != total.shape[0] or part.shape[1] != total.shape[1]:
            raise ValueError("invalid model: the terms of a sum in its head differ in shape")
        cdef Py_ssize_t cell
        cdef double* sums = cells(total)
        cdef const double* terms = cells(part)
        for cell in range(total.shape[0] * total.shape[1]):
            sums[cell] = rounded(sums[cell] + terms[cell], self.single_sum)
        return 0
