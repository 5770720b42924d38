# Collects the pieces of a table's columns from NumPy arrays and from Arrow.

cdef struct Column:
    Py_ssize_t first_piece, stop_piece
    uint8_t type            # as `column_types.decode` reads it

cdef uint8_t IS_CATEGORY = column_types.IS_CATEGORY, NULLABLE = column_types.NULLABLE
cdef uint8_t HAS_NULLS = column_types.HAS_NULLS, TEXT_OBJECTS = column_types.TEXT_OBJECTS
cdef uint8_t ABSENT = column_types.ABSENT, DTYPE_BITS = IS_CATEGORY - 1


@cython.auto_pickle(False)
cdef class ColumnBuilder:
    """Each `add_` method appends columns, which must have as many rows as the others."""

    cdef vector[Column] columns
    cdef vector[Piece] pieces, labels
    cdef list owners
    cdef readonly int64_t n_rows
    # Some column is one of pandas' arrays that has to be converted, which `types` does not show.
    cdef bint has_slices

    def __cinit__(self):
        self.owners, self.n_rows = [], -1

    def __len__(self):
        return self.columns.size()

    @property
    def types(self):
        """A byte for the type of each column."""
        return self.packed_types()

    cdef bytes packed_types(self):
        cdef string packed
        cdef size_t index
        for index in range(self.columns.size()):
            packed.push_back(self.columns[index].type)
        return <bytes>packed

    def pick(self, positions):
        """Keep the columns at `positions`, in that order. None stands for an absent column."""
        cdef vector[Column] picked
        for place in positions:
            picked.push_back(Column(0, 0, ABSENT) if place is None else self.columns.at(place))
        self.columns.swap(picked)

    cdef int place(self, list groups) except -1:
        """Reorder the columns, given a slice or a vector of positions for each group of them."""
        cdef vector[Column] placed = vector[Column](self.columns.size())
        cdef size_t taken = 0
        cdef Py_ssize_t position, start = 0, stop, step = 0, count, index
        for group in groups:
            if type(group) is slice:
                PySlice_GetIndicesEx(group, placed.size(), &start, &stop, &step, &count)
            else:
                group = group.tolist()
                count = len(group)
            for index in range(count):
                position = start + index * step if type(group) is slice else group[index]
                (&placed.at(position))[0] = self.columns.at(taken)
                taken += 1
        self.columns.swap(placed)
        return 0

    cpdef add_array(self, cnp.ndarray array, cnp.ndarray mask=None):
        """Add a vector, or each row of a matrix. `mask` marks the nulls of a vector."""
        cdef Py_ssize_t row, ndim = 0 if array is None else cnp.PyArray_NDIM(array)
        cdef Piece piece
        cdef uint8_t code
        if ndim != 1 and (ndim != 2 or mask is not None):
            raise ValueError(f"expected one value to a row, not several values in {ndim} axes")
        self.owners.append(array)
        for row in range(1 if ndim == 1 else cnp.PyArray_DIM(array, 0)):
            piece = array_piece(array, row)
            if piece.storage == SLICES:
                piece.source = self.keep(array if ndim == 1 else array[row])
                code = column_types.code_of(array.dtype)
            else:
                code = self.code_of(&piece)
            if mask is not None:
                if storage_of(mask) != BOOL or (<object>mask).shape != (<object>array).shape:
                    raise ValueError("a mask must have a boolean for each cell")
                self.keep(mask)
                piece.mask, piece.mask_stride = cnp.PyArray_BYTES(mask), cnp.PyArray_STRIDE(mask, 0)
                code |= NULLABLE
            self.pieces.push_back(piece)
            self.end_column(self.pieces.size() - 1, code)

    cdef int add_rows(self, list rows, const string& codes) except -1:
        """Add a column for each of `codes`, given the cells of each row as a tuple."""
        cdef cnp.npy_intp[2] shape = [codes.size(), len(rows)]
        cdef cnp.ndarray cells = cnp.PyArray_SimpleNew(2, shape, cnp.NPY_OBJECT)
        cdef PyObject** slots = <PyObject**>cnp.PyArray_DATA(cells)
        cdef Py_ssize_t row, column
        cdef tuple values
        self.keep(cells)
        self.reserve(shape[0], 1)
        for row, values in enumerate(rows):
            if len(values) != shape[0]:
                raise ValueError("X changed while it was read.")
            for column in range(shape[0]):
                value = values[column]
                Py_INCREF(value)
                slots[column * shape[1] + row] = <PyObject*>value
        for column in range(shape[0]):
            self.pieces.push_back(array_piece(cells, column))
            self.end_column(self.pieces.size() - 1, codes[column])
        return 0

    cdef add_slices(self, source, uint8_t code):
        """Add a column that NumPy has to convert, a slice at a time."""
        cdef Piece piece = blank_piece(SLICES, len(source))
        piece.source, self.has_slices = self.keep(source), True
        self.pieces.push_back(piece)
        self.end_column(self.pieces.size() - 1, code)

    cdef add_categories(self, cnp.ndarray codes, ColumnBuilder labels):
        """Add a column of indices, with -1 for a null, into the one piece that `labels` has."""
        cdef Piece piece = array_piece(codes, 0)
        if not INT8 <= piece.storage <= INT64 or cnp.PyArray_NDIM(codes) != 1:
            raise TypeError("codes must be a vector of integers")
        if labels.pieces.size() != 1 or labels.labels.size():
            raise ValueError("labels must be plain values in one piece")
        self.keep(codes)
        self.keep(labels)
        piece.labels = self.labels.size()
        self.labels.push_back(labels.pieces[0])
        self.pieces.push_back(piece)
        code = labels.columns.at(0).type & DTYPE_BITS
        self.end_column(self.pieces.size() - 1, code | IS_CATEGORY)

    cpdef add_arrow(self, ArrowData data, bint nullable=False):
        """Add `data` as one column."""
        cdef Py_ssize_t first_piece = self.pieces.size()
        cdef size_t index
        cdef ArrowArray* array
        self.keep(data)
        for index in range(data.batches.size()):
            array = &data.batches[index]
            self.pieces.push_back(self.arrow_piece(data, &data.schema, array, 0, array.length))
        self.end_column(first_piece, arrow_code(&data.schema) | (NULLABLE if nullable else 0))

    cdef add_arrow_table(self, ArrowData data):
        """Add each field of `data` as a column."""
        cdef Py_ssize_t first_piece
        cdef size_t index
        cdef int64_t field, n_rows = 0
        cdef ArrowArray* batch
        cdef ArrowArray* array
        cdef ArrowSchema* schema
        self.keep(data)
        for index in range(data.batches.size()):
            batch = &data.batches[index]
            if batch.null_count > 0 or batch.n_children != data.schema.n_children:
                raise ValueError("X has rows that are null as a whole, or that lack columns.")
            n_rows += batch.length
        self.n_rows = n_rows
        self.reserve(data.schema.n_children, data.batches.size())
        for field in range(data.schema.n_children):
            first_piece, schema = self.pieces.size(), data.schema.children[field]
            for index in range(data.batches.size()):
                batch = &data.batches[index]
                array = batch.children[field]
                self.pieces.push_back(
                    self.arrow_piece(data, schema, array, batch.offset, batch.length)
                )
            self.end_column(first_piece, arrow_code(schema))

    cdef Piece arrow_piece(
        self, ArrowData data, ArrowSchema* schema, ArrowArray* array, int64_t first, int64_t n_rows
    ) except *:
        cdef Py_ssize_t width
        cdef Piece labels, piece = blank_piece(arrow_storage(schema.format, &width), n_rows)
        piece.first_bit, piece.stride = array.offset + first, width
        if first + n_rows > array.length:
            raise ValueError("X has an Arrow column that is shorter than its table.")
        if piece.storage == NULLS or n_rows == 0:
            piece.storage = NULLS
            return piece
        if piece.storage == SLICES:
            cells = ArrowCells(schema.format.decode("utf-8", "replace"))
            piece.source, width = self.keep(cells), cells.width
            if width == 0:
                return piece
        if array.null_count != 0:
            piece.validity = <const uint8_t*>array.buffers[0]
        piece.data = <const char*>array.buffers[1] + piece.first_bit * width
        piece.buffers = array.buffers + 2
        if piece.storage == SLICES:
            cells.content = view_of(data, piece.data, n_rows * width, 1, cnp.NPY_UINT8)
        if schema.dictionary != NULL:
            if schema.dictionary.dictionary != NULL or not INT8 <= piece.storage <= UINT64:
                raise ValueError("X has an Arrow dictionary of dictionaries.")
            labels = self.arrow_piece(
                data, schema.dictionary, array.dictionary, 0, array.dictionary.length
            )
            piece.labels = self.labels.size()
            self.labels.push_back(labels)
        return piece

    cdef int reserve(self, size_t n_columns, size_t pieces_each) except -1:
        self.columns.reserve(n_columns)
        self.pieces.reserve(n_columns * pieces_each)
        return 0

    cdef PyObject* keep(self, owner) except NULL:
        self.owners.append(owner)
        return <PyObject*>owner

    cdef int code_of(self, const Piece* piece) except -1:
        """Objects count as text if the first of them that is not missing is text."""
        cdef int64_t row
        if piece.storage == OBJECTS:
            for row in range(piece.n_rows):
                value = value_at(piece, row)
                if PyUnicode_Check(value):
                    return TEXT_OBJECTS
                is_nan = type(value) is float and value != value
                if not (value is None or is_nan or is_null(value)):
                    break
        return piece.storage

    cdef int end_column(self, Py_ssize_t first_piece, uint8_t code) except -1:
        cdef int64_t n_rows = 0
        cdef size_t index
        for index in range(first_piece, self.pieces.size()):
            n_rows += self.pieces[index].n_rows
            # Only integers that float64 can round are converted otherwise beside a null.
            if code & DTYPE_BITS in (INT64, UINT64) and has_nulls(&self.pieces[index]):
                code |= HAS_NULLS
        if self.n_rows != -1 and n_rows != self.n_rows:
            raise ValueError(f"expected {self.n_rows} rows as in the columns before, not {n_rows}")
        self.n_rows = n_rows
        self.columns.push_back(Column(first_piece, self.pieces.size(), code))
        return 0


cdef int arrow_code(const ArrowSchema* schema) except -1:
    cdef Py_ssize_t width
    if schema.dictionary != NULL:
        return arrow_code(schema.dictionary) | IS_CATEGORY
    cdef Storage storage = arrow_storage(schema.format, &width)
    if storage == SLICES:
        return ArrowCells(schema.format.decode("utf-8", "replace")).code
    return storage


cdef bint has_nulls(const Piece* piece) noexcept:
    cdef int64_t row
    if piece.storage == OBJECTS:
        for row in range(piece.n_rows):
            if (<PyObject**>(piece.data + row * piece.stride))[0] == <PyObject*>None:
                return True
    if piece.validity != NULL or piece.mask != NULL or piece.labels >= 0:
        for row in range(piece.n_rows):
            if is_null_at(piece, row) or (piece.labels >= 0 and integer_at(piece, row) < 0):
                return True
    return False


cdef view_of(owner, const char* data, cnp.npy_intp n, cnp.npy_intp stride, int kind):
    """Return a read-only vector of memory that `owner` keeps alive."""
    view = cnp.PyArray_New(np.ndarray, 1, &n, kind, &stride, <void*>data, 0, 0, None)
    cnp.set_array_base(view, owner)
    return view
