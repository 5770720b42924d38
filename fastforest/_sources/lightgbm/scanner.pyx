"""Reads the numbers of LightGBM's tree blocks. Memory grows with the text, not with its claims."""

from libc.stdint cimport int64_t
from libc.string cimport memchr, memcmp, memcpy
from libcpp.string cimport string
from libcpp.vector cimport vector

import numpy as np

include "../decimals.pxi"

# Without std::from_chars every real number takes the GIL, and threads would only queue for it.
RELEASES_GIL = HAS_FROM_CHARS

REAL_KEYS = ("threshold", "leaf_value", "leaf_const", "leaf_coeff")
INTEGER_KEYS = (
    "num_leaves",
    "num_cat",
    "split_feature",
    "decision_type",
    "left_child",
    "right_child",
    "leaf_count",
    "is_linear",
    "cat_boundaries",
    "cat_threshold",
    "num_features",
    "leaf_features",
)
# Any other key is refused: a later LightGBM may give it a part in predictions.
UNUSED_KEYS = (
    "split_gain",
    "leaf_parent",
    "leaf_weight",
    "internal_value",
    "internal_weight",
    "internal_count",
    "shrinkage",
)

cdef enum:
    # Enough for 32 bits, and few enough that sums of counts cannot overflow.
    MOST_DIGITS = 10

cdef enum Kind:
    TREE
    REAL
    INTEGER
    UNUSED

cdef struct Field:
    string key
    Kind kind
    vector[double] reals
    vector[int64_t] integers
    vector[int64_t] counts


def scan(bytes text, Py_ssize_t start, Py_ssize_t stop):
    """Map each key to its numbers in `text[start:stop]`, and to how many each tree there has."""
    if not 0 <= start <= stop <= len(text):
        raise IndexError("the span is outside the text")
    cdef Scanner scanner = Scanner(text)
    with nogil:
        scanner.read_lines(scanner.origin + start, scanner.origin + stop)
    return scanner.arrays()


cdef inline bint is_blank(char letter) noexcept nogil:
    return letter == c" " or letter == c"\t"


cdef inline const char* skip_blanks(const char* at, const char* end) noexcept nogil:
    while at < end and is_blank(at[0]):
        at += 1
    return at


cdef inline const char* find(const char* at, const char* end, char letter) noexcept nogil:
    cdef const char* found = <const char*>memchr(at, letter, end - at)
    return found if found else end


cdef inline const char* read_integer(const char* at, const char* end, int64_t* out) noexcept nogil:
    cdef bint negative = at[0] == c"-"
    cdef const char* first = at + negative
    cdef int64_t value = 0
    at = first
    while at < end and c"0" <= at[0] <= c"9" and at - first < MOST_DIGITS:
        value = 10 * value + (at[0] - c"0")
        at += 1
    out[0] = -value if negative else value
    return at if at > first else NULL


cdef object copy_to_array(const void* items, size_t count, dtype, size_t length=0):
    """Zeros follow the items, up to `length`."""
    array = np.zeros(max(count, length), dtype)
    cdef unsigned char[::1] memory = array.view(np.uint8)
    if count:
        memcpy(&memory[0], items, count * array.itemsize)
    return array


cdef class Scanner:
    cdef bytes text
    cdef const char* origin
    cdef vector[Field] fields
    cdef size_t n_trees

    def __init__(self, bytes text):
        self.text = text
        self.origin = text
        cdef Field field
        kinds = {TREE: ["Tree"], REAL: REAL_KEYS, INTEGER: INTEGER_KEYS, UNUSED: UNUSED_KEYS}
        for kind, keys in kinds.items():
            for key in keys:
                field.key, field.kind = key.encode(), kind
                self.fields.push_back(field)

    cdef int read_lines(self, const char* at, const char* stop) except -1 nogil:
        cdef const char* end
        while at < stop:
            end = find(at, stop, c"\n")
            at = skip_blanks(at, end)
            if at < end:
                self.read_line(at, end)
            at = end + 1
        return 0

    cdef int read_line(self, const char* line, const char* end) except -1 nogil:
        cdef const char* equals = find(line, end, c"=")
        cdef Field* field = self.field_named(line, equals - line)
        if field == NULL or equals == end:
            return self.refuse(line, equals, "is not a known key of a tree")
        if field.kind == TREE:
            # Each tree takes room for all the keys, so it must have some text to show for it.
            if self.lacks(b"num_leaves", 10) or self.lacks(b"leaf_value", 10):
                return self.refuse(line, end, "follows a tree without num_leaves or leaf_value")
            self.n_trees += 1
        elif field.counts.size() >= self.n_trees:
            return self.refuse(line, equals, "comes twice in one tree")
        elif field.kind != UNUSED:
            field.counts.resize(self.n_trees - 1)
            field.counts.push_back(self.read_numbers(field, equals + 1, end))
        return 0

    cdef bint lacks(self, const char* key, size_t length) noexcept nogil:
        return self.field_named(key, length).counts.size() < self.n_trees

    cdef Field* field_named(self, const char* key, size_t length) noexcept nogil:
        cdef size_t index
        cdef Field* field
        for index in range(self.fields.size()):
            field = &self.fields[index]
            if field.key.size() == length and memcmp(field.key.data(), key, length) == 0:
                return field
        return NULL

    cdef int64_t read_numbers(self, Field* field, const char* at, const char* end) except -1 nogil:
        cdef const char* after
        cdef double real = 0
        cdef int64_t integer = 0, count = 0
        at = skip_blanks(at, end)
        while at < end:
            if field.kind == REAL:
                after = read_double(at, end, &real)
                field.reals.push_back(real)
            else:
                after = read_integer(at, end, &integer)
                field.integers.push_back(integer)
            if after == NULL or after < end and not is_blank(after[0]):
                if field.kind == REAL:
                    return self.refuse(at, find(at, end, c" "), "is not a number")
                return self.refuse(at, find(at, end, c" "), "is not a 32-bit integer")
            at = skip_blanks(after, end)
            count += 1
        return count

    cdef int refuse(self, const char* at, const char* end, const char* problem) except -1 with gil:
        line = self.text.count(b"\n", 0, at - self.origin) + 1
        word = at[:min(end - at, 40)].decode("utf-8", "replace")
        raise ValueError(f"invalid model: {word!r} on line {line} {problem.decode('ascii')}")

    cdef dict arrays(self):
        cdef size_t index
        cdef Field* field
        arrays = {}
        for index in range(self.fields.size()):
            field = &self.fields[index]
            if field.kind == REAL:
                values = copy_to_array(field.reals.data(), field.reals.size(), np.float64)
            elif field.kind == INTEGER:
                values = copy_to_array(field.integers.data(), field.integers.size(), np.int64)
            else:
                continue
            counts = copy_to_array(field.counts.data(), field.counts.size(), np.int64, self.n_trees)
            arrays[field.key.decode("ascii")] = values, counts
        return arrays
