"""`Explainer`: a forest's SHAP values, in the shapes that each library gives them."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._engine import Engine
from fastforest._engine.driver import CONSTANTS, openmp_threads
from fastforest._engine.threads import thread_limit
from fastforest._explain.tables import build_tables
from fastforest._inputs import Rows

# Work is counted in steps: one quadrature point at one split, for one row and one output.
# Python sees Ctrl-C after each thread has done about this many, a tenth of a second's worth.
_STEPS_PER_CALL = 2**27
_PARALLEL_FROM_STEPS = 2**18
_CHUNK_CELLS = 2**22
_MOST_ROWS, _FEW_ROWS = CONSTANTS["kMostShapRows"], CONSTANTS["kFewShapRows"]
# Paths with hundreds of features take fewer rows at a time, to stay near this much per thread.
_SCRATCH_BYTES = 2**26

Iterations = tuple[int, int]


class Explainer:
    """Explains the raw scores of an engine's forest, on its instruction set and threads.

    `iterations` is a range `(first, stop)` within the forest's iterations.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        forest = self._forest = engine.forest
        tables = self._tables = build_tables(forest)
        self._kernel_tables = (
            *(tables.left_shares, tables.is_blank, tables.column_slots),
            *(tables.rule_starts, tables.rule_sizes, tables.points, tables.weights),
            *(len(tables.used_features), int(tables.rule_sizes.max(initial=0)), tables.most_depth),
        )
        fits = [
            n_rows
            for n_rows in (_MOST_ROWS, _FEW_ROWS)
            if engine.scratch_bytes("shap", self._kernel_tables, n_rows) <= _SCRATCH_BYTES
        ]
        self._block_rows = max(fits, default=1)
        steps = np.diff(forest.node_starts) // 2 * tables.rule_sizes * forest.leaf_values.shape[1]
        self._steps_before = np.concatenate([[0], np.cumsum(steps)])

    def expected_value(self, iterations: Iterations) -> float | NDArray[Any]:
        """The mean raw score over the training data: a float, or one number per output."""
        bases = self._bases(iterations).astype(self._forest.scoring.dtype)
        return float(bases[0]) if len(bases) == 1 else bases

    def shap_values(self, rows: Rows, iterations: Iterations) -> NDArray[Any]:
        """Shape (rows, features), or (rows, features, outputs) for several outputs."""
        scoring = self._forest.scoring
        shape = (rows.n_rows, self._forest.inputs.n_features, scoring.n_outputs)
        values = np.zeros(shape, scoring.dtype)
        self._fill(values.transpose(0, 2, 1), rows, iterations)
        return values[:, :, 0] if scoring.n_outputs == 1 else values

    def contributions(self, rows: Rows, iterations: Iterations, *, flat: bool) -> NDArray[Any]:
        """Each output's SHAP values followed by its expected value.

        Several outputs stand side by side if `flat`, as in LightGBM, and otherwise on a middle
        axis, as in XGBoost.
        """
        n_outputs, width = self._forest.scoring.n_outputs, self._forest.inputs.n_features + 1
        values = np.zeros((rows.n_rows, n_outputs, width), self._forest.scoring.dtype)
        self._fill(values, rows, iterations)
        values[:, :, -1] = self._bases(iterations)
        return values.reshape(rows.n_rows, n_outputs * width) if flat or n_outputs == 1 else values

    def sparse_contributions(self, rows: Rows, iterations: Iterations, like: Any) -> Any:
        """`contributions` as LightGBM gives them for `rows` from the sparse matrix `like`.

        That is one sparse matrix, or a list with one per output.
        """
        from scipy import sparse

        layout = "csc" if isinstance(like, sparse.csc_matrix) else "csr"
        dtype = np.float64 if like.dtype == np.float64 else np.float32
        n_features, bases = self._forest.inputs.n_features, self._bases(iterations)
        shape = (rows.n_rows, n_features + 1)
        columns = np.append(self._tables.used_features, n_features)
        parts = [[sparse.csr_matrix((0, len(columns)))] for _ in bases]
        for _, _, chunk in self._chunks(rows, iterations):
            for output, base in enumerate(bases):
                dense = np.column_stack([chunk[:, output], np.full(len(chunk), base)])
                parts[output].append(sparse.csr_matrix(dense))
        matrices = [
            sparse.csr_matrix(
                (used.data.astype(dtype), columns[used.indices], used.indptr), shape
            ).asformat(layout)
            for used in map(sparse.vstack, parts)
        ]
        return matrices[0] if len(matrices) == 1 else matrices

    def _trees(self, iterations: Iterations) -> tuple[int, int]:
        starts = self._forest.iteration_starts
        return int(starts[iterations[0]]), int(starts[iterations[1]])

    def _divisor(self, iterations: Iterations) -> int:
        scoring = self._forest.scoring
        divides = scoring.aggregate == "mean" and not scoring.raw_is_undivided
        return iterations[1] - iterations[0] if divides else 1

    def _bases(self, iterations: Iterations) -> NDArray[np.float64]:
        scoring, trees = self._forest.scoring, slice(*self._trees(iterations))
        means, divisor = self._tables.tree_means[trees], self._divisor(iterations)
        if means.shape[1] == 1:
            sums = np.bincount(self._forest.tree_outputs[trees], means[:, 0], scoring.n_outputs)
        else:
            sums = means.sum(axis=0)
        base = np.array(scoring.base or 0, scoring.dtype)
        bases: NDArray[np.float64] = (
            sums / divisor + base if scoring.base_last else (sums + base) / divisor
        )
        return bases

    def _fill(self, values: NDArray[Any], rows: Rows, iterations: Iterations) -> None:
        for start, stop, chunk in self._chunks(rows, iterations):
            values[start:stop, :, self._tables.used_features] = chunk

    def _chunks(
        self, rows: Rows, iterations: Iterations
    ) -> Iterator[tuple[int, int, NDArray[np.float64]]]:
        """Yield `(start, stop, values)`, with values of shape (rows, outputs, used features)."""
        n_outputs, n_used = self._forest.scoring.n_outputs, len(self._tables.used_features)
        first, last = self._trees(iterations)
        row_steps = max(1, int(self._steps_before[last] - self._steps_before[first]))
        n_threads = 1
        if rows.n_rows * row_steps >= _PARALLEL_FROM_STEPS:
            n_threads = thread_limit(openmp_threads(), self.engine.n_jobs)
        call_steps, full_blocks = n_threads * _STEPS_PER_CALL, n_threads * _MOST_ROWS
        most_rows = min(call_steps // row_steps, _CHUNK_CELLS // (n_outputs * max(1, n_used)))
        for start, stop, table in rows.chunks(max(1, most_rows // full_blocks) * full_blocks):
            chunk = np.zeros((stop - start, n_outputs, n_used))
            fills_threads = -(-len(chunk) // _MOST_ROWS) * n_outputs >= n_threads
            block_rows = min(self._block_rows, _MOST_ROWS if fills_threads else _FEW_ROWS)
            # Where even one block of rows takes too long, it goes through a few trees at a time.
            n_calls = len(chunk) * row_steps // call_steps + 1
            cuts = (first + (last - first) * call // n_calls for call in range(n_calls + 1))
            for trees in pairwise(cuts):
                self.engine.run_kernel(
                    "shap",
                    self._kernel_tables,
                    table,
                    chunk,
                    *trees,
                    picked=rows.picked,
                    block_rows=block_rows,
                    n_parts=n_outputs,
                    most_threads=n_threads,
                )
            chunk /= self._divisor(iterations)
            yield start, stop, chunk
