# Mirrors kernels/abi.hpp, which explains the fields.

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t


cdef extern from "kernels/abi.hpp" namespace "fastforest" nogil:
    enum Kernel:
        kWalk, kSweep, kAcross

    enum Combine:
        kAdd, kMin, kMax

    enum Rounding:
        kNoRounding, kTrunc, kFloor

    const int kSweepRows, kAcrossLanes, kRowPadding

    struct RankTables:
        const void* keys
        const int64_t* starts
        const int32_t* levels

    struct SweepSplit:
        pass

    struct SweepThreshold:
        pass

    struct SweepTables:
        const SweepSplit* splits
        const SweepThreshold* split_tests
        const int64_t* digit_starts
        const int64_t* condition_starts
        const SweepThreshold* thresholds
        const int64_t* member_starts
        const uint32_t* members
        const int64_t* leaf_starts
        const uint32_t* exit_nodes
        int64_t most_buckets, most_leaves

    struct AcrossStep:
        pass

    struct AcrossPlane:
        pass

    struct AcrossTables:
        const AcrossStep* steps
        const int64_t* step_starts
        const AcrossPlane* planes
        const uint64_t* code_lanes
        int64_t n_planes, n_steps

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
        RankTables ranks
        SweepTables sweep
        AcrossTables across
        double zero_band, missing_value
        int32_t n_columns, first_zero_missing, first_categorical, column_bits
        int32_t leaf_width, n_outputs, usual_depth
        Combine combine
        Rounding category_rounding
        bint outputs_take_turns
        bint wide_keys, float32_inputs, float32_sums, refuse_nan, refuse_infinity

    struct Strip:
        const char* data
        ptrdiff_t stride
        bint is_double

    struct Table:
        const Strip* strips
        Strip first
        ptrdiff_t column_stride
        int64_t width
        const int32_t* positions

    struct Block:
        const Model* model
        const Table* table
        int64_t first_row
        int32_t n_rows, first_tree, stop_tree
        int32_t trees_per_pass
        void* sums
        int64_t padded_rows
        uint32_t* leaves
        int64_t leaf_row_step, leaf_tree_step
        ptrdiff_t spread_step
        char* scratch

    struct Kernels:
        size_t (*scratch_bytes)(const Model*, Kernel, int32_t) noexcept nogil
        bint (*has_refused_value)(const Block*) noexcept nogil
        void (*run)(Kernel, const Block*) noexcept nogil
        void (*add_found_leaves)(const Block*, const uint32_t*, int64_t) noexcept nogil
        bint has_across

    const Kernels* find_kernels(const char* isa, bint may_use_vbmi) noexcept
