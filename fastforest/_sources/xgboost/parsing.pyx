"""Reads the two encodings of a model, with its long lists of numbers as NumPy arrays.

The UBJSON parsers on PyPI do not fit. bjdata 0.6.6 fails on the files of XGBoost 3.2. py-ubjson
0.16.1 allocates whatever count a damaged file states: 13 bytes make it ask for gigabytes.
"""

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libcpp.string cimport string
from libcpp.vector cimport vector

import numpy as np

include "../decimals.pxi"

cdef enum:
    MOST_NESTED = 32
    # An empty list or object takes 2 bytes in a file and 70 in Python. XGBoost's take 9 or more.
    FEWEST_BYTES_PER_CONTAINER = 8
    FREE_CONTAINERS = 4096
    MOST_DIGITS = 18

cdef object frombuffer = np.frombuffer
cdef object INT64 = np.dtype(np.int64), FLOAT64 = np.dtype(np.float64)
cdef dict DTYPES = {
    ord(marker): np.dtype(">" + code) for marker, code in zip("iUIlLdD", "bBhiqfd", strict=True)
}


cdef int check_containers(Py_ssize_t count, Py_ssize_t depth, Py_ssize_t n_bytes) except -1:
    if depth > MOST_NESTED:
        raise ValueError(f"it is nested too deeply; the limit is {MOST_NESTED} levels")
    cdef Py_ssize_t limit = FREE_CONTAINERS + n_bytes // FEWEST_BYTES_PER_CONTAINER
    if count > limit:
        raise ValueError(f"it has more lists and objects than the limit for its size, {limit:,}")
    return 0


def lift_arrays(bytes text):
    """Return JSON with NaN in place of each list of numbers, and what each constant stands for.

    That is an array, or None for a NaN or Infinity of the text's own.
    """
    cdef const char* at = text
    cdef const char* end = at + len(text)
    cdef const char* copied = at
    cdef const char* after
    cdef string rest
    cdef vector[int64_t] integers
    cdef vector[double] reals
    cdef Py_ssize_t n_containers = 0, depth = 0
    lifted = []
    while at < end:
        if at[0] == c'"':
            at += 1
            while at < end and at[0] != c'"':
                at += 2 if at[0] == c"\\" else 1
        elif at[0] == c"N" or at[0] == c"I":
            lifted.append(None)
        elif at[0] == c"}" or at[0] == c"]":
            depth -= 1
        elif at[0] == c"{" or at[0] == c"[":
            n_containers, depth = n_containers + 1, depth + 1
            check_containers(n_containers, depth, len(text))
            after = read_list(at, end, integers, reals) if at[0] == c"[" else NULL
            if after:
                if reals.size():
                    lifted.append(frombuffer((<char*>reals.data())[:8 * reals.size()], FLOAT64))
                else:
                    lifted.append(frombuffer((<char*>integers.data())[:8 * integers.size()], INT64))
                rest.append(copied, at - copied).append(b"NaN")
                at, copied, depth = after - 1, after, depth - 1
        at += 1
    return rest.append(copied, end - copied), lifted


cdef inline const char* skip_space(const char* at) noexcept:
    while at[0] == c" " or at[0] == c"\n" or at[0] == c"\t" or at[0] == c"\r":
        at += 1
    return at


cdef const char* read_list(
    const char* at, const char* end, vector[int64_t]& integers, vector[double]& reals
) except? NULL:
    """Return where a list of all integers or all reals ends, or NULL for any other list."""
    cdef const char* first
    cdef const char* digits
    cdef int64_t integer
    cdef double real = 0
    integers.clear()
    reals.clear()
    while True:
        first = skip_space(at + 1)
        at = digits = first + (first[0] == c"-")
        integer = 0
        while c"0" <= at[0] <= c"9" and at - digits < MOST_DIGITS:
            integer = 10 * integer + (at[0] - c"0")
            at += 1
        if at[0] in b".eENI":
            at = read_double(first, end, &real)
            reals.push_back(real)
        elif at > digits:
            integers.push_back(-integer if first < digits else integer)
        else:
            return NULL
        if at == NULL or integers.size() and reals.size():
            return NULL
        at = skip_space(at)
        if at[0] != c",":
            return at + 1 if at[0] == c"]" else NULL


def parse_ubjson(bytes content):
    """Like `json.loads`, but an array of one numeric type is a NumPy view of `content`."""
    cdef Reader reader = Reader(content)
    value = reader.value(reader.take(1)[0], 0)
    if reader.position != reader.size:
        reader.refuse("more follows the end of the model")
    return value


cdef class Reader:
    cdef bytes content
    cdef const uint8_t* origin
    cdef Py_ssize_t position, size, n_containers

    def __init__(self, bytes content):
        self.content, self.origin, self.size = content, content, len(content)

    cdef int refuse(self, str cause) except -1:
        raise ValueError(f"invalid UBJSON at byte {self.position}: {cause}")

    cdef const uint8_t* take(self, int64_t count, int64_t width=1) except NULL:
        if count > self.size or count * width > self.size - self.position:
            self.refuse("the file is cut short, or a length in it is damaged")
        self.position += count * width
        return self.origin + self.position - count * width

    cdef bint accept(self, uint8_t marker) noexcept:
        cdef bint found = self.position < self.size and self.origin[self.position] == marker
        self.position += found
        return found

    cdef int64_t integer(self, uint8_t marker) except? -1:
        cdef int index
        cdef int width = 8 if marker == c"L" else 4 if marker == c"l" else 1 + (marker == c"I")
        cdef const uint8_t* digits = self.take(width)
        cdef uint64_t bits = <uint64_t>-1 if marker != c"U" and digits[0] >> 7 else 0
        for index in range(width):
            bits = bits << 8 | digits[index]
        return <int64_t>bits

    cdef int64_t length(self) except -1:
        cdef uint8_t marker = self.take(1)[0]
        cdef int64_t length = self.integer(marker) if marker in b"iUIlL" else -1
        if length < 0:
            self.refuse("expected a length")
        return length

    cdef str text(self, int64_t size):
        cdef const uint8_t* letters = self.take(size)
        try:
            return PyUnicode_DecodeUTF8(<const char*>letters, size, NULL)
        except UnicodeDecodeError:
            self.refuse("a string is not UTF-8")

    cdef object numbers(self, dtype, int64_t count):
        start = self.take(count, dtype.itemsize) - self.origin
        return frombuffer(self.content, dtype, count, start)

    cdef object value(self, uint8_t marker, int depth):
        if marker == c"[" or marker == c"{":
            return self.container(marker == c"{", depth + 1)
        if marker == c"S" or marker == c"C":
            return self.text(self.length() if marker == c"S" else 1)
        if marker in b"iUIlL":
            return self.integer(marker)
        if marker in b"dD":
            return self.numbers(DTYPES[marker], 1).item()
        if marker not in b"ZTF":
            self.refuse(f"unexpected marker {bytes([marker])!r}")
        return None if marker == c"Z" else marker == c"T"

    cdef object container(self, bint is_object, int depth):
        self.n_containers += 1
        check_containers(self.n_containers, depth, self.size)
        cdef bint is_typed = self.accept(c"$")
        cdef uint8_t marker = self.take(1)[0] if is_typed else 0
        cdef int64_t done = 0, count = self.length() if self.accept(c"#") else -1
        # A constant takes no bytes, so nothing would bound the count.
        if is_typed and (count < 0 or marker in b"ZTF"):
            self.refuse("a typed container is cut short, or has no count or no content")
        if is_typed and not is_object and marker in DTYPES:
            return self.numbers(DTYPES[marker], count)
        items = {} if is_object else []
        while done < count if count >= 0 else not self.accept(c"}" if is_object else c"]"):
            key = self.text(self.length()) if is_object else None
            item = self.value(marker if is_typed else self.take(1)[0], depth)
            if is_object:
                (<dict>items)[key] = item
            else:
                (<list>items).append(item)
            done += 1
        return items
