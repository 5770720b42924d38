"""`Runner`: takes a table of the user's columns to a matrix of the forest's features."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc

from fastforest._inputs.records cimport RecordReader

import numpy as np

cnp.import_array()
cnp.import_umath()

cdef enum:
    STACK_CELLS = 1024
    STACK_COLUMNS = 256
    # About ten microseconds of work. Winning the GIL back can take far longer than that.
    RELEASE_GIL_FROM = 20_000


@cython.final
@cython.auto_pickle(False)
cdef class Runner:
    """Runs a linked program. Threads can share it.

    `report(instruction, row)` is called when a check fails, and raises or warns. Before that,
    `allows_infinity()` is asked whether to go without the checks for infinity.
    """

    def __init__(self, linked, report=None, allows_infinity=None):
        self.linked, self.report, self.allows_infinity = linked, report, allows_infinity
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

    cpdef cnp.ndarray run(self, table, int64_t first_row=0, bint is_whole=False):
        """Return the features of `table`, a float matrix or a tuple of float vectors.

        It has a column for each of `linked.reads`, unless it `is_whole`: a matrix of all the
        user's columns. Errors count its rows from `first_row`.
        """
        cdef ColumnView[STACK_COLUMNS] stack
        cdef ColumnView* columns = <ColumnView*>reserve(
            stack, sizeof(stack), self.n_inputs * sizeof(ColumnView)
        )
        try:
            self.bind(table, is_whole, columns)
            return self.run_columns(
                columns, len(table[0] if type(table) is tuple else table), first_row
            )
        finally:
            if columns != stack:
                free(columns)

    cdef cnp.ndarray run_columns(self, ColumnView* columns, int64_t n_rows, int64_t first_row):
        cdef double[STACK_CELLS] stack
        cdef cnp.npy_intp[2] shape = [n_rows, self.n_outputs]
        cdef cnp.ndarray features = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, n_rows > 1)
        cdef double* out = <double*>cnp.PyArray_DATA(features)
        cdef double* scratch = <double*>reserve(
            stack, sizeof(stack), self.n_registers * min(n_rows, kBlockRows) * sizeof(double)
        )
        cdef Machine machine = self.machine
        cdef Outcome outcome
        try:
            while True:
                if n_rows * (machine.n_instructions + self.n_outputs) < RELEASE_GIL_FROM:
                    outcome = run_rows(machine, columns, n_rows, scratch, out)
                else:
                    with nogil:
                        outcome = run_rows(machine, columns, n_rows, scratch, out)
                if not self.gets_second_try(&machine, outcome):
                    break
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
        cdef Machine machine = self.machine
        while True:
            with nogil:
                outcome = run_stored(
                    machine, rows, views, self.n_inputs, n_rows, &memory[0], &features[0, 0],
                    self.n_outputs,
                )
            if not self.gets_second_try(&machine, outcome):
                break
        if outcome.refusal >= 0 or outcome.warning >= 0:
            self.report(max(outcome.refusal, outcome.warning), first_row + outcome.row)

    cdef bint gets_second_try(self, Machine* machine, Outcome outcome) except -1:
        """Let `machine` take infinity after a refusal, if that is allowed now."""
        if outcome.refusal < 0 or machine.allows_infinity or self.allows_infinity is None:
            return False
        machine.allows_infinity = self.allows_infinity()
        return machine.allows_infinity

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


@cython.final
@cython.auto_pickle(False)
cdef class RecordRunner:
    """Takes records through `runner`, for each of whose inputs `records` reads a column."""

    cdef RecordReader records
    cdef Runner runner

    def __init__(self, RecordReader records not None, Runner runner not None):
        if len(records.coders) != runner.n_inputs:
            raise TypeError("the records must have a column for each input of the steps")
        self.records, self.runner = records, runner

    def try_read(self, X):
        """Return the features of a dict or a list of dicts, or None for any other or faulty `X`."""
        cdef double[STACK_COLUMNS] cells
        cdef ColumnView[STACK_COLUMNS] columns
        cdef Py_ssize_t index
        if type(X) is not dict or self.runner.n_inputs > STACK_COLUMNS:
            table = self.records.try_read(X)
            return None if table is None else self.runner.run(table)
        if not self.records.try_record(<dict>X, cells):
            return None
        for index in range(self.runner.n_inputs):
            columns[index] = ColumnView(<const char*>&cells[index], 0, True)
        return self.runner.run_columns(columns, 1, 0)


cdef inline void* reserve(void* stack, size_t room, size_t size) except NULL:
    """Return `size` bytes: those at `stack` if it has the `room`, or else some to be freed."""
    cdef void* memory = stack if size <= room else malloc(size)
    if memory == NULL:
        raise MemoryError("no memory for the scratch space of the steps")
    return memory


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


# NumPy 2.5's own declaration leaves the fields out, so `types` would be the Python attribute.
cdef extern from "numpy/ufuncobject.h":
    ctypedef struct PyUFuncObject:
        int nargs, ntypes
        const char* types
        cnp.PyUFuncGenericFunction* functions
        void** data


cdef tuple find_loop(cnp.ufunc function, int type_number):
    """Return the addresses of the function and data of the loop that NumPy runs for a dtype."""
    cdef PyUFuncObject* ufunc = <PyUFuncObject*><void*>function
    cdef int index
    for index in range(ufunc.ntypes):
        if ufunc.types[index * ufunc.nargs] == type_number and ufunc.functions[index] != NULL:
            return <uintptr_t>ufunc.functions[index], <uintptr_t>(
                ufunc.data[index] if ufunc.data != NULL else NULL
            )
    raise ValueError(f"this NumPy has no loop for {function.__name__} that fastforest can call")
