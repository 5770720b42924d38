"""Reads the two encodings of a model, without making an object of each number.

The UBJSON parsers on PyPI do not fit. bjdata 0.6.6 fails on the files of XGBoost 3.2. py-ubjson
0.16.1 allocates whatever count a damaged file states: 13 bytes make it ask for gigabytes.
"""

cimport cython
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport copysign, fabs
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp.string cimport string

import numpy as np

include "../decimals.pxi"
include "numbers.pxi"

cdef enum:
    MOST_NESTED = 32
    # An empty list or object takes 2 bytes in a file and 70 in Python. XGBoost's take 9 or more.
    FEWEST_BYTES_PER_CONTAINER = 8
    FREE_CONTAINERS = 4096


cdef int check_containers(Py_ssize_t count, Py_ssize_t depth, Py_ssize_t n_bytes) except -1:
    if depth > MOST_NESTED:
        raise ValueError(f"it is nested too deeply; the limit is {MOST_NESTED} levels")
    cdef Py_ssize_t limit = FREE_CONTAINERS + n_bytes // FEWEST_BYTES_PER_CONTAINER
    if count > limit:
        raise ValueError(
            f"it has more lists, objects and constants than the limit for its size, {limit:,}"
        )
    return 0


def lift_arrays(bytes text):
    """Return JSON with NaN in place of each list of numbers, and what each constant stands for.

    That is `Numbers`, or None for a NaN or Infinity of the text's own.
    """
    cdef const char* at = text
    cdef const char* end = at + len(text)
    cdef const char* copied = at
    cdef const char* after
    cdef string rest, items
    cdef uint8_t marker = 0
    cdef bytes owner
    cdef Py_ssize_t n_containers = 0, depth = 0
    lifted = []
    while at < end:
        if at[0] == c'"':
            at += 1
            while at < end and at[0] != c'"':
                at += 2 if at[0] == c"\\" else 1
        elif at[0] == c"I" or (at[0] == c"N" and at[1] == c"a"):
            lifted.append(None)
        elif at[0] == c"}" or at[0] == c"]":
            depth -= 1
        elif at[0] == c"{" or at[0] == c"[":
            n_containers, depth = n_containers + 1, depth + 1
            check_containers(n_containers, depth, len(text))
            after = read_list(at, end, items, &marker) if at[0] == c"[" else NULL
            if after:
                owner = items
                lifted.append(numbers_at(owner, owner, items.size() // 8, marker))
                rest.append(copied, at - copied).append(b"NaN")
                at, copied, depth = after - 1, after, depth - 1
        at += 1
    return rest.append(copied, end - copied), lifted


cdef inline const char* skip_space(const char* at) noexcept:
    while at[0] == c" " or at[0] == c"\n" or at[0] == c"\t" or at[0] == c"\r":
        at += 1
    return at


cdef const char* read_list(
    const char* at, const char* end, string& items, uint8_t* marker
) except? NULL:
    """Return where a list of all integers or all reals ends, or NULL for any other list."""
    cdef const char* first
    cdef const char* digits
    cdef int64_t bits
    cdef double real = 0
    cdef bint is_real
    cdef char[8] item
    cdef int index
    items.clear()
    while True:
        first = skip_space(at + 1)
        at = digits = first + (first[0] == c"-")
        bits = 0
        while c"0" <= at[0] <= c"9" and at - digits < MOST_DIGITS:
            bits = 10 * bits + (at[0] - c"0")
            at += 1
        is_real = at[0] in b".eENI"
        if is_real:
            at = read_double(first, end, &real)
            memcpy(&bits, &real, 8)
        elif first < digits:
            bits = -bits
        if at == NULL or at == digits or (items.size() and is_real != (marker[0] == c"D")):
            return NULL
        marker[0] = c"D" if is_real else c"L"
        for index in range(8):
            item[index] = <char>(<uint64_t>bits >> (56 - 8 * index))
        items.append(item, 8)
        at = skip_space(at)
        if at[0] != c",":
            return at + 1 if at[0] == c"]" else NULL


def parse_ubjson(bytes content):
    """Like `json.loads`, but an array of one numeric type is `Numbers`."""
    cdef Reader reader = Reader(content)
    value = reader.value(reader.take(1)[0], 0)
    if reader.position != reader.size:
        reader.refuse("more follows the end of the model")
    return value


@cython.final
@cython.auto_pickle(False)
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
        return integer_at(self.take(width_of(marker)), marker)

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

    cdef object value(self, uint8_t marker, int depth):
        if marker == c"[" or marker == c"{":
            return self.container(marker == c"{", depth + 1)
        if marker == c"S" or marker == c"C":
            return self.text(self.length() if marker == c"S" else 1)
        if marker in b"iUIlL":
            return self.integer(marker)
        if marker in b"dD":
            return real_at(self.take(width_of(marker)), marker)
        if marker not in b"ZTF":
            self.refuse(f"unexpected marker {bytes([marker])!r}")
        self.count_container(depth)  # A constant takes one byte in a file, and 8 in a list.
        return None if marker == c"Z" else marker == c"T"

    cdef int count_container(self, int depth) except -1:
        self.n_containers += 1
        return check_containers(self.n_containers, depth, self.size)

    cdef object container(self, bint is_object, int depth):
        self.count_container(depth)
        cdef bint is_typed = self.accept(c"$")
        cdef uint8_t marker = self.take(1)[0] if is_typed else 0
        cdef int64_t done = 0, count = self.length() if self.accept(c"#") else -1
        # A constant takes no bytes, so nothing would bound the count.
        if is_typed and (count < 0 or marker in b"ZTF"):
            self.refuse("a typed container is cut short, or has no count or no content")
        if is_typed and not is_object and width_of(marker):
            return numbers_at(self.content, self.take(count, width_of(marker)), count, marker)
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
