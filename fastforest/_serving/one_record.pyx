"""The commonest request, compiled: between system calls, each Python call runs on a cold cache."""

cimport cython
cimport numpy as cnp
from libc.math cimport isfinite
from libc.string cimport memchr

import msgspec

cnp.import_array()

cdef object decode = msgspec.json.Decoder().decode, encode = msgspec.json.Encoder().encode
cdef Py_ssize_t MOST_BYTES = 2**20


@cython.final
@cython.auto_pickle(False)
cdef class OneRecord:
    """Answers a body of one record itself, and leaves all other bodies to `otherwise`.

    `score` gives a number for each of `names`, or None. With `labels`, the first name is that of
    the label, which is the one of the highest number.
    """

    cdef object score, otherwise
    cdef tuple names, labels

    def __init__(self, score, names, labels, otherwise):
        self.score, self.otherwise = score, otherwise
        self.names, self.labels = tuple(names), tuple(labels)
        if self.labels and len(self.labels) != len(self.names) - 1:
            raise ValueError("each number needs a label")

    def __call__(self, bytes body not None):
        columns = None
        if len(body) <= MOST_BYTES and not repeats(body, b"{") and not repeats(body, b"["):
            try:
                data = decode(body)
            except ValueError:
                data = None
            if type(data) is list and len(data) == 1:
                data = data[0]
            if type(data) is dict and (scores := self.score(data)) is not None:
                columns = self.lay_out(scores)
        return self.otherwise(body) if columns is None else encode(columns)

    cdef dict lay_out(self, cnp.ndarray scores):
        """Return the columns, or None for a tie, a number that JSON lacks or several rows."""
        cdef Py_ssize_t first = len(self.labels) > 0, width = len(self.names) - first
        cdef Py_ssize_t place, winner = 0
        cdef double value, highest = 0
        cdef bint is_tie = False, is_double = cnp.PyArray_TYPE(scores) == cnp.NPY_DOUBLE
        cdef void* data = cnp.PyArray_DATA(scores)
        cdef dict columns = {self.names[0]: None}
        if cnp.PyArray_SIZE(scores) != width or not cnp.PyArray_ISCARRAY_RO(scores):
            return None
        if not is_double and cnp.PyArray_TYPE(scores) != cnp.NPY_FLOAT:
            return None
        for place in range(width):
            value = (<double*>data)[place] if is_double else (<float*>data)[place]
            if not isfinite(value):
                return None
            if place == 0 or value >= highest:
                is_tie, winner, highest = place > 0 and value == highest, place, value
            columns[self.names[first + place]] = (value,)
        if first:
            if is_tie:
                return None
            columns[self.names[0]] = (self.labels[winner],)
        return columns


cdef inline bint repeats(bytes body, char mark) noexcept:
    cdef const char* start = body
    cdef const char* found = <const char*>memchr(start, mark, len(body))
    return found != NULL and memchr(found + 1, mark, len(body) - (found + 1 - start)) != NULL
