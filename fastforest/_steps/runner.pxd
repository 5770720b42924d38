cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t


cdef extern from "operations.hpp" namespace "fastforest::steps" nogil:
    const int kBlockRows

    struct Instruction:
        pass

    struct UfuncLoop:
        pass

    struct ColumnView:
        const char* data
        Py_ssize_t stride
        bint is_double

    struct Machine:
        const Instruction* instructions
        int32_t n_instructions
        const double* tables
        const UfuncLoop* loops
        bint allows_infinity

    struct Outcome:
        int32_t refusal, warning
        int64_t row

    Outcome run_rows(
        const Machine& machine,
        const ColumnView* columns,
        int64_t n_rows,
        double* scratch,
        double* output,
    )

    struct SparseRows:
        const int64_t* row_starts
        const int64_t* columns
        const int64_t* instruction_starts
        const double* values

    Outcome run_stored(
        const Machine& machine,
        SparseRows rows,
        ColumnView* views,
        int64_t n_views,
        int64_t n_rows,
        double* scratch,
        double* output,
        Py_ssize_t width,
    )


@cython.final
cdef class Runner:
    cdef readonly object linked
    cdef object loops, report, allows_infinity
    cdef Machine machine
    cdef const Py_ssize_t[::1] positions
    cdef Py_ssize_t n_inputs, n_outputs, n_registers

    cpdef cnp.ndarray run(self, table, int64_t first_row=*, bint is_whole=*)
    cdef cnp.ndarray run_columns(self, ColumnView* columns, int64_t n_rows, int64_t first_row)
    cdef bint gets_second_try(self, Machine* machine, Outcome outcome) except -1
    cdef Py_ssize_t bind(self, table, bint is_whole, ColumnView* columns) except -1
