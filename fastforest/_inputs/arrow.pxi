# The Arrow C data interface, which polars, pyarrow, DuckDB and others export their memory by.

cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags
    int64_t n_children
    ArrowSchema** children
    ArrowSchema* dictionary
    void (*release)(ArrowSchema*) noexcept nogil
    void* private_data


cdef struct ArrowArray:
    int64_t length
    int64_t null_count
    int64_t offset
    int64_t n_buffers
    int64_t n_children
    const void** buffers
    ArrowArray** children
    ArrowArray* dictionary
    void (*release)(ArrowArray*) noexcept nogil
    void* private_data


cdef struct ArrowArrayStream:
    int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept nogil
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept nogil
    const char* (*get_last_error)(ArrowArrayStream*) noexcept nogil
    void (*release)(ArrowArrayStream*) noexcept nogil
    void* private_data


@cython.final
@cython.auto_pickle(False)
cdef class ArrowData:
    """All the batches that an object exports, which live as long as this does."""

    cdef ArrowSchema schema
    cdef vector[ArrowArray] batches
    cdef object capsule

    def __init__(self, source, bint may_block=True):
        """`may_block` says that the producer may compute, and need the GIL on other threads."""
        self.take(source, may_block)

    cdef int take(self, source, bint may_block) except -1:
        # What holds its data and has both is one batch, which is cheaper to export as an array.
        if hasattr(source, "__arrow_c_stream__") and (
            may_block or not hasattr(source, "__arrow_c_array__")
        ):
            # polars 1.3 has no default for the requested schema, and DuckDB 1.1 takes none.
            try:
                self.capsule = source.__arrow_c_stream__(None)
            except TypeError:
                self.capsule = source.__arrow_c_stream__()
            return self.drain(
                <ArrowArrayStream*>PyCapsule_GetPointer(self.capsule, "arrow_array_stream"),
                may_block,
            )
        described, filled = source.__arrow_c_array__()
        cdef ArrowSchema* schema = <ArrowSchema*>PyCapsule_GetPointer(described, "arrow_schema")
        cdef ArrowArray* array = <ArrowArray*>PyCapsule_GetPointer(filled, "arrow_array")
        if schema.release == NULL or array.release == NULL:
            raise ValueError("The Arrow data of X have been consumed already.")
        self.batches.push_back(array[0])
        self.schema = schema[0]
        schema.release = NULL
        array.release = NULL
        return 0

    cdef int drain(self, ArrowArrayStream* stream, bint may_block) except -1:
        cdef ArrowArray batch
        cdef const char* message
        if stream.release == NULL:
            raise ValueError("The Arrow data of X have been consumed already.")
        cdef int failed = stream.get_schema(stream, &self.schema)
        while not failed:
            if may_block:
                PyErr_CheckSignals()
                with nogil:
                    failed = stream.get_next(stream, &batch)
            else:
                failed = stream.get_next(stream, &batch)
            if not failed:
                if batch.release == NULL:
                    return 0
                self.batches.push_back(batch)
        message = stream.get_last_error(stream)
        cause = f"error {failed}" if message == NULL else message.decode("utf-8", "replace")
        raise ValueError(f"The Arrow stream of X failed: {cause}")

    def __dealloc__(self):
        cdef size_t index
        for index in range(self.batches.size()):
            self.batches[index].release(&self.batches[index])
        if self.schema.release != NULL:
            self.schema.release(&self.schema)

    cdef bytes packed_names(self):
        """Return the names of the columns, each ended by a zero byte: far cheaper than a list."""
        cdef string packed
        cdef int64_t index
        for index in range(self.schema.n_children):
            if self.schema.children[index].name != NULL:
                packed.append(self.schema.children[index].name)
            packed.push_back(0)
        return <bytes>packed

    cdef bytes packed_texts(self):
        """Return the size and the bytes of each cell, or None unless all of them are text."""
        cdef Py_ssize_t size
        cdef Piece piece = blank_piece(arrow_storage(self.schema.format, &size), 0)
        cdef string packed
        cdef const char* text
        cdef int64_t row
        cdef size_t index
        cdef const ArrowArray* array
        piece.stride = size
        for index in range(self.batches.size()):
            array = &self.batches[index]
            if not TEXT <= piece.storage <= TEXT_VIEW or array.null_count != 0:
                return None
            piece.data, piece.buffers = <const char*>array.buffers[1], array.buffers + 2
            for row in range(array.offset, array.offset + array.length):
                text = text_at(&piece, row, &size)
                packed.append(<const char*>&size, sizeof(size))
                packed.append(text, size)
        return <bytes>packed

    def names(self):
        """Return the names of the columns."""
        return self.packed_names().decode("utf-8", "replace").split("\0")[:self.schema.n_children]


cdef ArrowData export(source, bint may_block):
    cdef ArrowData data = ArrowData.__new__(ArrowData)
    data.take(source, may_block)
    return data


cdef Storage arrow_storage(const char* format, Py_ssize_t* width) noexcept:
    cdef const char* letters = "gfcsilCSILbbuU"
    cdef const char* widths = b"\x08\x04\x01\x02\x04\x08\x01\x02\x04\x08\x00\x00\x04\x08"
    cdef const char* found = strrchr(letters, format[0])
    width[0] = 0
    if format[0] != 0 and format[1] == 0 and found != NULL:
        width[0] = widths[found - letters]
        return <Storage>(found - letters)
    if strcmp(format, "vu") == 0:
        width[0] = 16
        return TEXT_VIEW
    return NULLS if strcmp(format, "n") == 0 else SLICES
