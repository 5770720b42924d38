"""Reads the wire format of protocol buffers, where their own parser makes too many objects."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp
from libcpp.string cimport string
from libcpp.vector cimport vector

cdef enum:
    # The parser refuses whatever is deeper.
    MOST_NESTED = 100


def count_messages(bytes content, const int32_t[:, ::1] kinds):
    """Count the messages in one of kind 0. Any damage is for the parser to report.

    `kinds[kind, field]` is the kind of the message in that field, or -1 if it holds none.
    """
    cdef const uint8_t* start = content
    return count(start, start + len(content), kinds, 0, 0)


def match_strings(bytes message, uint64_t field, list choices, uint8_t[::1] places):
    """Write the place among `choices` of each string in a field. Say whether all have one."""
    cdef const uint8_t* at = message
    cdef const uint8_t* end = at + len(message)
    cdef uint64_t tag = 0, size = 0
    cdef Py_ssize_t place, done = 0
    cdef vector[string] words = choices
    while at < end and done < places.shape[0]:
        at = read_field(at, end, &tag, &size)
        if tag == field << 3 | 2:
            for place in range(<Py_ssize_t>words.size()):
                if words[place].size() == size and memcmp(words[place].data(), at, size) == 0:
                    places[done] = place
                    done += 1
                    break
        at += size
    return done == places.shape[0]


cdef inline const uint8_t* read_varint(
    const uint8_t* at, const uint8_t* end, uint64_t* value
) noexcept:
    cdef int shift = 0
    cdef uint64_t bits = 0
    cdef uint8_t byte = 128
    while byte >= 128 and at < end and shift < 64:
        byte = at[0]
        bits |= <uint64_t>(byte & 127) << shift
        at, shift = at + 1, shift + 7
    value[0] = bits
    return at


cdef inline const uint8_t* read_field(
    const uint8_t* at, const uint8_t* end, uint64_t* tag, uint64_t* size
) noexcept:
    """Return where a field's `size` bytes begin. A varint is skipped, and counts as none."""
    at = read_varint(at, end, tag)
    cdef uint64_t kind = tag[0] & 7
    size[0] = 8 if kind == 1 else 4 if kind == 5 else 0
    if kind == 0 or kind == 2:
        at = read_varint(at, end, size)
    size[0] = 0 if kind == 0 else min(size[0], <uint64_t>(end - at))
    return at


cdef int64_t count(
    const uint8_t* at, const uint8_t* end, const int32_t[:, ::1] kinds, int kind, int depth
) noexcept:
    cdef uint64_t tag = 0, size = 0, field
    cdef int64_t total = 1
    while at < end and depth <= MOST_NESTED:
        at = read_field(at, end, &tag, &size)
        field = tag >> 3
        if tag & 7 == 2 and field < <uint64_t>kinds.shape[1] and kinds[kind, field] >= 0:
            total += count(at, at + size, kinds, kinds[kind, field], depth + 1)
        at += size
    return total
