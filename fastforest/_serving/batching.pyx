"""Scores together the single records that arrive in one turn of the event loop.

Between system calls, the trees and the code run on a cold cache, and push the server out of it.
A batch pays for that once. No request waits for others to arrive.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport isfinite
from libc.stdlib cimport atoll
from libc.string cimport memchr

import msgspec

from fastforest._serving.limits import SMALL_BODY_BYTES

cnp.import_array()

cdef object decode = msgspec.json.Decoder().decode, encode = msgspec.json.Encoder().encode
cdef Py_ssize_t MOST_BYTES = SMALL_BODY_BYTES
cdef str ANSWER = "fastforest.answer"


@cython.final
@cython.auto_pickle(False)
cdef class Batcher:
    """Answers requests to `/predict` of one sound record. Only one thread may use it.

    `score` takes records and gives each a number for each of `names`, or gives None. With
    `labels`, the first name is that of the label, which is the one of the highest number.
    """

    cdef object score
    cdef tuple names, labels
    cdef list waiting

    def __init__(self, score, names, labels):
        self.score, self.names, self.labels, self.waiting = score, tuple(names), tuple(labels), []
        if self.labels and len(self.labels) != len(self.names) - 1:
            raise ValueError("each number needs a label")

    def offer(self, dict scope not None, bytes part not None):
        """Keep a request for the next batch, if this part of its body may be all of one record."""
        if (
            self.score is not None
            and len(part) <= MOST_BYTES
            and scope["path"] == "/predict"
            and scope["method"] == "POST"
            and is_whole_body(part, scope["headers"])
            and not repeats(part, b"{")
            and not repeats(part, b"[")
        ):
            self.waiting.append((scope, part))

    def answer(self, dict scope not None):
        """Score the requests that are waiting, and return this one's answer if it has one."""
        if self.waiting:
            self.answer_waiting()
        return scope.get(ANSWER)

    cdef answer_waiting(self):
        cdef list waiting = self.waiting, scopes = [], records = []
        self.waiting = []
        for scope, body in waiting:
            try:
                data = decode(body)
            except (msgspec.DecodeError, ValueError):  # In msgspec 0.19 they are unrelated.
                continue
            if type(data) is list and len(data) == 1:
                data = data[0]
            if type(data) is dict:
                scopes.append(scope)
                records.append(data)
        if records and not self.try_answer(scopes, records) and len(records) > 1:
            # A faulty record must not send the others the slow way.
            for scope, record in zip(scopes, records):
                self.try_answer([scope], [record])

    cdef bint try_answer(self, list scopes, list records) except -1:
        """Put the answers in the scopes, and return whether the records could be scored."""
        cdef Py_ssize_t row, width = len(self.names) - (len(self.labels) > 0)
        cdef cnp.ndarray scores
        try:
            found = self.score(records)
        except (TypeError, ValueError, OverflowError):
            return False
        if found is None:
            return False
        scores = cnp.PyArray_FROM_OTF(found, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
        if cnp.PyArray_SIZE(scores) != len(records) * width:
            return False
        for row in range(len(scopes)):
            columns = self.lay_out(<double*>cnp.PyArray_DATA(scores) + row * width, width)
            if columns is not None:
                scopes[row][ANSWER] = encode(columns)
        return True

    cdef dict lay_out(self, const double* scores, Py_ssize_t width):
        """Return one row's columns, or None for a tie or a number that JSON lacks."""
        cdef Py_ssize_t place, winner = 0, first = len(self.labels) > 0
        cdef bint is_tie = False
        cdef dict columns = {self.names[0]: None}
        for place in range(width):
            if not isfinite(scores[place]):
                return None
            if place and scores[place] >= scores[winner]:
                is_tie, winner = scores[place] == scores[winner], place
            columns[self.names[first + place]] = (scores[place],)
        if first:
            if is_tie:
                return None
            columns[self.names[0]] = (self.labels[winner],)
        return columns


cdef bint is_whole_body(bytes part, list headers) except -1:
    cdef bytes name, value
    cdef bint is_whole = False
    for name, value in headers:
        if name == b"content-encoding":
            return False
        if name == b"content-length":
            is_whole = atoll(value) == len(part)
    return is_whole


cdef inline bint repeats(bytes body, char mark) noexcept:
    cdef const char* start = body
    cdef const char* found = <const char*>memchr(start, mark, len(body))
    return found != NULL and memchr(found + 1, mark, len(body) - (found + 1 - start)) != NULL
