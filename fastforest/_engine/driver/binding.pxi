# Points the kernels' structs at NumPy arrays. Callers keep the arrays alive.

cdef inline void* address(cnp.ndarray array) noexcept:
    return cnp.PyArray_DATA(array)


cdef int bind_forest(Model* model, forest) except -1:
    inputs, scoring, linear = forest.inputs, forest.scoring, forest.linear
    model.nodes = address(forest.nodes)
    model.node_starts = <int64_t*>address(forest.node_starts)
    model.leaf_starts = <int64_t*>address(forest.leaf_starts)
    model.leaf_values = address(forest.leaf_values)
    model.tree_outputs = <int32_t*>address(forest.tree_outputs)
    model.category_starts = <int64_t*>address(forest.category_starts)
    model.category_values = <double*>address(forest.category_values)
    model.category_sets = <uint8_t*>address(forest.category_sets)
    model.category_runs = <uint8_t*>address(forest.category_runs)
    if linear is not None:
        model.linear_constants = <double*>address(linear.constants)
        model.linear_starts = <int64_t*>address(linear.starts)
        model.linear_columns = <int32_t*>address(linear.columns)
        model.linear_coefficients = <double*>address(linear.coefficients)
    n_leaves = np.diff(forest.leaf_starts)
    model.leaves_per_tree = n_leaves[0] if len(n_leaves) and not np.ptp(n_leaves) else 0
    model.zero_band = inputs.zero_band
    model.missing_value = inputs.missing_value
    model.n_columns = forest.n_columns
    model.first_zero_missing = np.count_nonzero(forest.column_readings == Reading.NUMBER)
    model.first_categorical = forest.first_categorical
    model.column_bits = forest.column_bits
    model.leaf_width = forest.leaf_values.shape[1]
    model.n_outputs = scoring.n_outputs
    model.combine = {"sum": kAdd, "mean": kAdd, "min": kMin, "max": kMax}[scoring.aggregate]
    roundings = {"none": kNoRounding, "trunc": kTrunc, "floor": kFloor}
    model.category_rounding = roundings[inputs.category_rounding]
    turns = np.arange(forest.n_trees) % scoring.n_outputs
    model.outputs_take_turns = np.array_equal(forest.tree_outputs, turns)
    model.wide_keys = forest.nodes.dtype == np.uint64
    model.float32_inputs = inputs.dtype == "float32"
    model.float32_sums = scoring.dtype == "float32"
    model.refuse_nan = not inputs.allow_nan
    model.refuse_infinity = not inputs.allow_infinity
    return 0


cdef list words_of(tables):
    """Return the fields of a kernel's struct: an address for an array, and 0 for None."""
    if isinstance(tables, tuple):
        return [word for field in tables for word in words_of(field)]
    if not isinstance(tables, np.ndarray):
        return [tables or 0]
    if not tables.flags.c_contiguous:
        raise ValueError("a kernel's tables must be contiguous")
    return [<Py_ssize_t>address(tables)]


cdef inline bint is_readable(array, int ndim) noexcept:
    """Return whether the kernels can read `array` as it is. They need no alignment."""
    return (
        cnp.PyArray_CheckExact(array)
        and cnp.PyArray_NDIM(<cnp.ndarray>array) == ndim
        and cnp.PyArray_TYPE(<cnp.ndarray>array) in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE)
        and cnp.PyArray_ISNOTSWAPPED(<cnp.ndarray>array)
    )


cdef inline ColumnView first_column(cnp.ndarray array) noexcept:
    cdef ColumnView view
    view.data = cnp.PyArray_BYTES(array)
    view.stride = cnp.PyArray_STRIDE(array, 0)
    view.is_double = cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE
    return view


cdef cnp.ndarray bind_vectors(Table* table, tuple vectors):
    """Point `table` at a vector for each column. Return what must be kept alive."""
    cdef cnp.ndarray memory = np.empty(table.width * sizeof(ColumnView), np.uint8)
    cdef ColumnView* views = <ColumnView*>address(memory)
    cdef Py_ssize_t position
    for position in range(table.width):
        views[position] = first_column(vectors[position])
    table.views = views
    return memory
