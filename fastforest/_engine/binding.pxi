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


cdef int bind_layouts(Model* model, layouts) except -1:
    ranks, sweep, across = layouts.ranks, layouts.sweep, layouts.across
    model.usual_depth = max(1, round(layouts.mean_depth))
    if ranks is not None:
        model.ranks.keys = address(ranks.keys)
        model.ranks.starts = <int64_t*>address(ranks.starts)
        model.ranks.levels = <int32_t*>address(ranks.levels)
    if sweep is not None:
        model.sweep.splits = <SweepSplit*>address(sweep.splits)
        if len(sweep.split_tests):
            model.sweep.split_tests = <SweepThreshold*>address(sweep.split_tests)
        model.sweep.digit_starts = <int64_t*>address(sweep.digit_starts)
        model.sweep.condition_starts = <int64_t*>address(sweep.condition_starts)
        model.sweep.thresholds = <SweepThreshold*>address(sweep.thresholds)
        model.sweep.member_starts = <int64_t*>address(sweep.member_starts)
        model.sweep.members = <uint32_t*>address(sweep.members)
        model.sweep.leaf_starts = <int64_t*>address(sweep.leaf_starts)
        if len(sweep.exit_nodes):
            model.sweep.exit_nodes = <uint32_t*>address(sweep.exit_nodes)
        model.sweep.most_buckets = sweep.most_buckets
        model.sweep.most_leaves = sweep.most_leaves
    if across is not None:
        model.across.steps = <AcrossStep*>address(across.steps)
        model.across.step_starts = <int64_t*>address(across.step_starts)
        model.across.planes = <AcrossPlane*>address(across.planes)
        model.across.code_lanes = <uint64_t*>address(across.code_lanes)
        model.across.n_planes = len(across.planes)
        model.across.n_steps = len(across.steps)
    return 0


cdef inline bint is_readable(array, int ndim) noexcept:
    """Whether the kernels can read `array` as it is. They need no alignment."""
    return (
        cnp.PyArray_CheckExact(array)
        and cnp.PyArray_NDIM(<cnp.ndarray>array) == ndim
        and cnp.PyArray_TYPE(<cnp.ndarray>array) in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE)
        and cnp.PyArray_ISNOTSWAPPED(<cnp.ndarray>array)
    )


cdef inline Strip first_column(cnp.ndarray array) noexcept:
    cdef Strip strip
    strip.data = cnp.PyArray_BYTES(array)
    strip.stride = cnp.PyArray_STRIDE(array, 0)
    strip.is_double = cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE
    return strip
