"""The part of a scorer that is compiled, since each Python call shows in the time of one row."""

cimport cython

import numpy as np

cdef object ndarray = np.ndarray


@cython.auto_pickle(False)
cdef class NativeScorer:
    """Sends data that need no conversion straight to the engine."""

    cdef public object engine
    cdef readonly object spec, finish
    cdef Py_ssize_t most_rows

    def __init__(self, engine, spec, finish, Py_ssize_t most_rows):
        self.engine, self.spec, self.finish, self.most_rows = engine, spec, finish, most_rows

    def try_native(self, X):
        """Return the finished answer if one native call can give it, or else None."""
        if self.most_rows == 0:
            return None
        if self.finish is None:
            return self.engine.score_if_plain(X, self.spec)
        if type(X) is not ndarray or X.ndim != 2 or len(X) > self.most_rows:
            return None
        scores = self.engine.score_if_plain(X, self.spec)
        return None if scores is None else self.finish(scores)
