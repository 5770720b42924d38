from libc.stdint cimport int32_t, int64_t, uint64_t

cdef extern from "hashing.hpp" namespace "fastforest" nogil:
    int32_t hash_text(const char* text, size_t size)
    int32_t hash_integer(int64_t value)
    int32_t hash_unsigned(uint64_t value)
