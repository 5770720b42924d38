"""Coders, each of which turns the cells of one column into the numbers that the trees compare."""

cimport cython
from libc.math cimport NAN, isinf, isnan
from libc.stdint cimport int64_t, uint64_t

import numpy as np

from fastforest._inputs.cells import UnseenCategoryError, parse_category, to_number
from fastforest._model.category_values import is_null, plain_category

cdef tuple NUMPY_REALS = (float, np.float32, np.float16), NUMPY_INTEGERS = (np.integer, np.bool_)


@cython.auto_pickle(False)
cdef class Coder:
    """The base class. A `read_` method that returns False leaves its cell to `read_object`."""

    def __cinit__(self):
        self.reads_labels = type(self).read_labels is not Coder.read_labels

    cdef bint read_real(self, double value, double* out) noexcept nogil:
        return False

    cdef bint read_integer(self, int64_t value, double* out) noexcept nogil:
        return False

    cdef bint read_text(self, const char* text, Py_ssize_t size, double* out) noexcept nogil:
        return False

    cdef bint read_null(self, double* out) noexcept nogil:
        return False

    def read_object(self, value):
        """Return the number for a cell that no native method took, or say what was expected."""
        raise NotImplementedError

    def read_labels(self, Py_ssize_t n_labels, get_labels):
        """Return a number for each label of a category column, or None to read them one by one."""
        return None

    def read(self, value):
        """Return the number for any Python value."""
        cdef double number
        self.read_any(value, &number)
        return number

    cdef int read_any(self, object value, double* out) except -1:
        if read_plain(self, value, out):
            return 0
        if isinstance(value, NUMPY_REALS):
            value = float(value)
        elif is_null(value):
            value = None
        elif isinstance(value, NUMPY_INTEGERS) and not isinstance(value, np.timedelta64):
            value = value.item()
        if not read_plain(self, value, out):
            out[0] = self.read_object(value)
        return 0


@cython.auto_pickle(False)
cdef class Numbers(Coder):
    """Reads numbers. Integers are rounded to `dtype` in one step, and floats if `rounds_floats`.

    A `null` of None refuses nulls. What overflows `dtype` counts as infinite.
    """

    cdef bint narrows_floats, parses_text, allows_null, allows_nan, allows_infinity
    cdef double null

    def __init__(
        self,
        dtype,
        *,
        bint rounds_floats=False,
        bint parses_text=False,
        null=NAN,
        bint allow_nan=True,
        bint allow_infinity=True,
    ):
        self.narrows_integers = dtype == "float32"
        self.narrows_floats = self.narrows_integers and rounds_floats
        self.parses_text = parses_text
        self.allows_nan, self.allows_infinity = allow_nan, allow_infinity
        self.null = NAN if null is None else null
        self.allows_null = null is not None and (allow_nan or not isnan(self.null))
        self.keeps_numbers = (
            allow_nan and allow_infinity and self.allows_null and isnan(self.null)
        ) and not self.narrows_floats

    cdef bint read_real(self, double value, double* out) noexcept nogil:
        out[0] = <float>value if self.narrows_floats else value
        return (self.allows_nan or not isnan(value)) and (self.allows_infinity or not isinf(out[0]))

    cdef bint read_integer(self, int64_t value, double* out) noexcept nogil:
        out[0] = <double><float>value if self.narrows_integers else <double>value
        return True

    cdef bint read_null(self, double* out) noexcept nogil:
        out[0] = self.null
        return self.allows_null

    def read_object(self, value):
        cdef double number = NAN
        if value is not None:
            if self.read_real(to_number(value, self.parses_text, self.narrows_integers), &number):
                return number
        if isnan(number):
            raise ValueError("expected a number, as this model refuses input that contains NaN")
        raise ValueError("expected a finite number, not infinity or a value too large")


@cython.auto_pickle(False)
cdef class Codes(Coder):
    """Reads numbers as they are, but refuses those in `refused` by saying `expected`."""

    cdef Lookup refused
    cdef str expected

    def __init__(self, refused, expected):
        self.expected = expected
        self.refused.reserve(len(refused), seed())
        for number in refused:
            self.refused.add_real(number, 0)

    cdef bint read_real(self, double value, double* out) noexcept nogil:
        cdef bint is_refused = self.refused.find_real(value, out)
        out[0] = value
        return not is_refused

    cdef bint read_integer(self, int64_t value, double* out) noexcept nogil:
        return self.read_real(<double>value, out)

    cdef bint read_null(self, double* out) noexcept nogil:
        out[0] = NAN
        return True

    def read_object(self, value):
        cdef double number
        if self.read_real(to_number(value, False, False), &number):
            return number
        raise ValueError(self.expected)


@cython.auto_pickle(False)
cdef class Categories(Coder):
    """Reads each of `values` as its item of `outputs`, which by default is its position.

    `unseen`, `null` and `nan` are what the other cells are read as, and None refuses them. With
    `checks_type`, a number among categories of text is an error, and text among others is parsed.
    With `as_floats`, integers are compared as float64.
    """

    cdef Lookup lookup
    cdef dict outputs
    cdef readonly tuple values
    cdef double unseen, null, nan
    cdef bint allows_unseen, allows_null, allows_nan, takes_text, takes_numbers, as_floats
    cdef bint checks_type

    def __init__(
        self,
        values,
        outputs=None,
        *,
        unseen=NAN,
        null=NAN,
        nan=NAN,
        bint checks_type=True,
        bint as_floats=False,
    ):
        self.values, self.outputs = tuple(values), {}
        self.checks_type, self.as_floats = checks_type and len(self.values) > 0, as_floats
        self.allows_unseen, self.unseen = unseen is not None, NAN if unseen is None else unseen
        self.allows_null, self.null = null is not None, NAN if null is None else null
        self.allows_nan, self.nan = nan is not None, NAN if nan is None else nan
        self.takes_text = self.takes_numbers = not self.checks_type
        self.lookup.reserve(len(self.values), seed())
        self.known = &self.lookup
        if outputs is None:
            outputs = range(len(self.values))
        for value, output in zip(self.values, outputs, strict=True):
            self.add(value, output)

    cdef int add(self, value, double output) except -1:
        cdef bytes text
        if value is None:
            self.allows_null, self.null = True, output
            return 0
        if isinstance(value, str):
            self.takes_text, text = True, value.encode("utf-8", "surrogatepass")
            self.lookup.add_text(text, len(text), output)
        elif isinstance(value, float) or (self.as_floats and isinstance(value, int)):
            value = float(value)
            if value != value:
                self.allows_nan, self.nan = True, output
                return 0
            self.takes_numbers = True
            self.lookup.add_real(value, output)
        elif isinstance(value, int):
            self.takes_numbers = True
            if -(1 << <object>63) <= value < 1 << <object>63:
                self.lookup.add_integer(value, output)
        self.outputs.setdefault(value, output)
        return 0

    cdef inline bint read_unseen(self, double* out) noexcept nogil:
        out[0] = self.unseen
        return self.allows_unseen

    cdef bint read_real(self, double value, double* out) noexcept nogil:
        if isnan(value):
            out[0] = self.nan
            return self.allows_nan
        if self.lookup.find_real(value, out):
            return True
        # Larger integers are not in the native table.
        return self.takes_numbers and -2.0**63 <= value < 2.0**63 and self.read_unseen(out)

    cdef bint read_integer(self, int64_t value, double* out) noexcept nogil:
        if self.as_floats:
            return self.read_real(<double>value, out)
        if self.lookup.find_integer(value, out):
            return True
        return self.takes_numbers and self.read_unseen(out)

    cdef bint read_text(self, const char* text, Py_ssize_t size, double* out) noexcept nogil:
        return self.lookup.find_text(text, size, out) or (self.takes_text and self.read_unseen(out))

    cdef bint read_null(self, double* out) noexcept nogil:
        out[0] = self.null
        return self.allows_null

    def read_object(self, value):
        if value is None or (isinstance(value, float) and value != value):
            raise ValueError("expected a category, not a missing value")
        value = plain_category(value)
        if self.as_floats and isinstance(value, int):
            value = to_number(value, False, False)
        try:
            output = self.outputs.get(value)
        except TypeError:
            raise TypeError("expected one category") from None
        if output is None and self.checks_type:
            parsed = parse_category(value, self.values, self.takes_text, self.takes_numbers)
            if isinstance(parsed, float) and parsed != parsed:
                return self.read(parsed)
            output = self.outputs.get(parsed)
        return self.read_unknown(value) if output is None else output

    def read_unknown(self, value):
        """Return the number for a value that is none of the categories."""
        if not self.allows_unseen:
            raise UnseenCategoryError
        return self.unseen


cdef uint64_t seed():
    return <uint64_t><int64_t>hash("fastforest")
