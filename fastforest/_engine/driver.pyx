"""`Engine`: takes a call from Python to the kernels."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fastforest._engine.abi cimport *
from fastforest._engine.finish cimport Finish, OutputSpec, start_sums, write_scores

from time import perf_counter

import numpy as np

from fastforest._engine.loops import Loop
from fastforest._engine.refusals import describe_refused_value
from fastforest._engine.threads import run_with_team
from fastforest._model import Reading

cnp.import_array()

include "binding.pxi"
include "spread.pxi"
include "blocks.pxi"
include "machine.pxi"


@cython.final
@cython.no_gc
@cython.freelist(4)
@cython.auto_pickle(False)
cdef class Call:
    """Owns a job's memory, which a helper thread may still use after the caller is interrupted."""

    cdef Job job
    cdef object engine, table, spec, start_scores, out, spread, strips

    cdef int check(self, int outcome) except -1:
        if outcome & NO_MEMORY:
            raise MemoryError("no memory for the scratch space of a prediction")
        if outcome & REFUSED:
            raise ValueError(describe_refused_value(self.table, self.engine.forest.inputs))
        return 0

    cpdef int by_rows(self, int64_t first_row, int64_t n_rows, int n_threads) except -1:
        cdef int outcome
        with nogil:
            outcome = run_by_rows(&self.job, first_row, n_rows, n_threads)
        return self.check(outcome)

    def by_trees(self, int64_t n_rows, int n_threads):
        if n_threads == 1:
            return self.by_rows(0, n_rows, 1)
        cdef int outcome
        with nogil:
            outcome = run_by_trees(&self.job, n_rows, n_threads)
        return self.check(outcome)


@cython.final
@cython.auto_pickle(False)
cdef class Engine:
    """A forest, its layouts and one choice of settings. Threads can share it.

    A table is a float32 or float64 matrix with any strides, or a tuple of such vectors. It has a
    column per feature or, when `picked`, per item of `forest.used_features`.
    """

    cdef readonly object forest, layouts, settings, n_jobs
    cdef Model model
    cdef Job blank_job
    cdef cnp.ndarray picked_positions
    cdef int32_t* positions
    cdef int64_t n_features, n_used_features, n_trees
    cdef int64_t parallel_rows_from, parallel_trees_from, rows_per_chunk, release_gil_from
    cdef int64_t most_threads, split_sweeps_from, wake_threads_from
    cdef object loop
    cdef bint is_serial

    def __cinit__(self, forest, layouts, settings, n_jobs):
        settings.check_fits(layouts)
        self.forest, self.layouts, self.settings, self.n_jobs = forest, layouts, settings, n_jobs
        bind_forest(&self.model, forest)
        bind_layouts(&self.model, layouts)
        used = forest.used_features
        self.positions = <int32_t*>address(forest.column_features)
        self.picked_positions = np.searchsorted(used, forest.column_features).astype(np.int32)
        self.n_features, self.n_used_features = forest.inputs.n_features, len(used)
        self.n_trees = forest.n_trees

        self.blank_job.kernels = find_kernels(settings.isa.encode(), settings.may_use_vbmi)
        self.blank_job.prototype.model = &self.model
        self.blank_job.prototype.trees_per_pass = settings.trees_per_block
        kernel_of = {"walk": kWalk, "across": kAcross}
        self.blank_job.small_batch_kernel = kernel_of[settings.small_batch_kernel]
        self.blank_job.sweep_from = settings.sweep_from
        # The walk finds a block's keys by 32-bit offsets.
        most_rows = 2**30 // (3 * forest.n_columns + 1)
        self.blank_job.rows_per_block = min(settings.rows_per_block, most_rows)
        # Keeps the sums within 8 MiB, however many outputs there are.
        self.blank_job.rows_per_sweep = max(1, min(kSweepRows, 2**20 // self.model.n_outputs))
        self.parallel_rows_from = settings.parallel_rows_from
        self.parallel_trees_from = settings.parallel_trees_from
        self.split_sweeps_from = settings.split_sweeps_from
        self.wake_threads_from = settings.wake_threads_from
        self.loop = Loop()
        self.rows_per_chunk = settings.rows_per_chunk
        # About 10 microseconds of work. Winning the GIL back can take far longer than that.
        self.release_gil_from = self.rows_per_chunk // 10_000
        self.most_threads = settings.threads or 2**16
        self.is_serial = n_jobs == 1 or settings.threads == 1

    def score_if_plain(self, X, OutputSpec spec not None, bint with_spread=False):
        """The scores of a non-empty matrix that needs no conversion; None for anything else.

        `with_spread` gives a pair: the scores and the standard deviation of the trees.
        """
        if not is_readable(X, 2) or cnp.PyArray_DIM(<cnp.ndarray>X, 1) != self.n_features:
            return None
        cdef cnp.npy_intp[2] shape = [cnp.PyArray_DIM(<cnp.ndarray>X, 0), spec.finish.out_width]
        if shape[0] == 0:
            return None
        cdef Call call = self.start_call(X, False)
        call.out = cnp.PyArray_SimpleNew(
            spec.out_ndim, shape, cnp.NPY_FLOAT if self.model.float32_sums else cnp.NPY_DOUBLE
        )
        self.follow(call, spec)
        if with_spread:
            self.add_spread(call, cnp.PyArray_SimpleNew(spec.out_ndim, shape, cnp.NPY_DOUBLE))
        self.run(call, shape[0])
        return (call.out, call.spread) if with_spread else call.out

    def score(
        self, table, OutputSpec spec not None, out, start_scores=None, bint picked=False, spread=None
    ):
        """Write scores to `out`. `start_scores`, of shape (n, n_outputs), replaces the base."""
        n_rows = self.count_rows(table, picked)
        cdef Call call = self.start_call(table, picked)
        dtype = self.forest.scoring.dtype
        call.out = require_block(out, dtype, n_rows * spec.finish.out_width, True)
        if start_scores is not None:
            n_scores = n_rows * self.model.n_outputs
            call.start_scores = require_block(start_scores, dtype, n_scores, False)
            call.job.start_scores = <char*>address(start_scores)
        self.follow(call, spec)
        if spread is not None:
            self.add_spread(call, require_block(spread, "float64", call.out.size, True))
        self.run(call, n_rows)

    def find_leaves(self, table, int64_t first_tree, int64_t stop_tree, bint picked=False):
        """Each row's leaf in each tree, numbered from the left: uint32, (n_rows, n_trees)."""
        n_rows = self.count_rows(table, picked)
        cdef Call call = self.start_call(table, picked)
        self.choose_trees(call, first_tree, stop_tree)
        call.out = np.empty((n_rows, stop_tree - first_tree), np.uint32)
        call.job.prototype.leaf_row_step = stop_tree - first_tree
        call.job.prototype.leaf_tree_step = 1
        self.run(call, n_rows)
        return call.out

    cdef count_rows(self, table, bint picked):
        width = self.n_used_features if picked else self.n_features
        if is_readable(table, 2) and table.shape[1] == width:
            return len(table)
        if type(table) is tuple and len(table) == width > 0:
            for column in table:
                if not is_readable(column, 1) or len(column) != len(table[0]):
                    raise TypeError("the columns of a table must be float vectors of one length")
            return len(table[0])
        raise TypeError(f"a table must be a float matrix or a tuple of vectors, {width} wide")

    cdef Call start_call(self, table, bint picked):
        cdef Call call = Call.__new__(Call)
        cdef Strip* strips
        cdef Py_ssize_t position
        call.engine, call.table, call.job = self, table, self.blank_job
        call.job.prototype.table = &call.job.table
        call.job.table.width = self.n_used_features if picked else self.n_features
        call.job.table.positions = self.positions
        if picked:
            call.job.table.positions = <int32_t*>address(self.picked_positions)
        if type(table) is tuple:
            call.strips = np.empty(call.job.table.width * sizeof(Strip), np.uint8)
            call.job.table.strips = strips = <Strip*>address(call.strips)
            for position in range(call.job.table.width):
                strips[position] = first_column(table[position])
        else:
            call.job.table.first = first_column(<cnp.ndarray>table)
            call.job.table.column_stride = cnp.PyArray_STRIDE(<cnp.ndarray>table, 1)
        return call

    cdef int choose_trees(self, Call call, int64_t first_tree, int64_t stop_tree) except -1:
        if not 0 <= first_tree <= stop_tree <= self.n_trees:
            raise ValueError(f"trees {first_tree}:{stop_tree} are not among the {self.n_trees}")
        call.job.prototype.first_tree, call.job.prototype.stop_tree = first_tree, stop_tree
        return 0

    cdef int follow(self, Call call, OutputSpec spec) except -1:
        if spec.forest is not self.forest:
            raise ValueError("the spec was made for another forest")
        call.spec, call.job.finish = spec, &spec.finish
        return self.choose_trees(call, spec.first_tree, spec.stop_tree)

    cdef int add_spread(self, Call call, cnp.ndarray spread) except -1:
        if self.model.float32_sums or self.model.leaf_width != call.job.finish.out_width:
            raise ValueError("a spread needs float64 leaves that each hold every output")
        call.spread, call.job.spread_out = spread, <double*>address(spread)
        return 0

    cdef int with_team(self, work, arguments, int64_t n_rows, int64_t rows_for_two) except -1:
        """Each further thread must get as much work as the second one does."""
        cdef int64_t most = min(2 * n_rows // rows_for_two, self.most_threads)
        return run_with_team(work, arguments, omp_get_max_threads(), self.n_jobs, most)

    cdef inline bint splits_by_rows(self, int64_t n_rows) noexcept:
        cdef bint is_short_sweep = self.blank_job.sweep_from <= n_rows < self.split_sweeps_from
        return not (self.is_serial or n_rows < self.parallel_rows_from or is_short_sweep)

    cdef int run_short(self, Call call, int64_t n_rows) except -1:
        began = perf_counter()
        if self.loop.wants_team(n_rows, began):
            self.with_team(call.by_rows, (0, n_rows), n_rows, self.parallel_rows_from)
        else:
            call.by_rows(0, n_rows, 1)
        self.loop.record(began, perf_counter())
        return 0

    cdef int run(self, Call call, int64_t n_rows) except -1:
        call.job.out = <char*>address(<cnp.ndarray>call.out)
        cdef int64_t done = 0, chunk_rows
        cdef int n_threads = 1
        if n_rows == 0:
            return 0
        if n_rows < self.wake_threads_from and self.splits_by_rows(n_rows):
            return self.run_short(call, n_rows)
        if not self.splits_by_rows(n_rows):
            if not self.is_serial and self.parallel_trees_from <= n_rows <= call.job.rows_per_sweep:
                self.with_team(call.by_trees, (n_rows,), n_rows, self.parallel_trees_from)
                return 0
            if n_rows < self.release_gil_from:
                return call.check(run_by_rows(&call.job, 0, n_rows, 1))
        while done < n_rows:
            # Python sees Ctrl-C, and other callers get their share of the cores, between chunks.
            PyErr_CheckSignals()
            chunk_rows = n_rows - done
            if chunk_rows > 2 * self.rows_per_chunk * n_threads:
                chunk_rows = self.rows_per_chunk * n_threads
            if not self.splits_by_rows(chunk_rows):
                call.by_rows(done, chunk_rows, 1)
            else:
                n_threads = self.with_team(
                    call.by_rows, (done, chunk_rows), chunk_rows, self.parallel_rows_from
                )
            done += chunk_rows
        return 0


cdef require_block(cnp.ndarray array, dtype, size, bint written):
    if array.dtype != dtype or array.size != size or not cnp.PyArray_ISCARRAY_RO(array):
        raise TypeError(f"expected a contiguous {dtype} array of {size} values")
    if written and not cnp.PyArray_ISWRITEABLE(array):
        raise ValueError("the output array is read-only")
    return array
