"""`Engine`: takes a call from Python to the kernels."""

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange, threadid
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from fastforest._engine.driver.abi cimport *
from fastforest._engine.driver.finish cimport Finish, OutputSpec, start_sums, write_scores

from types import SimpleNamespace

import numpy as np

from fastforest._engine.refusals import describe_refused_value
from fastforest._engine.threads import run_with_team
from fastforest._model import Reading, SparseTable

cnp.import_array()

include "binding.pxi"
include "std.pxi"
include "machine.pxi"
include "routes.pxi"
include "blocks.pxi"
include "sparse.pxi"


@cython.final
@cython.auto_pickle(False)
cdef class Request:
    """Owns a job and its memory, which a helper thread may use after the caller is interrupted."""

    cdef Job job
    cdef Route own_route
    cdef Engine engine
    cdef object table, memory

    cdef inline int check(self, int outcome) except -1:
        return self.engine.check(outcome, self.table)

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
    column per feature or, when `picked`, per item of `forest.used_features`. An engine whose
    kernel is the sparse one takes a `SparseTable` instead.
    """

    cdef readonly object forest, layouts, settings, n_jobs
    cdef readonly dict twins
    cdef Model model
    cdef Job blank_job
    cdef Route small_route, short_route, large_route
    cdef list route_memory
    cdef cnp.ndarray positions, picked_positions, lookup_words
    cdef int64_t n_features, n_used_features, n_trees
    cdef int64_t parallel_rows_from, parallel_trees_from, rows_per_chunk, release_gil_from
    cdef int64_t most_threads, split_sweeps_from, most_rows_by_trees
    cdef bint is_serial, is_sparse

    def __cinit__(self, forest, layouts, settings, n_jobs):
        settings.check_fits(layouts)
        self.forest, self.layouts, self.settings, self.n_jobs = forest, layouts, settings, n_jobs
        self.twins = {}
        self.is_sparse = layouts.routes["walk"].stages[0].kernel.name == "sparse_walk"
        bind_forest(&self.model, forest)
        used = forest.used_features
        self.n_features, self.n_used_features = forest.inputs.n_features, len(used)
        self.positions = forest.column_features
        if layouts.lookups is not None:
            self.lookup_words = np.array(words_of(layouts.lookups), np.intp)
            self.model.lookups = address(self.lookup_words)
            self.positions = np.append(self.positions, layouts.lookups.input_features)
        # Derived columns follow those of the table.
        derived = np.maximum(self.positions - self.n_features, 0)
        self.picked_positions = (np.searchsorted(used, self.positions) + derived).astype(np.int32)
        self.n_trees = forest.n_trees

        self.blank_job.isa = find_isa(settings.isa)
        self.blank_job.n_parts = 1
        self.blank_job.prototype.model = &self.model
        self.blank_job.prototype.trees_per_pass = settings.trees_per_block
        self.blank_job.prototype.may_use_vbmi = settings.may_use_vbmi
        small, short, large = settings.routes(layouts)
        self.blank_job.small_route = self.bind(&self.small_route, small)
        self.blank_job.short_route = self.bind(&self.short_route, short)
        self.blank_job.large_route = self.bind(&self.large_route, large)
        self.blank_job.large_from = settings.sweep_from
        self.blank_job.long_from = settings.long_sweep_from
        self.most_rows_by_trees = self.within_memory(CONSTANTS["kSweepRows"])
        self.parallel_rows_from = settings.parallel_rows_from
        self.parallel_trees_from = settings.parallel_trees_from
        self.split_sweeps_from = settings.split_sweeps_from
        self.rows_per_chunk = settings.rows_per_chunk
        # About 10 microseconds of work. Winning the GIL back can take far longer than that.
        self.release_gil_from = self.rows_per_chunk // 10_000
        self.most_threads = settings.threads or 2**16
        self.is_serial = n_jobs == 1 or settings.threads == 1

    cdef int64_t within_memory(self, int64_t n_rows) noexcept:
        """Return at most the rows whose sums fit 8 MiB, and whose keys 32-bit offsets can find."""
        cdef int64_t most = 2**30 // (3 * self.model.n_columns + 1)
        if self.model.lookups != NULL:
            most = min(most, 2**24 // self.layouts.lookups.n_columns)
        return max(1, min(n_rows, most, 2**20 // self.model.n_outputs))

    cdef Route* bind(self, Route* route, str name) except NULL:
        chosen = self.layouts.routes[name]
        stages = [(stage.kernel.name, stage.tables) for stage in chosen.stages]
        kept = bind_route(route, self.blank_job.isa, stages, chosen.runs)
        self.route_memory = [self.route_memory, kept]
        if chosen.stages[0].kernel.derives_columns:
            route.derive = NULL
        route.has_full_blocks = chosen.block_rows is not None
        route.block_rows = self.within_memory(chosen.block_rows or self.settings.rows_per_block)
        return route

    @cython.binding(False)
    def score_if_plain(self, X, OutputSpec spec not None, bint with_std=False):
        """Return the scores of a non-empty matrix that needs no conversion, or else None.

        `with_std` gives a pair: the scores and the standard deviation of the trees.
        """
        if not is_readable(X, 2) or cnp.PyArray_DIM(<cnp.ndarray>X, 1) != self.n_features:
            return None
        cdef cnp.npy_intp[2] shape = [cnp.PyArray_DIM(<cnp.ndarray>X, 0), spec.finish.out_width]
        if shape[0] == 0:
            return None
        cdef Job job
        self.start_job(&job, X, False)
        self.follow(&job, spec)
        answer = cnp.PyArray_SimpleNew(
            spec.out_ndim, shape, cnp.NPY_FLOAT if self.model.float32_sums else cnp.NPY_DOUBLE
        )
        job.prototype.out = address(<cnp.ndarray>answer)
        if with_std:
            answer = answer, cnp.PyArray_SimpleNew(spec.out_ndim, shape, cnp.NPY_DOUBLE)
            self.add_std(&job, answer[1])
        self.run(&job, shape[0], X, spec, answer)
        return answer

    def score(
        self, table, OutputSpec spec not None, out, start_scores=None, bint picked=False, std=None
    ):
        """Write scores to `out`. `start_scores`, of shape (n, n_outputs), replaces the base."""
        n_rows = self.count_rows(table, picked)
        cdef Job job
        views, dtype = self.start_job(&job, table, picked), self.forest.scoring.dtype
        job.prototype.out = address(require_block(out, dtype, n_rows * spec.finish.out_width, True))
        if start_scores is not None:
            n_scores = n_rows * self.model.n_outputs
            job.start_scores = <char*>address(require_block(start_scores, dtype, n_scores, False))
        self.follow(&job, spec)
        if std is not None:
            self.add_std(&job, require_block(std, "float64", out.size, True))
        self.run(&job, n_rows, table, spec, (views, out, start_scores, std))

    def find_leaves(self, table, int64_t first_tree, int64_t stop_tree, bint picked=False):
        """Return each row's leaf in each tree, numbered from the left, as (n_rows, n_trees)."""
        n_rows = self.count_rows(table, picked)
        cdef Job job
        views = self.start_job(&job, table, picked)
        self.choose_trees(&job, first_tree, stop_tree)
        out = np.empty((n_rows, stop_tree - first_tree), np.uint32)
        job.prototype.leaves = <uint32_t*>address(out)
        job.prototype.leaf_row_step, job.prototype.leaf_tree_step = stop_tree - first_tree, 1
        self.run(&job, n_rows, table, views, out)
        return out

    def run_kernel(
        self,
        BoundKernel kernel not None,
        table,
        cnp.ndarray out not None,
        int64_t first_tree,
        int64_t stop_tree,
        bint picked,
        int64_t block_rows,
        int64_t n_parts,
        int64_t most_threads,
    ):
        """Run a kernel that writes an answer of its own, on every part of every block of rows.

        The caller sees to it that `out` is what the kernel expects, and that the work is short.
        """
        n_rows = self.count_rows(table, picked)
        cdef Job job
        views = self.start_job(&job, table, picked)
        self.choose_trees(&job, first_tree, stop_tree)
        job.prototype.out, job.n_parts = address(out), n_parts
        cdef Request request = self.hand_over(&job, table, (views, out, kernel))
        take_route(&request.job, &request.own_route, kernel)
        request.own_route.block_rows, request.own_route.has_full_blocks = block_rows, True
        most_threads = min(most_threads, self.most_threads, n_rows * n_parts)
        if most_threads > 1:
            run_with_team(
                request.by_rows, (0, n_rows), omp_get_max_threads(), self.n_jobs, most_threads
            )
        elif n_rows:
            request.by_rows(0, n_rows, 1)

    def scratch_bytes(self, BoundKernel kernel not None, int64_t n_rows):
        """Return how much memory a thread needs to take `n_rows` through a kernel."""
        cdef Job job = self.blank_job
        cdef Route route
        take_route(&job, &route, kernel)
        return kernel_bytes(&job, n_rows)

    cdef count_rows(self, table, bint picked):
        if type(table) is SparseTable:
            return count_sparse_rows(table)
        width = self.n_used_features if picked else self.n_features
        if is_readable(table, 2) and table.shape[1] == width:
            return len(table)
        if type(table) is tuple and len(table) == width > 0:
            for column in table:
                if not is_readable(column, 1) or len(column) != len(table[0]):
                    raise TypeError("the columns of a table must be float vectors of one length")
            return len(table[0])
        raise TypeError(f"a table must be a float matrix or a tuple of vectors, {width} wide")

    cdef inline start_job(self, Job* job, table, bint picked):
        """Point `job` at the table. Return what must be kept alive beside that."""
        job[0] = self.blank_job
        job.prototype.table = &job.table
        job.table.width = self.n_used_features if picked else self.n_features
        job.table.positions = <int32_t*>address(self.positions)
        if picked:
            job.table.positions = <int32_t*>address(self.picked_positions)
        if self.is_sparse != (type(table) is SparseTable):
            raise TypeError("only the sparse kernel takes a sparse table, and it takes no other")
        if self.is_sparse:
            bind_sparse(&job.table, table)
        elif type(table) is tuple:
            return bind_vectors(&job.table, table)
        else:
            job.table.first = first_column(<cnp.ndarray>table)
            job.table.column_stride = cnp.PyArray_STRIDE(<cnp.ndarray>table, 1)

    cdef Request hand_over(self, const Job* job, table, memory):
        cdef Request request = Request.__new__(Request)
        request.job, request.engine, request.table, request.memory = job[0], self, table, memory
        request.job.prototype.table = &request.job.table
        return request

    cdef inline int check(self, int outcome, table) except -1:
        if outcome & NO_MEMORY:
            raise MemoryError("no memory for the scratch space of a prediction")
        if outcome & REFUSED:
            raise ValueError(describe_refused_value(table, self.forest.inputs))
        return 0

    cdef inline int choose_trees(self, Job* job, int64_t first_tree, int64_t stop_tree) except -1:
        if not 0 <= first_tree <= stop_tree <= self.n_trees:
            raise ValueError(f"trees {first_tree}:{stop_tree} are not among the {self.n_trees}")
        job.prototype.first_tree, job.prototype.stop_tree = first_tree, stop_tree
        job.prototype.origin_tree = first_tree
        return 0

    cdef inline int follow(self, Job* job, OutputSpec spec) except -1:
        if spec.forest is not self.forest:
            raise ValueError("the spec was made for another forest")
        job.finish = &spec.finish
        return self.choose_trees(job, spec.first_tree, spec.stop_tree)

    cdef int add_std(self, Job* job, cnp.ndarray std) except -1:
        if self.model.float32_sums or self.model.leaf_width != job.finish.out_width:
            raise ValueError("a std needs float64 leaves that each hold every output")
        job.std_out = <double*>address(std)
        return 0

    cdef int with_team(self, work, arguments, int64_t n_rows, int64_t rows_for_two) except -1:
        """Run `work` on so many threads that each gets as much as the second one does."""
        cdef int64_t most = min(2 * n_rows // rows_for_two, self.most_threads)
        return run_with_team(work, arguments, omp_get_max_threads(), self.n_jobs, most)

    cdef inline bint splits_by_rows(self, int64_t n_rows) noexcept:
        cdef bint is_short_sweep = self.blank_job.large_from <= n_rows < self.split_sweeps_from
        return not (self.is_serial or n_rows < self.parallel_rows_from or is_short_sweep)

    cdef inline int run(self, const Job* job, int64_t n_rows, table, spec, memory) except -1:
        """Run a job on `table`. It also points into `spec` and `memory`."""
        if n_rows == 0:
            return 0
        cdef bint by_rows = self.splits_by_rows(n_rows)
        if not (by_rows or self.is_serial) and (
            self.parallel_trees_from <= n_rows <= self.most_rows_by_trees
        ):
            by_trees = (<object>self.hand_over(job, table, (spec, memory))).by_trees
            return self.with_team(by_trees, (n_rows,), n_rows, self.parallel_trees_from)
        if not by_rows and n_rows < self.release_gil_from:
            return self.check(run_by_rows(job, 0, n_rows, 1), table)
        return self.run_chunks(self.hand_over(job, table, (spec, memory)), n_rows)

    cdef int run_chunks(self, Request request, int64_t n_rows) except -1:
        cdef int64_t done = 0, chunk_rows
        cdef int n_threads = 1
        while done < n_rows:
            # Python sees Ctrl-C, and other callers get their share of the cores, between chunks.
            PyErr_CheckSignals()
            chunk_rows = n_rows - done
            if chunk_rows > 2 * self.rows_per_chunk * n_threads:
                chunk_rows = self.rows_per_chunk * n_threads
            if not self.splits_by_rows(chunk_rows):
                request.by_rows(done, chunk_rows, 1)
            else:
                n_threads = self.with_team(
                    request.by_rows, (done, chunk_rows), chunk_rows, self.parallel_rows_from
                )
            done += chunk_rows
        return 0


cdef void take_route(Job* job, Route* route, BoundKernel kernel) noexcept:
    route[0] = kernel.route
    route.stages[0].kernel = job.isa.kernels[kernel.place]
    job.small_route = job.short_route = job.large_route = route


cdef require_block(cnp.ndarray array, dtype, size, bint written):
    if array.dtype != dtype or array.size != size or not cnp.PyArray_ISCARRAY_RO(array):
        raise TypeError(f"expected a contiguous {dtype} array of {size} values")
    if written and not cnp.PyArray_ISWRITEABLE(array):
        raise ValueError("the output array is read-only")
    return array
