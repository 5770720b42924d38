# The standard deviation of the trees, from what StdTotals in cpp/shared/totals.hpp adds up.

cdef inline void start_std(const Block* block) noexcept nogil:
    memset(<char*>block.sums + block.std_step, 0, 2 * block.std_step)


cdef void write_std(const Block* block, double* out) noexcept nogil:
    cdef const double* sums = <const double*>block.sums
    cdef const double* origins = <const double*>(<char*>block.sums + block.std_step)
    cdef const double* squares = <const double*>(<char*>block.sums + 2 * block.std_step)
    cdef int64_t i, width = block.model.leaf_width
    cdef double offset, variance, share = 1.0 / (block.stop_tree - block.first_tree)
    out += block.first_row * width
    for i in range(block.n_rows * width):
        offset = sums[i] * share - origins[i]
        variance = squares[i] * share - offset * offset
        out[i] = 0 if variance < 0 else sqrt(variance)
