"""The part of a scorer that is compiled, since each Python call shows in the time of one row."""

cimport cython

import numpy as np

cdef object ndarray = np.ndarray


@cython.auto_pickle(False)
cdef class NativeScorer:
    """Sends float matrices and records straight to the engine."""

    cdef public object engine
    cdef readonly object reader, spec, finish
    cdef Py_ssize_t most_rows
    cdef bint takes_matrices

    def __init__(self, engine, reader, spec, finish, Py_ssize_t most_rows):
        self.engine, self.spec, self.finish, self.most_rows = engine, spec, finish, most_rows
        self.reader, self.takes_matrices = reader, reader.takes_matrices

    def try_native(self, X):
        """Return the finished answer if native code alone can give it, or else None."""
        if type(X) is ndarray:
            return self.try_matrix(X if self.takes_matrices else self.reader.try_array(X))
        if type(X) is dict or (type(X) is list and starts_with_dict(X, self.most_rows)):
            return self.try_matrix(self.reader.try_records(X))
        return self.try_matrix(self.reader.try_frame(X))

    cpdef try_matrix(self, matrix):
        """Do the same for a matrix that has been through the reader, or for None."""
        if self.most_rows == 0:
            return None
        if self.finish is not None:
            if type(matrix) is not ndarray or matrix.ndim != 2 or len(matrix) > self.most_rows:
                return None
        # Tuning may put another engine in its place.
        with cython.critical_section(self):
            engine = self.engine
        try:
            scores = engine.score_if_plain(matrix, self.spec)
        except ValueError:
            # The caller's slower way raises this again, unless scikit-learn is set not to.
            return None
        return scores if scores is None or self.finish is None else self.finish(scores)


cdef bint starts_with_dict(list rows, Py_ssize_t most_rows) except -1:
    return len(rows) <= most_rows and type(next(iter(rows), None)) is dict
