from libc.stdint cimport int64_t

# Transforms, in place, `n_rows` contiguous rows of `width` scores.
ctypedef void (*Link)(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil

cdef Link find_link(str name, str dtype) except? NULL
