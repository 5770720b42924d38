# Gets at the columns inside pandas and polars frames, since making a Series of each costs far more
# than scoring a row. Each private attribute that is read here has a public way to fall back on.

cdef dict POLARS_CODES = {
    "f64": FLOAT64, "f32": FLOAT32, "bool": BITS, "str": TEXT_VIEW, "null": NULLS,
    "i8": INT8, "i16": INT16, "i32": INT32, "i64": INT64,
    "u8": UINT8, "u16": UINT16, "u32": UINT32, "u64": UINT64,
    "cat": TEXT_VIEW | IS_CATEGORY, "enum": TEXT_VIEW | IS_CATEGORY,
}
# By the id of a pandas index, which never changes: its labels, for as long as it lives.
# Not typed as `dict`, whose `get` borrows a value that another thread may replace.
cdef object KNOWN_LABELS = {}


def blocks_of(frame):
    """Return pairs of an array that is a column or has a row per column, and their positions."""
    try:
        return [(block.values, block._mgr_locs.indexer) for block in frame._mgr.blocks]
    except AttributeError:
        return [
            (own.to_numpy() if isinstance(own.dtype, np.dtype) else own.array, slice(at, at + 1))
            for at, (_, own) in enumerate(frame.items())
        ]


cdef labels_key(index):
    """Return something hashable that is equal only for a pandas index with the same labels."""
    labels = getattr(index, "_data", None)
    if type(labels) is np.ndarray:
        return tuple(labels.tolist())
    chunked = getattr(labels, "_pa_array", None)
    packed = None if chunked is None else export(chunked, False).packed_texts()
    return tuple(index.tolist()) if packed is None else packed


cdef Columns pandas_columns(frame):
    """Return the columns of a pandas frame."""
    cdef Columns columns = Columns.__new__(Columns)
    cdef list blocks = blocks_of(frame)
    for array, _ in blocks:
        # Only dates and durations come as several columns in one of pandas' own arrays.
        if type(array) is not np.ndarray and hasattr(array, "_ndarray") and array.ndim == 2:
            for row in array:
                add_pandas_array(columns, row)
        else:
            add_pandas_array(columns, array)
    columns.place([positions for _, positions in blocks])
    return columns


cpdef add_pandas_array(ColumnBuilder columns, array):
    """Add the array behind a series."""
    if type(array) is np.ndarray:
        columns.add_array(array)
    elif (chunked := getattr(array, "_pa_array", None)) is not None:
        columns.add_arrow(export(chunked, False), True)
    elif (index := getattr(array.dtype, "categories", None)) is not None:
        codes = getattr(array, "_ndarray", None)
        columns.add_categories(array.codes if codes is None else codes, labels_of(index))
    elif hasattr(array, "_mask") and hasattr(array, "_data"):
        columns.add_array(array._data, array._mask)
    elif array.dtype.type is str and hasattr(array, "_ndarray"):
        columns.add_array(array._ndarray)
    else:
        columns.add_slices(array, column_types.code_of(array.dtype))


cdef ColumnBuilder labels_of(index):
    """Return the categories of a `Categorical`, in one piece. Frames tend to share them."""
    key = id(index)
    if (known := KNOWN_LABELS.get(key)) is not None and known[0]() is index:
        return known[1]
    cdef ColumnBuilder labels = ColumnBuilder.__new__(ColumnBuilder)
    array = getattr(index, "_data", None)
    if hasattr(array, "dtype"):
        add_pandas_array(labels, array)
    if labels.pieces.size() != 1:
        labels = ColumnBuilder.__new__(ColumnBuilder)
        labels.add_array(index.to_numpy())
    KNOWN_LABELS[key] = weakref.ref(index, partial(KNOWN_LABELS.pop, key)), labels
    return labels


cdef Columns polars_cells(frame):
    """Return the cells of a short polars frame of numbers and text, and otherwise None."""
    cdef Columns columns = Columns.__new__(Columns)
    cdef string codes
    try:
        inner = frame._df
        if not 0 < inner.height() <= SHORT:
            return None
        for dtype in inner.dtype_strings():
            codes.push_back(<uint8_t>POLARS_CODES[dtype])
        rows, names = inner.row_tuples(), inner.columns()
    except (AttributeError, KeyError):
        return None
    columns.add_rows(rows, codes)
    columns.get_names, columns.names_key = names.copy, tuple(names)
    return columns
