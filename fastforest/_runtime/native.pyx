"""The compiled parts of scorers and explainers, since each Python call shows in one row's time."""

cimport cython
cimport numpy as cnp

import numpy as np

from fastforest._runtime.routing import cheaper_twin

cnp.import_array()

cdef object ndarray = np.ndarray


@cython.auto_pickle(False)
cdef class NativeScorer:
    """Sends float matrices, records and a few sparse rows straight to the engine."""

    cdef object own_engine, score_if_plain
    cdef readonly object reader, spec, finish
    cdef Py_ssize_t most_rows
    cdef bint takes_matrices

    def __init__(self, engine, reader, spec, finish, Py_ssize_t most_rows):
        self.engine, self.spec, self.finish, self.most_rows = engine, spec, finish, most_rows
        self.reader, self.takes_matrices = reader, reader.takes_matrices

    @property
    def engine(self):
        """Tuning may put another in its place."""
        with cython.critical_section(self):
            return self.own_engine

    @engine.setter
    def engine(self, engine):
        score_if_plain = engine.score_if_plain
        with cython.critical_section(self):
            self.own_engine, self.score_if_plain = engine, score_if_plain

    @cython.binding(False)
    def try_native(self, X, /):
        """Return the finished answer if native code alone can give it, or else None."""
        matrix = try_read(self.reader, self.takes_matrices, X, self.most_rows)
        return self.score_matrix(matrix) if matrix is not None else self.try_sparse(X)

    cdef try_sparse(self, X):
        if not (self.takes_matrices and self.most_rows):
            return None
        if (table := self.reader.try_sparse(X, self.most_rows)) is None:
            return None
        n_rows, absent = len(table.bounds) - 1, self.reader.schema.conversion.sparse
        engine = cheaper_twin(self.engine, absent == "missing", n_rows, len(table.values))
        if engine is None:
            return None
        scores = np.empty((n_rows, *self.spec.row_shape), engine.forest.scoring.dtype)
        engine.score(table, self.spec, scores)
        return scores if self.finish is None else self.finish(scores)

    def try_matrix(self, matrix):
        """Do the same for a matrix that has been through the reader, or for None."""
        return self.score_matrix(matrix)

    @cython.final
    cdef inline score_matrix(self, matrix):
        if self.most_rows == 0:
            return None
        if self.finish is not None:
            if type(matrix) is not ndarray or matrix.ndim != 2 or len(matrix) > self.most_rows:
                return None
        with cython.critical_section(self):
            score_if_plain = self.score_if_plain
        try:
            scores = score_if_plain(matrix, self.spec)
        except ValueError:
            # The caller's slower way raises this again, unless scikit-learn is set not to.
            return None
        return scores if scores is None or self.finish is None else self.finish(scores)


@cython.auto_pickle(False)
cdef class NativeExplainer:
    """Takes a few rows through a SHAP kernel, whose players are the given `features`."""

    cdef object engine, reader, kernel, dtype
    cdef const Py_ssize_t[::1] features
    cdef const double[::1] bases
    cdef Py_ssize_t most_rows, n_features, first, stop
    cdef double divisor, scale
    cdef bint takes_matrices

    def __init__(
        self, engine, reader, kernel, *, most_rows, trees, factors, features, bases, width, dtype
    ):
        """A sum is divided by the first of `factors`, and multiplied by the second."""
        self.engine, self.reader, self.takes_matrices = engine, reader, reader.takes_matrices
        self.kernel, self.most_rows = kernel, most_rows
        self.features, self.bases = features, bases
        (self.first, self.stop), (self.divisor, self.scale) = trees, factors
        self.dtype, self.n_features = dtype, width

    def try_values(self, X, bint with_bases):
        """Return `shap_values`, or `contributions` if `with_bases`, or None for other input."""
        matrix = try_read(self.reader, self.takes_matrices, X, self.most_rows)
        if type(matrix) is not ndarray or matrix.ndim != 2 or not 0 < len(matrix) <= self.most_rows:
            return None
        cdef Py_ssize_t n_rows = len(matrix), n_outputs = self.bases.shape[0]
        cdef Py_ssize_t n_players = self.features.shape[0], width = self.n_features + with_bases
        cdef cnp.npy_intp[3] shape = [n_rows, n_outputs, n_players]
        cdef cnp.ndarray sums = cnp.PyArray_ZEROS(3, shape, cnp.NPY_DOUBLE, False)
        try:
            self.engine.run_kernel(
                self.kernel, matrix, sums, self.first, self.stop, False, 1, n_outputs, 1
            )
        except (TypeError, ValueError):
            return None  # The caller's slower way converts the matrix, or has the better message.
        shape[1], shape[2] = (n_outputs, width) if with_bases else (width, n_outputs)
        cdef int n_axes = 2 + (with_bases or n_outputs > 1)
        cdef cnp.ndarray answer = cnp.PyArray_ZEROS(n_axes, shape, cnp.NPY_DOUBLE, False)
        cdef const double* found = <double*>cnp.PyArray_DATA(sums)
        cdef double* cells
        cdef Py_ssize_t row, output, player, step = 1 if with_bases else n_outputs
        for row in range(n_rows):
            for output in range(n_outputs):
                cells = <double*>cnp.PyArray_DATA(answer) + row * n_outputs * width
                cells += output * (width if with_bases else 1)
                for player in range(n_players):
                    cells[self.features[player] * step] = found[player] / self.divisor * self.scale
                if with_bases:
                    cells[width - 1] = self.bases[output]
                found += n_players
        return answer if self.dtype is answer.dtype else answer.astype(self.dtype)


cdef try_read(reader, bint takes_matrices, X, Py_ssize_t most_rows):
    """Return a matrix for the engine to try, or None."""
    if type(X) is ndarray:
        return X if takes_matrices else reader.try_array(X)
    if type(X) is dict or (type(X) is list and starts_with_dict(X, most_rows)):
        return reader.try_records(X)
    return reader.try_frame(X)


cdef bint starts_with_dict(list rows, Py_ssize_t most_rows) except -1:
    return len(rows) <= most_rows and type(next(iter(rows), None)) is dict
