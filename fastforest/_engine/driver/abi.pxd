# Mirrors cpp/abi.hpp, which explains the fields.

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t


cdef extern from "abi.hpp" namespace "fastforest" nogil:
    enum Combine:
        kAdd, kMin, kMax

    enum Rounding:
        kNoRounding, kTrunc, kFloor

    const int kRowPadding

    struct Model:
        const void* nodes
        const int64_t* node_starts
        const int64_t* leaf_starts
        const void* leaf_values
        const int32_t* tree_outputs
        const int64_t* category_starts
        const double* category_values
        const uint8_t* category_sets
        const uint8_t* category_runs
        const double* linear_constants
        const int64_t* linear_starts
        const int32_t* linear_columns
        const double* linear_coefficients
        const void* lookups
        double zero_band, missing_value
        int32_t n_columns, first_zero_missing, first_categorical, column_bits
        int64_t leaves_per_tree
        int32_t leaf_width, n_outputs
        Combine combine
        Rounding category_rounding
        bint outputs_take_turns
        bint wide_keys, float32_inputs, float32_sums, refuse_nan, refuse_infinity

    struct ColumnView:
        const char* data
        ptrdiff_t stride
        bint is_double

    struct Table:
        const ColumnView* views
        ColumnView first
        ptrdiff_t column_stride
        int64_t width
        const int32_t* positions
        const int64_t* bounds
        const int32_t* features
        bint adds_duplicates

    struct Block:
        const Model* model
        const Table* table
        const void* tables
        int64_t first_row
        int32_t n_rows, first_tree, stop_tree
        int32_t trees_per_pass
        bint may_use_vbmi, is_prepared
        void* sums
        int64_t padded_rows
        uint32_t* leaves
        int64_t leaf_row_step, leaf_tree_step
        ptrdiff_t std_step
        int32_t origin_tree
        void* out
        int32_t part
        char* scratch

    struct Kernel:
        const char* name
        size_t tables_bytes
        size_t (*scratch_bytes)(const Block*) noexcept nogil
        void (*run)(const Block*) noexcept nogil

    struct Isa:
        const Kernel** kernels
        const Kernel* derive
        bint (*has_refused_value)(const Block*) noexcept nogil
        void (*add_found_leaves)(const Block*, const uint32_t*, int64_t) noexcept nogil
        double lane_step_time, shuffle_time, lookup_time
        int lookup_floats, lookup_doubles

    struct IsaEntry:
        const char* name
        const Isa* isa

    struct Constant:
        const char* name
        int64_t value

    const IsaEntry* list_isas() noexcept
    const Constant* list_constants() noexcept
