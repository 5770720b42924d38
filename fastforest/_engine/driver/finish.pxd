from libc.stdint cimport int64_t

from fastforest._engine.driver.abi cimport Block
from fastforest._engine.driver.links cimport Link, Reducer


cdef struct Finish:
    const void* first_terms   # per output
    const void* last_terms    # per output; may be null
    bint divides, pairs
    double divisor, scale, link_scale
    Link link
    Reducer reducer           # takes the place of the link; may be null
    int64_t out_width


cdef class OutputSpec:
    cdef Finish finish
    cdef object terms
    cdef readonly object forest, numpy_link
    cdef readonly tuple row_shape
    cdef readonly int64_t first_tree, stop_tree
    cdef int out_ndim


cdef void start_sums(
    const Finish* finish, const Block* block, const char* start_scores
) noexcept nogil
cdef void write_scores(const Finish* finish, const Block* block, char* out) noexcept nogil
