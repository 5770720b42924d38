"""How calls are fed, timed and compared."""

import itertools
import statistics
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from .recipes import Rows
from .runtimes import Call
from .workloads import Unavailable

_MOST_BATCHES = 4096
_MOST_SPARSE_BATCHES = 256  # slicing a sparse matrix is slow


def fresh_batches(X: Rows, size: int) -> Iterator[Rows]:
    """Endless batches, with more different rows than a branch predictor can learn."""
    n_rows = X.shape[0]
    if size > n_rows:
        raise Unavailable(f"the workload has only {n_rows:,} rows")
    count = min(n_rows // size, _MOST_SPARSE_BATCHES if issparse(X) else _MOST_BATCHES)
    return itertools.cycle([X[first : first + size] for first in range(0, count * size, size)])


def median_seconds(call: Call, batches: Iterator[Rows], budget: float = 0.1) -> float:
    """The median time of the calls that fit in `budget` seconds, or of one that does not."""
    times, stop = [], time.perf_counter() + budget
    for rows in batches:
        before = time.perf_counter()
        call(rows)
        after = time.perf_counter()
        times.append(after - before)
        if after >= stop:
            break
    return statistics.median(times)


def answers_in_batches(call: Call, X: Rows, size: int, n_rows: int) -> NDArray[Any]:
    """The answers for the first rows as a matrix, when they are passed in batches of `size`."""
    batches = (X[first : first + size] for first in range(0, n_rows, size))
    answers = [np.reshape(call(rows), (rows.shape[0], -1)) for rows in batches]
    return np.concatenate(answers)[:n_rows]


def differences(call: Call, X: Rows, size: int, expected: NDArray[Any]) -> NDArray[np.float64]:
    """How far each of the first rows is from `expected`, when passed in batches of `size`."""
    expected = expected.reshape(len(expected), -1)
    # For two classes some libraries give both probabilities, and others only the second.
    answers = answers_in_batches(call, X, size, len(expected))[:, -expected.shape[1] :]
    return np.abs(answers.astype(np.float64) - expected)


def count_nodes(predictor: Any) -> int:
    """Splits and leaves."""
    return len(predictor._model.forest.nodes)


def count_bytes(predictor: Any) -> int:
    """The forest's arrays, and the tables that the kernels derive from them."""
    return int(predictor._model.forest.nbytes + predictor._model.engine.layouts.nbytes)
