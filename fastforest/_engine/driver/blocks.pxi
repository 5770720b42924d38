# The work of one call, without the GIL: blocks of rows, shared among threads by rows or by trees.

cdef struct Job:
    const Isa* isa
    Table table
    Block prototype          # the fields that all blocks share
    const Route* small_route
    const Route* short_route  # for the shortest of the large blocks
    const Route* large_route
    int64_t large_from, long_from
    int64_t n_parts          # of each block, which threads may share
    const Finish* finish     # null unless scores are wanted
    const char* start_scores
    double* std_out       # null unless the trees' standard deviation is wanted too


cdef enum Outcome:
    DONE = 0
    REFUSED = 1
    NO_MEMORY = 2


cdef struct Scratch:
    void* allocation
    char* aligned
    size_t sums_bytes, thread_bytes
    int64_t block_rows
    char on_stack[16384]     # enough for a few rows, where malloc would show


cdef inline int64_t divide_up(int64_t n, int64_t step) noexcept nogil:
    # A division takes long enough to show in the time of one row.
    return n > 0 if n <= step else (n + step - 1) // step


cdef inline int64_t round_up(int64_t n, int64_t step) noexcept nogil:
    return (n + step - 1) // step * step


cdef inline const Route* route_for(const Job* job, int64_t n_rows) noexcept nogil:
    if n_rows < job.large_from:
        return job.small_route
    return job.short_route if n_rows < job.long_from else job.large_route


cdef inline size_t kernel_bytes(const Job* job, int64_t n_rows) noexcept nogil:
    return route_bytes(route_for(job, n_rows), job.prototype, n_rows)


cdef inline bint allocate(
    Scratch* scratch, const Job* job, int64_t block_rows, int64_t last_rows, int n_threads
) noexcept nogil:
    cdef size_t for_kernel = kernel_bytes(job, block_rows)
    if last_rows != block_rows:
        for_kernel = max(for_kernel, kernel_bytes(job, last_rows))
    scratch.block_rows = block_rows
    scratch.sums_bytes = 0
    if job.finish != NULL:
        scratch.sums_bytes = round_up(block_rows, kRowPadding) * job.prototype.model.n_outputs * 8
    if job.std_out != NULL:
        scratch.sums_bytes *= 3
    scratch.thread_bytes = scratch.sums_bytes + for_kernel
    cdef size_t size = n_threads * scratch.thread_bytes + 64
    cdef void* memory = scratch.on_stack
    scratch.allocation = NULL
    if size > sizeof(scratch.on_stack):
        memory = scratch.allocation = malloc(size)
    scratch.aligned = <char*>((<size_t>memory + 63) // 64 * 64)
    return memory != NULL


cdef inline int64_t sum_bytes(const Model* model) noexcept nogil:
    return 4 if model.float32_sums else 8


cdef inline bint sums_fit_answer(const Finish* finish, const Block* block) noexcept nogil:
    """Return whether the sums lie as the answer does, so that they can be made in its place."""
    return 1 < block.model.leaf_width == finish.out_width and block.n_rows == block.padded_rows


cdef inline Block make_block(
    const Job* job, const Scratch* scratch, int thread, int64_t first_row, int64_t n_rows
) noexcept nogil:
    cdef Block block = job.prototype
    block.first_row = first_row
    block.n_rows = n_rows
    block.padded_rows = round_up(n_rows, kRowPadding)
    block.sums = scratch.aligned + thread * scratch.thread_bytes
    block.scratch = <char*>block.sums + scratch.sums_bytes
    if block.leaves != NULL:
        block.leaves += first_row * block.leaf_row_step
    if job.std_out != NULL:
        block.std_step = scratch.sums_bytes // 3
    elif job.finish != NULL and sums_fit_answer(job.finish, &block):
        block.sums = <char*>block.out + first_row * job.finish.out_width * sum_bytes(block.model)
    return block


cdef inline bint is_refused(const Job* job, const Block* block) noexcept nogil:
    cdef const Model* model = block.model
    if block.table.bounds != NULL:  # the reader has looked at the stored values
        return False
    return (model.refuse_nan or model.refuse_infinity) and job.isa.has_refused_value(block)


cdef inline void start_block(const Job* job, const Block* block) noexcept nogil:
    if job.finish != NULL:
        start_sums(job.finish, block, job.start_scores)
    if job.std_out != NULL:
        start_std(block)


cdef inline void finish_block(const Job* job, const Block* block) noexcept nogil:
    if job.std_out != NULL:
        write_std(block, job.std_out)
    if job.finish != NULL:
        write_scores(job.finish, block, <char*>block.out)


cdef int run_block(
    const Job* job, const Scratch* scratch, int thread, int64_t first, int64_t stop, int part
) noexcept nogil:
    cdef int64_t n_rows = min(scratch.block_rows, stop - first)
    cdef Block block = make_block(job, scratch, thread, first, n_rows)
    block.part = part
    if part == 0 and is_refused(job, &block):
        return REFUSED
    start_block(job, &block)
    run_route(route_for(job, n_rows), &block)
    finish_block(job, &block)
    return DONE


cdef int run_by_rows(
    const Job* job, int64_t first_row, int64_t n_rows, int n_threads
) noexcept nogil:
    cdef const Route* route = route_for(job, n_rows)
    cdef int64_t block_rows = min(n_rows, route.block_rows), stop_row = first_row + n_rows
    cdef int64_t index, part, n_blocks = divide_up(n_rows, block_rows), n_parts = job.n_parts
    if n_blocks * n_threads > 1 and (not route.has_full_blocks or n_blocks * n_parts <= n_threads):
        # Equal blocks, so that no thread waits, and no tree is loaded for just a few rows.
        block_rows = divide_up(n_rows, round_up(n_blocks, n_threads))
        if block_rows > 8 * kRowPadding:
            block_rows = round_up(block_rows, kRowPadding)
        n_blocks = divide_up(n_rows, block_rows)
    cdef Scratch scratch
    cdef int outcome = DONE
    if not allocate(&scratch, job, block_rows, n_rows - (n_blocks - 1) * block_rows, n_threads):
        return NO_MEMORY
    if n_threads == 1:
        for index in range(n_blocks):
            for part in range(n_parts):
                outcome |= run_block(
                    job, &scratch, 0, first_row + index * block_rows, stop_row, part
                )
    else:
        for index in prange(n_blocks * n_parts, num_threads=n_threads, schedule="guided"):
            outcome |= run_block(
                job,
                &scratch,
                threadid(),
                first_row + index // n_parts * block_rows,
                stop_row,
                index % n_parts,
            )
    free(scratch.allocation)
    return outcome


cdef void find_leaves_of_share(
    const Job* job, const Scratch* scratch, int share, int n_shares, uint32_t* leaves
) noexcept nogil:
    cdef int64_t n_rows = scratch.block_rows
    cdef Block block = make_block(job, scratch, share, 0, n_rows)
    cdef int64_t first = block.first_tree, n_trees = block.stop_tree - block.first_tree
    block.first_tree = first + n_trees * share // n_shares
    block.stop_tree = first + n_trees * (share + 1) // n_shares
    block.leaves = leaves + (block.first_tree - first) * n_rows
    block.leaf_row_step = 1
    block.leaf_tree_step = n_rows
    run_route(route_for(job, n_rows), &block)


cdef int run_by_trees(const Job* job, int64_t n_rows, int n_threads) noexcept nogil:
    """Let threads find the leaves of one block, then add them in order on this thread."""
    cdef Scratch scratch
    if not allocate(&scratch, job, n_rows, n_rows, n_threads):
        return NO_MEMORY
    cdef Block block = make_block(job, &scratch, 0, 0, n_rows)
    cdef uint32_t* leaves = <uint32_t*>malloc((block.stop_tree - block.first_tree) * n_rows * 4 + 1)
    cdef int share, outcome = REFUSED if is_refused(job, &block) else DONE
    if leaves == NULL:
        outcome = NO_MEMORY
    if outcome == DONE:
        for share in prange(n_threads, num_threads=n_threads, schedule="static"):
            find_leaves_of_share(job, &scratch, share, n_threads, leaves)
        start_block(job, &block)
        job.isa.add_found_leaves(&block, leaves, n_rows)
        finish_block(job, &block)
    free(leaves)
    free(scratch.allocation)
    return outcome
