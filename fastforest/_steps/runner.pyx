"""`Runner`: takes a table of the user's columns to a matrix of the forest's features."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc

import numpy as np

cnp.import_array()
cnp.import_umath()

cdef enum:
    STACK_CELLS = 1024
    # About ten microseconds of work. Winning the GIL back can take far longer than that.
    RELEASE_GIL_FROM = 20_000


@cython.final
@cython.auto_pickle(False)
cdef class Runner:
    """Runs a linked program. Threads can share it.

    `report(instruction, row)` is called when a check fails, and raises or warns.
    """

    def __init__(self, linked, report=None):
        self.linked, self.report = linked, report
        self.n_inputs, self.n_outputs = len(linked.reads), linked.n_outputs
        self.positions = np.array([read.column for read in linked.reads], np.intp)
        self.n_registers = linked.n_registers
        self.loops = np.zeros((len(linked.instructions), 2), np.uintp)
        for index, ufunc, dtype in linked.ufuncs:
            self.loops[index] = find_loop(ufunc, dtype.num)
        self.machine.instructions = <Instruction*>cnp.PyArray_DATA(linked.instructions)
        self.machine.n_instructions = len(linked.instructions)
        self.machine.tables = <double*>cnp.PyArray_DATA(linked.tables)
        self.machine.loops = <UfuncLoop*>cnp.PyArray_DATA(self.loops)

    def try_reading(self, read, X):
        """Return the features of the table `read(X)`, or None if that is None."""
        table = read(X)
        return None if table is None else self.run(table)

    cpdef cnp.ndarray run(self, table, int64_t first_row=0, bint is_whole=False):
        """Return the features of `table`, a float matrix or a tuple of float vectors.

        It has a column for each of `linked.reads`, unless it `is_whole`: a matrix of all the
        user's columns. Errors count its rows from `first_row`.
        """
        cdef double[STACK_CELLS] stack
        cdef Py_ssize_t n_rows = len(table[0] if type(table) is tuple else table)
        cdef Py_ssize_t n_scratch = self.n_registers * min(n_rows, kBlockRows)
        cdef size_t size = n_scratch * sizeof(double) + self.n_inputs * sizeof(ColumnView)
        cdef cnp.npy_intp[2] shape = [n_rows, self.n_outputs]
        cdef cnp.ndarray features = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 1)
        cdef double* out = <double*>cnp.PyArray_DATA(features)
        cdef double* scratch = &stack[0] if size <= sizeof(stack) else <double*>malloc(size)
        if scratch == NULL:
            raise MemoryError("no memory for the scratch space of the steps")
        cdef ColumnView* columns = <ColumnView*>(scratch + n_scratch)
        cdef Outcome outcome
        try:
            self.bind(table, is_whole, columns)
            if n_rows * self.machine.n_instructions < RELEASE_GIL_FROM:
                outcome = run_rows(self.machine, columns, n_rows, scratch, out)
            else:
                with nogil:
                    outcome = run_rows(self.machine, columns, n_rows, scratch, out)
        finally:
            if scratch != stack:
                free(scratch)
        if outcome.refusal >= 0 or outcome.warning >= 0:
            self.report(max(outcome.refusal, outcome.warning), first_row + outcome.row)
        return features

    def run_stored(
        self,
        const int64_t[::1] row_starts,
        const int64_t[::1] columns,
        const double[::1] values,
        const int64_t[::1] instruction_starts,
        double[:, ::1] features,
        int64_t first_row,
    ):
        """Write what the entries of valid compressed rows change in `features`.

        Column c has the instructions `instruction_starts[c]:instruction_starts[c + 1]`.
        """
        cdef Py_ssize_t n_rows = len(row_starts) - 1
        if features.shape[0] != n_rows or features.shape[1] != self.n_outputs:
            raise TypeError("the matrix of features has the wrong shape")
        cdef SparseRows rows = SparseRows(
            &row_starts[0], &columns[0], &instruction_starts[0], &values[0]
        )
        cdef double[::1] memory = np.zeros(self.n_registers + 1 + 3 * self.n_inputs)
        cdef ColumnView* views = <ColumnView*>&memory[self.n_registers]
        cdef Outcome outcome
        with nogil:
            outcome = run_stored(
                self.machine, rows, views, self.n_inputs, n_rows, &memory[0], &features[0, 0],
                self.n_outputs,
            )
        if outcome.refusal >= 0 or outcome.warning >= 0:
            self.report(max(outcome.refusal, outcome.warning), first_row + outcome.row)

    cdef Py_ssize_t bind(self, table, bint is_whole, ColumnView* columns) except -1:
        """Point `columns` at those of `table`."""
        cdef Py_ssize_t index, position
        cdef cnp.ndarray array
        if type(table) is tuple and len(table) == self.n_inputs:
            for index in range(self.n_inputs):
                array = as_floats(table[index], 1)
                if len(array) != len(table[0]):
                    raise TypeError("the columns of a table must have one length")
                columns[index] = first_column(array)
            return 0
        array = as_floats(table, 2)
        for index in range(self.n_inputs):
            position = self.positions[index] if is_whole else index
            if position >= cnp.PyArray_DIM(array, 1):
                raise TypeError("the table has too few columns for the steps")
            columns[index] = first_column(array)
            columns[index].data += position * cnp.PyArray_STRIDE(array, 1)
        return 0


cdef inline cnp.ndarray as_floats(cnp.ndarray array, int ndim):
    if (
        array is None
        or cnp.PyArray_NDIM(array) != ndim
        or cnp.PyArray_TYPE(array) not in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE)
        or not cnp.PyArray_ISNOTSWAPPED(array)
    ):
        raise TypeError("a table must be a float matrix or a tuple of float vectors")
    return array


cdef inline ColumnView first_column(cnp.ndarray array) noexcept:
    cdef ColumnView column
    column.data = cnp.PyArray_BYTES(array)
    column.stride = cnp.PyArray_STRIDE(array, 0)
    column.is_double = cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE
    return column


cdef tuple find_loop(cnp.ufunc ufunc, int type_number):
    """Return the addresses of the function and data of the loop that NumPy runs for a dtype."""
    cdef int index
    for index in range(ufunc.ntypes):
        if ufunc.types[index * ufunc.nargs] == type_number and ufunc.functions[index] != NULL:
            return <uintptr_t>ufunc.functions[index], <uintptr_t>(
                ufunc.data[index] if ufunc.data != NULL else NULL
            )
    raise ValueError(f"this NumPy has no loop for {ufunc.__name__} that fastforest can call")
