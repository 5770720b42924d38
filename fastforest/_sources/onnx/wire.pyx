"""Counts the messages in protocol buffers, each of which takes far more room once it is parsed."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

cdef enum:
    # The parser refuses whatever is deeper.
    MOST_NESTED = 100


def count_messages(bytes content, const int32_t[:, ::1] kinds):
    """Count those in a message of kind 0, up to any damage, which is for the parser to report.

    `kinds[kind, field]` is the kind of the message in that field, or -1 if it holds none.
    """
    cdef const uint8_t* start = content
    return count(start, start + len(content), kinds, 0, 0)


cdef inline const uint8_t* read_varint(
    const uint8_t* at, const uint8_t* end, uint64_t* value
) noexcept:
    cdef int shift = 0
    value[0] = 0
    while at < end and shift < 64:
        value[0] |= <uint64_t>(at[0] & 127) << shift
        at, shift = at + 1, shift + 7
        if at[-1] < 128:
            break
    return at


cdef int64_t count(
    const uint8_t* at, const uint8_t* end, const int32_t[:, ::1] kinds, int kind, int depth
) noexcept:
    cdef uint64_t tag = 0, size = 0, field
    cdef int64_t total = 1
    while at < end and depth <= MOST_NESTED:
        at = read_varint(at, end, &tag)
        field, size = tag >> 3, 8 if tag & 7 == 1 else 4 if tag & 7 == 5 else 0
        if tag & 7 == 0 or tag & 7 == 2:
            at = read_varint(at, end, &size)
        if tag & 7 == 0:
            continue
        if size > <uint64_t>(end - at):
            break
        if tag & 7 == 2 and field < <uint64_t>kinds.shape[1] and kinds[kind, field] >= 0:
            total += count(at, at + size, kinds, kinds[kind, field], depth + 1)
        at += size
    return total
