"""`ShapEngine`: takes a chunk of rows from Python to the SHAP kernel."""

cimport cython
cimport numpy as cnp
from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from fastforest._engine.abi cimport *
from fastforest._explain.task cimport *

import numpy as np

from fastforest._engine.refusals import describe_refused_value
from fastforest._model import Reading

cnp.import_array()

include "../_engine/binding.pxi"

MOST_ROWS = kMostShapRows
POINT_PADDING = kPointPadding

# Paths with hundreds of features take fewer rows at a time, to stay near this much per thread.
cdef size_t SCRATCH_BYTES = 2**26


cdef bint run_task(
    const ShapKernel* kernel, const ShapTask* whole, int64_t index, int block_rows, char* scratch
) noexcept nogil:
    """Explain one output of one block of rows. Return whether the block has a refused value."""
    cdef ShapTask task = whole[0]
    cdef const Model* model = task.block.model
    task.output = index % model.n_outputs
    task.block.first_row = index // model.n_outputs * block_rows
    task.block.n_rows = min(block_rows, whole.block.n_rows - task.block.first_row)
    task.block.scratch = scratch
    if task.output == 0 and (model.refuse_nan or model.refuse_infinity):
        if kernel.has_refused_value(&task.block):
            return True
    kernel.run(&task)
    return False


@cython.final
@cython.auto_pickle(False)
cdef class ShapEngine:
    """A forest and its `Tables`, bound to one instruction set. Threads can share it."""

    cdef object forest, owned_tables
    cdef Model model
    cdef ShapTables tables
    cdef const ShapKernel* kernel
    cdef const int32_t* positions
    cdef int64_t n_features, n_trees

    def __cinit__(self, forest, tables, str isa):
        self.forest, self.owned_tables = forest, tables
        self.n_features, self.n_trees = forest.inputs.n_features, forest.n_trees
        self.kernel = find_shap_kernel(isa.encode())
        self.positions = <int32_t*>address(forest.column_features)
        bind_forest(&self.model, forest)
        self.tables.left_shares = <double*>address(tables.left_shares)
        self.tables.is_blank = <uint8_t*>address(tables.is_blank)
        self.tables.column_slots = <int32_t*>address(tables.column_slots)
        self.tables.rule_starts = <int32_t*>address(tables.rule_starts)
        self.tables.rule_sizes = <int32_t*>address(tables.rule_sizes)
        self.tables.points = <double*>address(tables.points)
        self.tables.weights = <double*>address(tables.weights)
        self.tables.n_slots = len(tables.used_features)
        self.tables.most_points = tables.rule_sizes.max(initial=0)
        self.tables.most_depth = tables.most_depth

    def add_values(
        self,
        table,
        bint picked,
        cnp.ndarray values not None,
        int32_t first_tree,
        int32_t stop_tree,
        int n_threads,
    ):
        """Add some trees' SHAP values to `values`, of shape (rows, outputs, used features).

        `table` and `picked` are as for `Engine`.
        """
        cdef int64_t n_rows = len(values), n_outputs = self.model.n_outputs
        size = n_rows * n_outputs * self.tables.n_slots
        if values.dtype != np.float64 or values.size != size or not cnp.PyArray_ISCARRAY(values):
            raise TypeError(f"expected a writable, contiguous float64 array of {size} values")
        if not 0 <= first_tree <= stop_tree <= self.n_trees:
            raise ValueError(f"trees {first_tree}:{stop_tree} are not among the {self.n_trees}")
        cdef Table cells
        _strips = self.bind_table(&cells, table, picked, n_rows)
        cdef ShapTask task
        task.tables, task.values = &self.tables, <double*>address(values)
        task.block.model, task.block.table, task.block.n_rows = &self.model, &cells, n_rows
        task.block.first_tree, task.block.stop_tree = first_tree, stop_tree

        cdef int block_rows = self.rows_per_block(n_rows, n_threads)
        cdef int64_t index, n_tasks = (n_rows + block_rows - 1) // block_rows * n_outputs
        n_threads = min(n_threads, n_tasks)
        cdef size_t thread_bytes = self.scratch_bytes(block_rows)
        memory = np.empty(n_threads * thread_bytes + 64, np.uint8)
        cdef char* scratch = <char*>((<size_t>address(memory) + 63) // 64 * 64)
        cdef int refused = False
        with nogil:
            if n_threads == 1:
                for index in range(n_tasks):
                    refused |= run_task(self.kernel, &task, index, block_rows, scratch)
            else:
                for index in prange(n_tasks, num_threads=n_threads, schedule="dynamic"):
                    refused |= run_task(
                        self.kernel, &task, index, block_rows, scratch + threadid() * thread_bytes
                    )
        if refused:
            raise ValueError(describe_refused_value(table, self.forest.inputs))

    cdef size_t scratch_bytes(self, int n_rows) noexcept:
        return self.kernel.scratch_bytes(&self.model, &self.tables, n_rows)

    cdef int rows_per_block(self, int64_t n_rows, int n_threads) noexcept:
        cdef int rows = kMostShapRows
        if (n_rows + rows - 1) // rows * self.model.n_outputs < n_threads:
            rows = kFewShapRows
        while rows > 1 and self.scratch_bytes(rows) > SCRATCH_BYTES:
            rows = kFewShapRows if rows > kFewShapRows else 1
        return max(1, min(rows, n_rows))

    cdef bind_table(self, Table* cells, table, bint picked, int64_t n_rows):
        """Point `cells` at `table`. The caller keeps the result alive."""
        cdef Py_ssize_t position, width = self.tables.n_slots if picked else self.n_features
        cells.width = width
        cells.strips = NULL
        cells.positions = self.tables.column_slots if picked else self.positions
        if is_readable(table, 2) and table.shape == (n_rows, width):
            cells.first = first_column(table)
            cells.column_stride = cnp.PyArray_STRIDE(table, 1)
            return None
        if type(table) is not tuple or not len(table) == width > 0:
            raise TypeError(f"a table must be a float matrix or a tuple of vectors, {width} wide")
        memory = np.empty(width * sizeof(Strip), np.uint8)
        cdef Strip* strips = <Strip*>address(memory)
        for position, column in enumerate(table):
            if not is_readable(column, 1) or len(column) != n_rows:
                raise TypeError(f"the columns of a table must be float vectors of length {n_rows}")
            strips[position] = first_column(column)
        cells.strips, cells.first, cells.column_stride = strips, strips[0], 0
        return memory
