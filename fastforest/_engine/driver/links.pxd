from libc.stdint cimport int64_t

# Transforms, in place, `n_rows` contiguous rows of `width` scores. If `linked_width` is larger,
# there is room for the wider rows, and the link fills them from the last to the first.
ctypedef void (*Link)(void* scores, int64_t n_rows, int64_t width, double scale) noexcept nogil

# A link that makes one value of a row of `width` scores that lie `step` apart.
ctypedef double (*Reducer)(const void* scores, int64_t width, int64_t step) noexcept nogil

cdef Link find_link(str name, str dtype) except? NULL
cdef Reducer find_reducer(str name, str dtype) except? NULL
cdef int64_t linked_width(str name, int64_t width) except -1
