# Mirrors task.hpp, which explains the fields.

from libc.stdint cimport int32_t, uint8_t

from fastforest._engine.abi cimport Block, Model


cdef extern from "task.hpp" namespace "fastforest" nogil:
    const int kMostShapRows, kFewShapRows, kPointPadding

    struct ShapTables:
        const double* left_shares
        const uint8_t* is_blank
        const int32_t* column_slots
        const int32_t* rule_starts
        const int32_t* rule_sizes
        const double* points
        const double* weights
        int32_t n_slots, most_points, most_depth

    struct ShapTask:
        Block block
        const ShapTables* tables
        int32_t output
        double* values

    struct ShapKernel:
        size_t (*scratch_bytes)(const Model*, const ShapTables*, int32_t) noexcept nogil
        bint (*has_refused_value)(const Block*) noexcept nogil
        void (*run)(const ShapTask*) noexcept nogil

    const ShapKernel* find_shap_kernel(const char* isa) noexcept
