"""`Columns`: views of a table's columns where they lie, which coders read without Python."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_INCREF
from cpython.slice cimport PySlice_GetIndicesEx
from cpython.unicode cimport PyUnicode_Check, PyUnicode_DecodeUTF8
from libc.math cimport NAN
from libc.stdint cimport (
    INT64_MAX,
    int8_t,
    int16_t,
    int32_t,
    int64_t,
    uint8_t,
    uint16_t,
    uint32_t,
    uint64_t,
)
from libc.string cimport memcpy, memset, strcmp, strrchr
from libcpp.string cimport string
from libcpp.vector cimport vector

from fastforest._inputs.coders cimport Coder, Lookup, read_plain

import weakref
from functools import partial

import numpy as np

from fastforest._inputs import column_types
from fastforest._inputs.arrow_cells import ArrowCells
from fastforest._inputs.cells import locate_error
from fastforest._model.category_values import is_null

cnp.import_array()

include "pieces.pxi"
include "arrow.pxi"
include "building.pxi"
include "private.pxi"
include "gathering.pxi"

# Winning the GIL back can take milliseconds, so it is kept for less work than this.
cdef int64_t RELEASE_GIL_FROM = 16384


@cython.final
@cython.auto_pickle(False)
cdef class Columns(ColumnBuilder):
    """The columns of one call. `get_names` returns their labels, for errors."""

    cdef public object get_names
    # Of a gathered frame: something hashable that is equal only for equal labels.
    cdef readonly object names_key

    cpdef read(self, tuple columns, tuple coders, int64_t start, int64_t stop):
        """Return a matrix of rows `start:stop`, with `coders[i]` applied to `columns[i]`."""
        cdef cnp.npy_intp[2] shape = [stop - start, len(columns)]
        cdef cnp.ndarray matrix = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, True)
        cdef double* out = <double*>cnp.PyArray_DATA(matrix)
        cdef Py_ssize_t index
        self.check(columns, coders, start, stop)
        for index in range(len(columns)):
            self.fill(columns[index], coders[index], start, stop, out + index * shape[0])
        return matrix

    def read_vectors(self, tuple columns, tuple coders, int64_t start, int64_t stop):
        """Return what `read` does as a tuple of vectors, in which floats stay where they are."""
        cdef cnp.npy_intp n_rows = stop - start
        self.check(columns, coders, start, stop)
        vectors = []
        for index in range(len(columns)):
            cells = self.view(columns[index], coders[index], start, stop)
            if cells is None:
                cells = cnp.PyArray_EMPTY(1, &n_rows, cnp.NPY_DOUBLE, False)
                out = <double*>cnp.PyArray_DATA(cells)
                self.fill(columns[index], coders[index], start, stop, out)
            vectors.append(cells)
        return tuple(vectors)

    def values(self, Py_ssize_t column, int64_t stop=INT64_MAX):
        """Return the first cells of a column as Python values."""
        cdef Column* held = &self.columns.at(column)
        cdef Py_ssize_t index
        cdef int64_t row
        values = []
        for index in range(held.first_piece, held.stop_piece):
            for row in range(min(self.pieces[index].n_rows, stop - len(values))):
                values.append(self.value(&self.pieces[index], row))
        return values

    cdef int check(self, tuple columns, tuple coders, int64_t start, int64_t stop) except -1:
        if len(columns) != len(coders) or not 0 <= start <= stop <= max(self.n_rows, 0):
            raise IndexError("the rows or columns asked for do not exist")
        return 0

    cdef object value(self, const Piece* piece, int64_t row):
        value = value_at(piece, row)
        if piece.labels < 0 or value is None:
            return value
        cdef const Piece* labels = &self.labels[piece.labels]
        return value_at(labels, value) if 0 <= value < labels.n_rows else None

    cdef object view(self, Py_ssize_t column, Coder coder, int64_t start, int64_t stop):
        cdef Column* held = &self.columns.at(column)
        if held.stop_piece != held.first_piece + 1 or coder is None or not coder.keeps_numbers:
            return None
        cdef const Piece* piece = &self.pieces[held.first_piece]
        if piece.storage > FLOAT32 or piece.validity != NULL or piece.mask != NULL:
            return None
        kind = cnp.NPY_DOUBLE if piece.storage == FLOAT64 else cnp.NPY_FLOAT
        return view_of(self, piece.data + start * piece.stride, stop - start, piece.stride, kind)

    cdef int fill(
        self, Py_ssize_t column, Coder coder, int64_t start, int64_t stop, double* out
    ) except -1:
        cdef Column* held = &self.columns.at(column)
        cdef Py_ssize_t index = held.first_piece
        cdef int64_t first = 0, row = start, n
        cdef const Piece* piece
        if coder is None or (index == held.stop_piece and start < stop):
            raise TypeError(f"column {column} is absent, or has no coder")
        while row < stop:
            piece = &self.pieces[index]
            n = min(stop, first + piece.n_rows) - row
            if n > 0:
                try:
                    if piece.labels < 0:
                        self.code(piece, coder, row - first, n, out + row - start)
                    else:
                        self.code_labels(piece, coder, row - first, n, out + row - start)
                except CellError as error:
                    cause, value, at = error.args
                    name = self.get_names()[column]
                    raise locate_error(cause, value, name, first + at, "column") from None
                row += n
            first, index = first + piece.n_rows, index + 1
        return 0

    cdef int code(
        self, const Piece* piece, Coder coder, int64_t first, int64_t n, double* out
    ) except -1:
        cdef int64_t done = 0
        cdef Piece part
        if piece.storage == SLICES:
            array = slice_of(piece, first, n)
            part = array_piece(array, 0)
            part.validity, part.first_bit = piece.validity, piece.first_bit + first
            if piece.mask != NULL:
                part.mask = piece.mask + first * piece.mask_stride
                part.mask_stride = piece.mask_stride
            try:
                return self.code(&part, coder, 0, n, out)
            except CellError as error:
                raise CellError(*error.args[:2], first + error.args[2]) from None
        if piece.storage == OBJECTS:
            return code_objects(piece, coder, first, n, out)
        if n >= RELEASE_GIL_FROM:
            with nogil:
                done = code_natively(piece, coder, first, n, out)
        while done < n:
            done += code_natively(piece, coder, first + done, n - done, out + done)
            if done < n:
                read_cell(coder, value_at(piece, first + done), first + done, out + done)
                done += 1
        return 0

    cdef int code_labels(
        self, const Piece* shared, Coder coder, int64_t first, int64_t n, double* out
    ) except -1:
        """Read a category column. A label is read when a row first has it, and so may be junk."""
        cdef Piece piece = shared[0]
        cdef const Piece* labels = &self.labels[piece.labels]
        cdef int64_t i, index, n_labels = labels.n_rows
        # The last item is for nulls. Remembering does not pay for a few rows of many labels.
        cdef vector[double] numbers
        cdef vector[char] is_known
        given = None
        if coder.reads_labels:
            given = coder.read_labels(n_labels, partial(self.list_labels, piece.labels))
        cdef bint remembers = given is not None or n_labels < 16 * n - 16
        if remembers:
            numbers.resize(n_labels + 1)
            is_known.resize(n_labels + 1)
        if given is not None:
            copy_given(given, n_labels, numbers.data(), is_known.data())
        for i in range(n):
            index = -1 if is_null_at(&piece, first + i) else integer_at(&piece, first + i)
            if index < -1 or index >= n_labels:
                raise CellError(ValueError("expected the index of a category"), index, first + i)
            index = n_labels if index < 0 else index
            if remembers and is_known[index]:
                out[i] = numbers[index]
                continue
            if index == n_labels:
                read_cell(coder, None, first + i, out + i)
            elif labels.storage in (OBJECTS, SLICES):
                read_cell(coder, value_at(labels, index), first + i, out + i)
            elif not code_natively(labels, coder, index, 1, out + i):
                read_cell(coder, value_at(labels, index), first + i, out + i)
            if remembers:
                numbers[index], is_known[index] = out[i], True
        return 0

    def list_labels(self, Py_ssize_t index):
        cdef const Piece* labels = &self.labels.at(index)
        return [value_at(labels, row) for row in range(labels.n_rows)]


class CellError(Exception):
    """Carries a coder's error, the value and its row to where the column is known."""


cdef inline int read_cell(Coder coder, value, int64_t row, double* out) except -1:
    if not read_plain(coder, value, out):
        try:
            coder.read_any(value, out)
        except (TypeError, ValueError) as error:
            raise CellError(error, value, row) from None
    return 0


cdef int code_objects(
    const Piece* piece, Coder coder, int64_t first, int64_t n, double* out
) except -1:
    cdef int64_t i
    for i in range(n):
        read_cell(coder, value_at(piece, first + i), first + i, out + i)
    return 0


cdef int copy_given(given, int64_t n_labels, double* numbers, char* is_known) except -1:
    cdef cnp.ndarray array = np.ascontiguousarray(given, np.float64).reshape(n_labels)
    memcpy(numbers, cnp.PyArray_DATA(array), n_labels * sizeof(double))
    memset(is_known, True, n_labels)
    return 0
