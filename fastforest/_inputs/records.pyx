"""`RecordReader`: turns dicts into the rows of a float matrix."""

cimport cython
cimport numpy as cnp
from cpython.dict cimport PyDict_Next
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject
from cpython.ref cimport Py_DECREF
from cpython.sequence cimport PySequence_Fast_ITEMS
from cpython.tuple cimport PyTuple_GET_ITEM

from fastforest._inputs.coders cimport Coder, read_plain

from fastforest._inputs.cells import locate_error

cnp.import_array()


cdef extern from *:
    """
    #if PY_VERSION_HEX < 0x030D0000
    static int get_item(PyObject* dict, PyObject* key, PyObject** found) {
      *found = PyDict_GetItemWithError(dict, key);
      Py_XINCREF(*found);
      return *found ? 1 : PyErr_Occurred() ? -1 : 0;
    }
    #else
    #define get_item PyDict_GetItemRef
    #endif

    static inline bool is_same_ascii(PyObject* a, PyObject* b) {
      return PyUnicode_CheckExact(a) && PyUnicode_CheckExact(b) && PyUnicode_IS_COMPACT_ASCII(a) &&
             PyUnicode_IS_COMPACT_ASCII(b) && PyUnicode_GET_LENGTH(a) == PyUnicode_GET_LENGTH(b) &&
             !memcmp(PyUnicode_DATA(a), PyUnicode_DATA(b), PyUnicode_GET_LENGTH(a));
    }

    // A batch is seldom in the cache, and the processor cannot foresee where its dicts lie.
    static inline void prefetch_keys(PyObject* record) {
    #if defined(__GNUC__) && !defined(Py_GIL_DISABLED)
      if (!PyDict_CheckExact(record)) return;
      const char* table = reinterpret_cast<char*>(reinterpret_cast<PyDictObject*>(record)->ma_keys);
      for (int line = 0; line < 5; ++line) __builtin_prefetch(table + 64 * line);
    #endif
    }
    """
    void prefetch_keys(PyObject* record)
    bint is_same_ascii(PyObject* a, PyObject* b)
    # Gives a reference of its own, which stays good if another thread changes the dict.
    int get_item(object record, object key, PyObject** found) except -1


@cython.final
@cython.auto_pickle(False)
cdef class RecordReader:
    """Reads column `i` of the matrix with `coders[i]`, from the key that `keys` has for it.

    `keys` is a `Keys`, which finds what is not in a plain dict under its usual name.
    """

    def __init__(self, keys, features, coders):
        self.keys, self.features, self.coders = keys, tuple(features), tuple(coders)
        self.names = tuple([keys.names[feature] for feature in self.features])
        self.spellings = {}
        if [isinstance(coder, Coder) for coder in self.coders] != [True] * len(self.names):
            raise TypeError("each feature needs a coder")

    cpdef try_read(self, X):
        """Return the matrix for a dict or a list of dicts, or None for any other or faulty `X`."""
        cdef cnp.ndarray matrix
        if type(X) is dict:
            matrix = self.new_matrix(1)
            return matrix if self.try_record(<dict>X, <double*>cnp.PyArray_DATA(matrix)) else None
        if type(X) is list and type(next(iter(X), None)) is dict:
            try:
                return self.read(X)
            except (TypeError, ValueError):
                pass
        return None

    cdef int try_record(self, dict record, double* out) except -1:
        """Read one row, or return False for a dict of columns or a faulty record."""
        try:
            return self.read_record(record, 0, None, out)
        except (TypeError, ValueError):
            return False

    def read(self, records):
        """Return the matrix for a sequence of mappings."""
        # Another thread may change the caller's list.
        cdef tuple held = tuple(records)
        cdef cnp.ndarray matrix = self.new_matrix(len(held))
        cdef double* out = <double*>cnp.PyArray_DATA(matrix)
        cdef Py_ssize_t row, width = len(self.names)
        cdef list spelled = list(self.names)
        for row in range(len(held)):
            if row % 4096 == 4095:
                PyErr_CheckSignals()
            if row + 2 < len(held):
                prefetch_keys(PyTuple_GET_ITEM(held, row + 2))
            self.read_record(held[row], row, spelled, out + row * width)
        return matrix

    cdef new_matrix(self, Py_ssize_t n_rows):
        cdef cnp.npy_intp[2] shape = [n_rows, len(self.names)]
        return cnp.PyArray_SimpleNew(2, shape, cnp.NPY_DOUBLE)

    cdef Py_ssize_t read_in_order(self, dict record, list spelled, double* out) noexcept:
        """Return how many columns were read by walking the dict, which beats looking keys up.

        Most records have the order of training. The walk ends at the second key in a row that
        does not fit it, and at the first value that needs Python. Records of one batch tend to
        share their keys, so `spelled`, unless it is None, keeps those that last had the names.
        """
        cdef Py_ssize_t place = 0, column = 0, width = len(self.names)
        cdef PyObject** names = PySequence_Fast_ITEMS(self.names if spelled is None else spelled)
        cdef PyObject* key
        cdef PyObject* found
        cdef bint has_skipped = False
        with cython.critical_section(record):
            while column < width and PyDict_Next(record, &place, &key, &found):
                if key != names[column]:
                    if not is_same_ascii(key, names[column]):
                        if has_skipped:
                            break
                        has_skipped = True
                        continue
                    if spelled is not None:
                        spelled[column] = <object>key
                if not read_plain(
                    <Coder>PyTuple_GET_ITEM(self.coders, column), <object>found, out + column
                ):
                    break
                column, has_skipped = column + 1, False
        return column

    cdef int read_record(self, record, Py_ssize_t row, list spelled, double* out) except -1:
        """Return False for a dict of columns, which only one that is in no batch can be."""
        cdef Py_ssize_t column
        cdef PyObject* found
        cdef Coder coder
        if type(record) is not dict:
            record = self.keys.as_dict(record, row)
        for column in range(self.read_in_order(<dict>record, spelled, out), len(self.names)):
            key, coder = self.names[column], <Coder>self.coders[column]
            if not get_item(record, key, &found):
                key = self.spellings.get(key, key)
                if not get_item(record, key, &found):
                    key = self.keys.find(record, self.features[column], row)
                    self.spellings[self.names[column]] = key
                    if not get_item(record, key, &found):
                        raise ValueError(f"Record {row} lost the key {key!r} while it was read.")
            value = <object>found
            Py_DECREF(value)
            if read_plain(coder, value, out + column):
                continue
            if spelled is None and self.keys.is_column(value):
                return False
            try:
                coder.read_any(value, out + column)
            except (TypeError, ValueError) as error:
                raise locate_error(error, value, key, row, "key") from None
        return True
