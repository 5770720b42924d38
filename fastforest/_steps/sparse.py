"""Takes a sparse matrix through the steps. An entry that it does not store is read as -0.0."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastforest._inputs import Rows, Table
from fastforest._inputs.rows import check_shape, refuse_complex, rows_per_chunk
from fastforest._inputs.sparse_checks import to_compressed
from fastforest._model import Schema
from fastforest._steps.runner import Runner


def read_sparse(X: Any, schema: Schema, runner_for: Callable[[np.dtype[Any]], Runner]) -> Rows:
    """Return the forest's features for the rows of `X`."""
    check_shape(X.shape, schema)
    X = to_compressed(X).tocsr(copy=True)
    refuse_complex(X.data)
    X.has_canonical_format = X.has_sorted_indices = False
    X.sum_duplicates()
    runner = runner_for(X.dtype)
    columns = [read.column for read in runner.linked.reads]
    places = np.full(X.shape[1], len(columns))
    places[columns] = range(len(columns))

    def table(start: int, stop: int) -> Table:
        bounds = X.indptr[start : stop + 1]
        stored = slice(bounds[0], bounds[-1])
        rows = np.repeat(np.arange(stop - start), np.diff(bounds))
        cells = np.full((stop - start, len(columns) + 1), -0.0, order="F")
        cells[rows, places[X.indices[stored]]] = X.data[stored] + 0.0
        return runner.run(cells, start)

    return Rows(X.shape[0], table, rows_per_chunk(max(len(columns), runner.linked.n_outputs)))
