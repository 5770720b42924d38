# Lists of numbers, which stay as bytes until the same list of all trees is joined into one array.

# The only float32 whose shortest decimal rounds to its neighbour when it goes through float64.
cdef double ROUNDS_TWICE = 7.038531e-26
cdef float ROUNDED_ONCE = np.uint32(0x15AE43FD).view(np.float32)

cdef enum:
    MOST_DIGITS = 18

ctypedef fused Number:
    int64_t
    float


@cython.final
@cython.no_gc
@cython.auto_pickle(False)
cdef class Numbers:
    """Numbers as UBJSON stores them: big-endian, and of the type that `marker` names."""

    cdef bytes owner
    cdef const uint8_t* start
    cdef Py_ssize_t count
    cdef uint8_t marker


cdef Numbers numbers_at(bytes owner, const uint8_t* start, Py_ssize_t count, uint8_t marker):
    cdef Numbers numbers = Numbers.__new__(Numbers)
    numbers.owner, numbers.start, numbers.count, numbers.marker = owner, start, count, marker
    return numbers


cdef inline int width_of(uint8_t marker) noexcept:
    """Return the bytes of a number, or 0 if the marker is not a number's."""
    return 8 if marker in b"LD" else 4 if marker in b"ld" else 2 if marker == c"I" else (
        marker in b"iU"
    )


cdef inline uint32_t word_at(const uint8_t* at) noexcept:
    return <uint32_t>at[0] << 24 | <uint32_t>at[1] << 16 | <uint32_t>at[2] << 8 | at[3]


cdef inline int64_t integer_at(const uint8_t* at, uint8_t marker) noexcept:
    if marker == c"l":
        return <int32_t>word_at(at)
    if marker == c"L":
        return <int64_t>(<uint64_t>word_at(at) << 32 | word_at(at + 4))
    if marker == c"I":
        return <int16_t>(at[0] << 8 | at[1])
    return <int64_t>at[0] if marker == c"U" else <int64_t><int8_t>at[0]


cdef inline double real_at(const uint8_t* at, uint8_t marker) noexcept:
    cdef uint32_t word
    cdef int64_t words
    cdef float narrow = 0
    cdef double wide = 0
    if marker == c"d":
        word = word_at(at)
        memcpy(&narrow, &word, 4)
        return narrow
    if marker == c"D":
        words = integer_at(at, c"L")
        memcpy(&wide, &words, 8)
        return wide
    return <double>integer_at(at, marker)


cdef inline float to_float32(double value) noexcept:
    """Round a parsed decimal as a parser of float32 would have."""
    return <float>(copysign(ROUNDED_ONCE, value) if fabs(value) == ROUNDS_TWICE else value)


cdef bint copy_numbers(object source, Number* out, Py_ssize_t count) except -1:
    """Write the items of a list to `out`, and say whether they all are such numbers."""
    cdef Py_ssize_t index, width
    cdef const uint8_t* start
    cdef uint8_t marker
    if type(source) is Numbers:
        start, marker = (<Numbers>source).start, (<Numbers>source).marker
        width = width_of(marker)
        for index in range(count):
            if Number is float:
                out[index] = to_float32(real_at(start + index * width, marker))
            else:
                out[index] = integer_at(start + index * width, marker)
        return Number is float or marker not in b"dD"
    try:
        for index in range(count):
            if Number is float:
                out[index] = to_float32((<list>source)[index])
            elif isinstance((<list>source)[index], int):
                out[index] = (<list>source)[index]
            else:
                return False
    except (TypeError, OverflowError):
        return False
    return True


def join_numbers(list lists, bint are_reals):
    """Return the lists end to end, as float32 or int64, and their lengths.

    The length is -1 for whatever is not a list of such numbers.
    """
    cdef Py_ssize_t index, count, total = 0
    cdef bint fits
    sizes = np.empty(len(lists), np.int64)
    cdef int64_t[::1] lengths = sizes
    for index, source in enumerate(lists):
        if type(source) is Numbers:
            lengths[index] = (<Numbers>source).count
        else:
            lengths[index] = len(<list>source) if type(source) is list else -1
        total += max(lengths[index], 0)
    joined = np.empty(total, np.float32 if are_reals else np.int64)
    cdef uint8_t[::1] memory = joined.view(np.uint8)
    total = 0
    for index, source in enumerate(lists):
        count = lengths[index]
        if count <= 0:
            continue
        if are_reals:
            fits = copy_numbers(source, <float*>&memory[0] + total, count)
        else:
            fits = copy_numbers(source, <int64_t*>&memory[0] + total, count)
        lengths[index] = count if fits else -1
        total += count
    return joined, sizes


def read_count(item):
    """Return a count, which XGBoost mostly writes as a string, or -1 for anything else."""
    digits = str(item) if type(item) is int else item
    if type(digits) is not str or not 0 < len(<str>digits) <= MOST_DIGITS:
        return -1
    for digit in <str>digits:
        if not "0" <= digit <= "9":
            return -1
    return int(digits)
