"""Takes a sparse matrix through the steps, which read an entry that it lacks as -0.0."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs import Rows
from fastforest._inputs.rows import refuse_complex, rows_per_chunk
from fastforest._inputs.sparse_checks import to_compressed
from fastforest._steps.runner import Runner


class SparseSteps:
    """Runs only the stored entries, since each feature is computed from one column."""

    def __init__(self, runner: Runner, n_columns: int) -> None:
        self._runner, linked = runner, runner.linked
        self._starts = linked.columns.searchsorted(np.arange(n_columns + 1)).astype(np.int64)
        failed: list[int] = []
        absent = np.full((1, len(linked.reads)), -0.0)
        features = Runner(linked, lambda check, _: failed.append(check)).run(absent)
        # If a step objects to a zero, every cell has to be looked at.
        self._of_absent = None if failed else features

    def read(self, X: Any) -> Rows:
        """Return the forest's features for the rows of `X`, whose width has been checked."""
        X, linked = to_compressed(X).tocsr(copy=True), self._runner.linked
        refuse_complex(X.data)
        X.has_sorted_indices = X.has_canonical_format = False
        X.sum_duplicates()

        def table(start: int, stop: int) -> NDArray[np.float64]:
            if self._of_absent is None:
                return self._runner.run(_dense(X[start:stop]), start, True)
            bounds = X.indptr[start : stop + 1].astype(np.int64)
            stored, features = slice(bounds[0], bounds[-1]), self._of_absent.repeat(stop - start, 0)
            columns, values = X.indices[stored].astype(np.int64), X.data[stored].astype(np.float64)
            self._runner.run_stored(
                bounds - bounds[0], columns, values, self._starts, features, start
            )
            return features

        width = max(linked.n_outputs, X.shape[1] if self._of_absent is None else 0)
        return Rows(X.shape[0], table, rows_per_chunk(width))


def _dense(X: Any) -> NDArray[np.float64]:
    cells, entries = np.full(X.shape, -0.0), X.tocoo()
    cells[entries.row, entries.col] = entries.data + 0.0
    return cells
