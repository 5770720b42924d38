"""`ZipMap`: the operator that makes a dict of each row's scores."""

cimport cython

import numpy as np


@cython.final
@cython.auto_pickle(False)
cdef class ZipMap:
    """Takes distinct keys. As in onnxruntime, its maps are sorted by key."""

    cdef tuple keys
    cdef Py_ssize_t[::1] columns

    def __init__(self, keys):
        order = sorted(range(len(keys)), key=keys.__getitem__)
        self.columns, self.keys = np.array(order, np.intp), tuple(sorted(keys))

    def __call__(self, scores):
        cdef Py_ssize_t row, place, width = len(self.keys)
        cdef const float[:, :] rows = scores.reshape(1, -1) if scores.ndim == 1 else scores
        if rows.shape[1] != width:
            raise ValueError(f"a ZipMap has {width} labels, but is given {rows.shape[1]} scores")
        cdef list maps = []
        cdef dict own
        for row in range(rows.shape[0]):
            own = {}
            for place in range(width):
                own[self.keys[place]] = rows[row, self.columns[place]]
            maps.append(own)
        return maps
