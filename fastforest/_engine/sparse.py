"""Chooses, by cost, between the sparse kernel and dense chunks for the other kernels."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.costs import default_settings
from fastforest._engine.driver import Engine
from fastforest._engine.kernels import sparse, walk
from fastforest._engine.kernels.kernel import ROWS, reading_time
from fastforest._engine.kernels.trees import Trees
from fastforest._engine.layouts import Layouts, Route, Stage
from fastforest._engine.settings import NEVER

# Times are nanoseconds.
_USUAL_ENTRIES_TIME = 200
_SCATTERING_AN_ENTRY, _FILLING_A_CELL, _MAKING_A_CHUNK = 1.2, 0.15, 3000
# Each block starts by clearing its scratch memory, which has a place for every column.
_BLOCK_ROWS = 4096
# With fewer entries, a sample costs more than a wrong choice.
_FEWEST_SAMPLED = 8192


class SparseEngine:
    """An engine that takes a `SparseTable`, and otherwise follows the settings of `dense`."""

    def __init__(self, dense: Engine, absent_is_missing: bool) -> None:
        forest, isa = dense.forest, dense.settings.isa
        self._tables = tables = sparse.build(forest, absent_is_missing)
        self._row_time = sparse.row_time(Trees(forest, np.ones(forest.n_trees, bool)), tables)
        self._entry_times = sparse.entry_times(tables) - _SCATTERING_AN_ENTRY
        self._mean_entry_time = float(self._entry_times.mean())
        self._dense_times: list[float] = _dense_times(dense).tolist()

        times = {isa: ROWS * (self._row_time + _USUAL_ENTRIES_TIME)}
        stage = Stage(walk.KERNEL._replace(name="sparse"), tables, times)
        layouts = Layouts({"walk": Route((stage,), np.array([[0, forest.n_trees]], np.int32))})
        settings = dataclasses.replace(
            default_settings(forest, layouts, isa),
            threads=dense.settings.threads,
            rows_per_block=_BLOCK_ROWS,
            # Each thread would read all the entries.
            parallel_trees_from=NEVER,
        )
        self.engine = Engine(forest, layouts, settings, dense.n_jobs)

    def is_cheaper(self, n_rows: int, n_entries: int, sample: Callable[[], NDArray[Any]]) -> bool:
        """Return whether it should take rows with so many entries. `sample` gives some features."""
        entry_time = self._mean_entry_time
        if n_entries >= _FEWEST_SAMPLED:
            columns = self._tables.columns.take(sample(), mode="clip")
            entry_time = self._entry_times.take(columns).sum() / len(columns)
        block_rows = min(n_rows, len(ROWS))
        dense_time = self._dense_times[block_rows - 1] * n_rows / block_rows + _MAKING_A_CHUNK
        return bool(n_rows * self._row_time + n_entries * entry_time < dense_time)


def sparse_engine(dense: Engine, absent_is_missing: bool) -> SparseEngine | None:
    """Return the twin of `dense` for sparse rows, made on first use, if the kernel fits."""
    if absent_is_missing not in dense.twins:
        twin = SparseEngine(dense, absent_is_missing) if sparse.takes(dense.forest) else None
        dense.twins.setdefault(absent_is_missing, twin)
    return dense.twins[absent_is_missing]


def _dense_times(dense: Engine) -> NDArray[np.float64]:
    """Return the time to fill and score a chunk of each size, which has only the used features."""
    forest, settings = dense.forest, dense.settings
    small, large = (
        route.times(settings.isa) - ROWS * len(route.stages) * reading_time(forest, 0)
        for name in (settings.small_batch_kernel, settings.large_batch_kernel)
        for route in [dense.layouts.routes[name]]
    )
    filling = ROWS * forest.n_columns * _FILLING_A_CELL
    return np.where(settings.sweep_from > ROWS, small, large) + filling
