# A piece is a run of one column's cells, in the memory of the library that owns them.

# Each is both how a piece is stored and an item of `column_types.DTYPES`.
cdef enum Storage:
    FLOAT64, FLOAT32, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64, BOOL
    BITS, TEXT, LARGE_TEXT, TEXT_VIEW, OBJECTS, NULLS, SLICES


cdef struct Piece:
    Storage storage
    int64_t n_rows
    const char* data            # at the first row, except for BITS
    Py_ssize_t stride
    const uint8_t* validity     # Arrow's bits, in which 0 marks a null; may be absent
    int64_t first_bit           # of `validity`, and of BITS
    const char* mask            # pandas' bytes, in which 1 marks a null; may be absent
    Py_ssize_t mask_stride
    const void** buffers        # those that text points into
    PyObject* source            # SLICES: an object whose slices NumPy can make arrays of
    Py_ssize_t labels           # for a category column, which piece the integers index; else -1


ctypedef fused number:
    double
    float
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline Piece blank_piece(Storage storage, int64_t n_rows) noexcept:
    cdef Piece piece
    memset(&piece, 0, sizeof(Piece))
    piece.storage, piece.n_rows, piece.labels = storage, n_rows, -1
    return piece


cdef Storage storage_of(cnp.ndarray array) noexcept:
    cdef int kind = cnp.PyArray_TYPE(array), width = cnp.PyArray_ITEMSIZE(array)
    cdef int log_width = (width > 1) + (width > 2) + (width > 4)
    if not (cnp.PyArray_ISNOTSWAPPED(array) and cnp.PyArray_ISALIGNED(array)):
        return SLICES
    if cnp.PyTypeNum_ISINTEGER(kind):
        return <Storage>(<int>(INT8 if cnp.PyTypeNum_ISSIGNED(kind) else UINT8) + log_width)
    if kind == cnp.NPY_DOUBLE or kind == cnp.NPY_FLOAT:
        return FLOAT64 if width == 8 else FLOAT32
    return BOOL if kind == cnp.NPY_BOOL else OBJECTS if kind == cnp.NPY_OBJECT else SLICES


cdef Piece array_piece(cnp.ndarray array, Py_ssize_t row) noexcept:
    """The cells of a vector, or of one row of a matrix."""
    cdef int axis = cnp.PyArray_NDIM(array) - 1
    cdef Piece piece = blank_piece(storage_of(array), cnp.PyArray_DIM(array, axis))
    piece.data = cnp.PyArray_BYTES(array) + row * cnp.PyArray_STRIDE(array, 0)
    piece.stride = cnp.PyArray_STRIDE(array, axis)
    return piece


cdef inline bint bit_at(const uint8_t* bits, int64_t index) noexcept nogil:
    return bits[index >> 3] >> (index & 7) & 1


cdef inline bint is_null_at(const Piece* piece, int64_t row) noexcept nogil:
    if piece.validity != NULL:
        return not bit_at(piece.validity, piece.first_bit + row)
    return piece.mask != NULL and piece.mask[row * piece.mask_stride]


cdef inline number load(const char* cell, number _type) noexcept nogil:
    """Arrow only advises producers to align their buffers."""
    cdef number value
    memcpy(&value, cell, sizeof(number))
    return value


cdef inline int64_t integer_at(const Piece* piece, int64_t row) noexcept nogil:
    cdef const char* cell = piece.data + row * piece.stride
    if piece.storage == INT8:
        return load(cell, <int8_t>0)
    elif piece.storage == INT16:
        return load(cell, <int16_t>0)
    elif piece.storage == INT32:
        return load(cell, <int32_t>0)
    elif piece.storage == UINT8:
        return load(cell, <uint8_t>0)
    elif piece.storage == UINT16:
        return load(cell, <uint16_t>0)
    elif piece.storage == UINT32:
        return load(cell, <uint32_t>0)
    elif piece.storage == BOOL:
        return cell[0] != 0
    elif piece.storage == BITS:
        return bit_at(<const uint8_t*>piece.data, piece.first_bit + row)
    return load(cell, <int64_t>0)


cdef inline double real_at(const Piece* piece, int64_t row) noexcept nogil:
    cdef const char* cell = piece.data + row * piece.stride
    return load(cell, <double>0) if piece.storage == FLOAT64 else load(cell, <float>0)


cdef inline const char* text_at(const Piece* piece, int64_t row, Py_ssize_t* size) noexcept nogil:
    cdef const char* cell = piece.data + row * piece.stride
    cdef int64_t start
    cdef int32_t is_long
    cdef size_t near, far
    if piece.storage == TEXT_VIEW:
        # Up to 12 bytes stand in the view itself. A branch on that would often be mispredicted.
        size[0] = load(cell, <int32_t>0)
        is_long, near = -(size[0] > 12), <size_t>(cell + 4)
        far = <size_t>piece.buffers[load(cell + 8, <int32_t>0) & is_long]
        far += load(cell + 12, <int32_t>0)
        return <const char*>(near ^ ((near ^ far) & <size_t><int64_t>is_long))
    if piece.storage == TEXT:
        start = load(cell, <int32_t>0)
        size[0] = load(cell + 4, <int32_t>0) - start
    else:
        start = load(cell, <int64_t>0)
        size[0] = load(cell + 8, <int64_t>0) - start
    return <const char*>piece.buffers[0] + start


cdef void copy_as(
    const Piece* piece, int64_t first, int64_t n, bint narrows, double* out, number zero
) noexcept nogil:
    cdef const char* cells = piece.data + first * piece.stride
    cdef Py_ssize_t stride = piece.stride
    cdef int64_t i
    if narrows and number is not double:
        for i in range(n):
            out[i] = <float>load(cells + i * stride, zero)
    elif stride == sizeof(number):
        for i in range(n):
            out[i] = <double>load(cells + i * sizeof(number), zero)
    else:
        for i in range(n):
            out[i] = <double>load(cells + i * stride, zero)


cdef void copy_numbers(
    const Piece* piece, int64_t first, int64_t n, bint narrows, double* out
) noexcept nogil:
    """Read numbers as they are, with NaN for a null."""
    cdef int64_t i, start
    cdef double[2] choices = [0, NAN]
    if piece.storage == FLOAT64:
        copy_as(piece, first, n, narrows, out, <double>0)
    elif piece.storage == FLOAT32:
        copy_as(piece, first, n, narrows, out, <float>0)
    elif piece.storage == INT8:
        copy_as(piece, first, n, narrows, out, <int8_t>0)
    elif piece.storage == INT16:
        copy_as(piece, first, n, narrows, out, <int16_t>0)
    elif piece.storage == INT32:
        copy_as(piece, first, n, narrows, out, <int32_t>0)
    elif piece.storage == INT64:
        copy_as(piece, first, n, narrows, out, <int64_t>0)
    elif piece.storage == UINT8:
        copy_as(piece, first, n, narrows, out, <uint8_t>0)
    elif piece.storage == UINT16:
        copy_as(piece, first, n, narrows, out, <uint16_t>0)
    elif piece.storage == UINT32:
        copy_as(piece, first, n, narrows, out, <uint32_t>0)
    elif piece.storage == UINT64:
        copy_as(piece, first, n, narrows, out, <uint64_t>0)
    else:
        for i in range(n):
            out[i] = integer_at(piece, first + i)
    if piece.validity == NULL and piece.mask == NULL:
        return
    for start in range(0, n, 8):
        if start + 16 > n or not are_eight_valid(piece, first + start):
            for i in range(start, min(start + 8, n)):
                choices[0] = out[i]
                out[i] = choices[is_null_at(piece, first + i)]


cdef inline bint are_eight_valid(const Piece* piece, int64_t row) noexcept nogil:
    """Say so if that is quick to see. The piece must have sixteen rows from `row` on."""
    cdef int64_t bit = piece.first_bit + row
    if piece.validity == NULL:
        return piece.mask_stride == 1 and load(piece.mask + row, <uint64_t>0) == 0
    cdef const uint8_t* bits = piece.validity + (bit >> 3)
    return <uint8_t>((bits[0] | bits[1] << 8) >> (bit & 7)) == 255


cdef inline int64_t find_texts(
    Piece piece, Storage storage, const Lookup* lookup, int64_t first, int64_t n, double* out
) noexcept nogil:
    """Return how many cells were found before a null, a new value or the end of the buffer.

    Each call gives a constant for `storage`, so that the compiler makes a loop for it.
    """
    cdef Py_ssize_t size, room = 16
    cdef const char* text
    cdef const char* end = NULL
    cdef int64_t i
    piece.storage = storage
    if storage != TEXT_VIEW:
        end = text_at(&piece, piece.n_rows - 1, &size)
        end += size
    for i in range(n):
        if piece.validity != NULL and not bit_at(piece.validity, piece.first_bit + first + i):
            return i
        text = text_at(&piece, first + i, &size)
        if storage == TEXT_VIEW:
            room = max(size, 12)
        elif end - text < room:
            return i
        if not lookup.find_padded_text(text, size, room, out + i):
            return i
    return n


cdef int64_t code_natively(
    const Piece* shared, Coder coder, int64_t first, int64_t n, double* out
) noexcept nogil:
    """Return how many cells were read before one that needs Python."""
    # A copy, which the compiler knows that no call can change.
    cdef Piece piece = shared[0]
    cdef const Lookup* known = coder.known
    cdef int64_t i = 0, integer
    cdef Py_ssize_t size
    cdef const char* text
    cdef bint is_read
    if coder.keeps_numbers and piece.storage <= BITS:
        copy_numbers(&piece, first, n, coder.narrows_integers, out)
        return n
    while i < n:
        if known != NULL:
            if piece.storage == TEXT:
                i += find_texts(piece, TEXT, known, first + i, n - i, out + i)
            elif piece.storage == LARGE_TEXT:
                i += find_texts(piece, LARGE_TEXT, known, first + i, n - i, out + i)
            elif piece.storage == TEXT_VIEW:
                i += find_texts(piece, TEXT_VIEW, known, first + i, n - i, out + i)
            if i == n:
                break
        if is_null_at(&piece, first + i) or piece.storage == NULLS:
            is_read = coder.read_null(out + i)
        elif piece.storage > BITS:
            text = text_at(&piece, first + i, &size)
            is_read = coder.read_text(text, size, out + i)
        elif piece.storage <= FLOAT32:
            is_read = coder.read_real(real_at(&piece, first + i), out + i)
        else:
            integer = integer_at(&piece, first + i)
            is_read = (integer >= 0 or piece.storage != UINT64) and coder.read_integer(
                integer, out + i
            )
        if not is_read:
            return i
        i += 1
    return n


cdef object value_at(const Piece* piece, int64_t row):
    """Return a cell as a Python value. That of a category column is its index."""
    cdef Py_ssize_t size
    cdef const char* text
    cdef PyObject* held
    if is_null_at(piece, row) or piece.storage == NULLS:
        return None
    if piece.storage == OBJECTS:
        held = (<PyObject**>(piece.data + row * piece.stride))[0]
        return None if held == NULL else <object>held
    if piece.storage == SLICES:
        return slice_of(piece, row, 1)[0]
    if piece.storage > BITS:
        text = text_at(piece, row, &size)
        return PyUnicode_DecodeUTF8(text, size, "replace")
    if piece.storage <= FLOAT32:
        return real_at(piece, row)
    if piece.storage == UINT64:
        return <uint64_t>integer_at(piece, row)
    if piece.storage >= BOOL:
        return integer_at(piece, row) != 0
    return integer_at(piece, row)


cdef cnp.ndarray slice_of(const Piece* piece, int64_t first, int64_t n):
    """Return cells of a SLICES piece as a vector that has another storage."""
    part = np.asarray((<object>piece.source)[first:first + n])
    if part.shape != (n,):
        raise ValueError("expected one value to a row, not several values")
    if storage_of(part) != SLICES:
        return part
    if part.dtype.kind in "iuf":
        return part.astype(part.dtype.kind + "8")
    if part.dtype.kind in "mM":
        return np.fromiter(part, object, n)
    return part.astype(object)
