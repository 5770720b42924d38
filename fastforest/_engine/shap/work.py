"""`Work`: runs a SHAP kernel in calls so short that Python sees Ctrl-C between them."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import BoundKernel, Engine, openmp_threads
from fastforest._engine.threads import thread_limit

# Times are rough estimates in nanoseconds, for one thread.
CALL_TIME = 1e8
PARALLEL_FROM = 3e5
_CHUNK_CELLS = 2**22
# Blocks take fewer rows where their scratch memory would grow by more than this.
_SCRATCH_BYTES = 2**26


class Rows(Protocol):
    """Input that has been read."""

    @property
    def n_rows(self) -> int: ...
    @property
    def picked(self) -> bool: ...
    @property
    def table(self) -> Callable[[int, int], Any]: ...
    def chunks(self, most_rows: int | None = None) -> Iterator[tuple[int, int, Any]]: ...


def threads_for(engine: Engine, time: float) -> int:
    """Return how many threads are worth waking for work that takes `time`."""
    return 1 if time < PARALLEL_FROM else thread_limit(openmp_threads(), engine.n_jobs)


class Work:
    """A kernel whose answer has `row_shape` for each row, and to which each tree adds.

    A tree takes `row_times` for each row, and `block_times` more for each block. Blocks have the
    first of `block_sizes` that fits in memory, and `n_parts` that threads can share.
    """

    def __init__(
        self,
        engine: Engine,
        kernel: BoundKernel,
        row_shape: tuple[int, ...],
        *,
        n_parts: int,
        block_sizes: tuple[int, ...],
        row_times: NDArray[Any],
        block_times: NDArray[Any] | float = 0,
    ) -> None:
        self.kernel, self._row_shape, self._n_parts = kernel, row_shape, n_parts
        most_bytes = engine.scratch_bytes(kernel, 1) + _SCRATCH_BYTES
        fitting = (size for size in block_sizes if engine.scratch_bytes(kernel, size) <= most_bytes)
        self.block_rows = next(fitting, 1)
        self._most_rows = _CHUNK_CELLS // max(1, int(np.prod(row_shape)))
        self._row_times, self._block_times = (
            [0.0, *np.cumsum(times, dtype=np.float64).tolist()]
            for times in np.broadcast_arrays(row_times, block_times)
        )

    def chunks(
        self, engine: Engine, rows: Rows, first: int, stop: int
    ) -> Iterator[tuple[int, int, NDArray[np.float64]]]:
        """Yield `(start, stop, answer)` over all the rows, for the trees `first:stop`."""
        time = self._time(rows.n_rows, first, stop)
        n_threads, most_rows = threads_for(engine, time), self._most_rows
        if time > CALL_TIME:
            most_rows = min(most_rows, int(rows.n_rows * n_threads * CALL_TIME / time))
        full_blocks = n_threads * self.block_rows
        for start, end, table in rows.chunks((most_rows // full_blocks or 1) * full_blocks):
            answer = np.zeros((end - start, *self._row_shape))
            self._add(engine, rows, start, table, answer, first, stop, n_threads)
            yield start, end, answer

    @property
    def short_rows(self) -> int:
        """How many rows are too little work to cut up, or to wake a thread for."""
        return int(PARALLEL_FROM / (1 + self._time(1, 0, len(self._row_times) - 1)))

    def _time(self, n_rows: int, first: int, stop: int) -> float:
        per_row = self._row_times[stop] - self._row_times[first]
        per_block = self._block_times[stop] - self._block_times[first]
        return n_rows * per_row + -(-n_rows // self.block_rows) * per_block

    def _add(
        self,
        engine: Engine,
        rows: Rows,
        start: int,
        table: Any,
        answer: NDArray[np.float64],
        first: int,
        stop: int,
        n_threads: int,
    ) -> None:
        n_rows, limit = len(answer), n_threads * CALL_TIME
        if stop - first > 1 and self._time(n_rows, first, stop) > 2 * limit:
            middle = (first + stop) // 2
            self._add(engine, rows, start, table, answer, first, middle, n_threads)
            self._add(engine, rows, start, table, answer, middle, stop, n_threads)
        # Small blocks cost more for each row, so only a very slow tree gets them.
        elif n_rows * (self._row_times[stop] - self._row_times[first]) > 8 * limit and n_rows > 1:
            for low, high in ((0, n_rows // 2), (n_rows // 2, n_rows)):
                half = rows.table(start + low, start + high)
                self._add(engine, rows, start + low, half, answer[low:high], first, stop, n_threads)
        else:
            engine.run_kernel(
                self.kernel,
                table,
                answer,
                first,
                stop,
                picked=rows.picked,
                block_rows=self.block_rows,
                n_parts=self._n_parts,
                most_threads=n_threads,
            )
