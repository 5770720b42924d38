# A route takes a block through the forest: each run of consecutive trees on its own kernel.

cdef enum:
    MOST_STAGES = 8


cdef struct Stage:
    const Kernel* kernel
    const void* tables


cdef struct Route:
    Stage stages[MOST_STAGES]
    int n_stages
    const Kernel* derive     # null unless a stage needs derived columns added to its table
    const int32_t* runs      # pairs of a stage and the tree before which its run stops
    int64_t block_rows
    bint has_full_blocks     # a short block costs almost as much as a full one


cdef list bind_route(Route* route, const Isa* isa, stages, cnp.ndarray runs):
    """Point `route` at pairs of a kernel's name and its tables. Return what must be kept alive."""
    cdef Stage* stage
    if len(stages) > MOST_STAGES:
        raise ValueError(f"a route has at most {MOST_STAGES} kernels")
    kept, places = [stages, runs], kernel_places(isa)
    route.runs, route.n_stages = <int32_t*>address(runs), 0
    route.derive = isa.derive
    for name, tables in stages:
        stage = &route.stages[route.n_stages]
        route.n_stages += 1
        words = np.array(words_of(tables), np.intp)
        stage.kernel, stage.tables = isa.kernels[<int>places[name]], address(words)
        if words.nbytes != stage.kernel.tables_bytes:
            raise TypeError(f"the tables of the {name} kernel differ from its struct")
        kept.append(words)
    return kept


@cython.final
@cython.auto_pickle(False)
cdef class BoundKernel:
    """A kernel that writes an answer of its own, with its tables. It suits any instruction set."""

    cdef Route route
    cdef int place
    cdef list memory

    def __cinit__(self, str name, tables):
        cdef const Isa* isa = find_isa("portable")
        all_trees = np.array([0, 2**31 - 1], np.int32)
        self.memory = bind_route(&self.route, isa, [(name, tables)], all_trees)
        self.place = kernel_places(isa)[name]


cdef inline size_t stage_bytes(const Stage* stage, Block* block) noexcept nogil:
    block.tables = stage.tables
    return stage.kernel.scratch_bytes(block)


cdef inline size_t route_bytes(const Route* route, Block block, int64_t n_rows) noexcept nogil:
    cdef size_t size = 0
    cdef int index
    block.n_rows = n_rows
    if route.derive != NULL and block.model.lookups != NULL:
        size = route.derive.scratch_bytes(&block)
    for index in range(route.n_stages):
        size += stage_bytes(&route.stages[index], &block)
    return size


cdef void run_route(const Route* route, const Block* whole) noexcept nogil:
    """Run the block's trees in order. Each kernel has its own scratch, and reads the rows once."""
    cdef Block block = whole[0]
    cdef char* scratch[MOST_STAGES]
    cdef const int32_t* run = route.runs
    cdef int index, prepared = 0
    scratch[0] = whole.scratch
    if route.derive != NULL and block.model.lookups != NULL:
        route.derive.run(whole)
        block.table = <const Table*>whole.scratch
        scratch[0] += route.derive.scratch_bytes(whole)
    for index in range(1, route.n_stages):
        scratch[index] = scratch[index - 1] + stage_bytes(&route.stages[index - 1], &block)
    while block.first_tree < whole.stop_tree:
        while run[1] <= block.first_tree:
            run += 2
        index, block.stop_tree = run[0], min(run[1], whole.stop_tree)
        block.tables, block.scratch = route.stages[index].tables, scratch[index]
        block.is_prepared = prepared >> index & 1
        route.stages[index].kernel.run(&block)
        prepared |= 1 << index
        if block.leaves != NULL:
            block.leaves += (block.stop_tree - block.first_tree) * block.leaf_tree_step
        block.first_tree = block.stop_tree
