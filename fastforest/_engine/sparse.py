"""Chooses, by cost, between the sparse kernels and dense chunks for the other kernels."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.costs import default_settings
from fastforest._engine.driver import Engine
from fastforest._engine.kernels import sparse_entries, sparse_sweep, sparse_walk, sweep, walk
from fastforest._engine.kernels.kernel import ROWS, reading_time
from fastforest._engine.kernels.trees import Trees
from fastforest._engine.layouts import Layouts, Route, Stage, corners_of
from fastforest._engine.settings import NEVER

Sampler = Callable[[], NDArray[Any]]

_KERNELS = {"walk": (sparse_walk, walk.KERNEL), "sweep": (sparse_sweep, sweep.KERNEL)}
"""For each route, its module, and the kernel whose blocks it has."""
_USUAL_ENTRIES = 30
# Times are nanoseconds. An entry of no column costs the same either way.
_SCATTERING_AN_ENTRY, _FILLING_A_CELL, _MAKING_A_CHUNK = 1.2, 0.15, 20_000
# Each block of the walk starts by clearing its scratch memory, which has a place for every column.
_BLOCK_ROWS = 4096
# With fewer entries, a sample costs more than a wrong choice.
_FEWEST_SAMPLED = 8192


class SparseEngine:
    """An engine that takes a `SparseTable`, and otherwise follows the settings of `dense`."""

    def __init__(self, dense: Engine, absent_is_missing: bool) -> None:
        forest, isa = dense.forest, dense.settings.isa
        trees, entries = Trees(forest, np.ones(forest.n_trees, bool)), sparse_entries.build(forest)
        routes, block_times, entry_times = {}, {}, {}
        for name, (module, like) in _KERNELS.items():
            if (tables := module.build(trees, entries, absent_is_missing)) is None:
                continue
            block_times[name], in_columns = (
                module.block_times(trees, tables),
                module.entry_times(tables),
            )
            entry_times[name] = np.append(in_columns - _SCATTERING_AN_ENTRY, 0)
            usual = block_times[name] + ROWS * _USUAL_ENTRIES * in_columns.mean()
            stage = Stage(like._replace(name=f"sparse_{name}"), tables, {isa: corners_of(usual)})
            routes[name] = Route((stage,), np.array([[0, forest.n_trees]], np.int32))

        layouts = Layouts(routes)
        settings = dataclasses.replace(
            default_settings(forest, layouts, isa),
            threads=dense.settings.threads,
            rows_per_block=_BLOCK_ROWS,
            # Each thread would read all the entries.
            parallel_trees_from=NEVER,
        )
        self.engine = Engine(forest, layouts, settings, dense.n_jobs)
        self._columns, self._sweep_from = entries.columns, settings.sweep_from
        large = settings.large_batch_kernel
        self._entry_times = [entry_times["walk"], entry_times[large]]
        self._mean_entry_times = [float(times.mean()) for times in self._entry_times]
        own_times = np.where(settings.sweep_from > ROWS, block_times["walk"], block_times[large])
        self._saved_times: list[float] = ((_dense_times(dense) - own_times) / ROWS).tolist()
        """Against dense chunks, for each row of a block of each size, before its entries."""

    def is_cheaper(self, n_rows: int, n_entries: int, sample: Sampler | None) -> bool:
        """Return whether it should take rows with so many entries. `sample` gives some features."""
        is_swept = n_rows >= self._sweep_from
        entry_time = self._mean_entry_times[is_swept]
        if sample and n_entries >= _FEWEST_SAMPLED:
            columns = self._columns.take(sample(), mode="clip")
            entry_time = self._entry_times[is_swept].take(columns).sum() / len(columns)
        saved = n_rows * self._saved_times[min(n_rows, len(ROWS)) - 1] + _MAKING_A_CHUNK
        return bool(n_entries * entry_time < saved)


def sparse_engine(dense: Engine, absent_is_missing: bool) -> SparseEngine | None:
    """Return the twin of `dense` for sparse rows, made on first use, if the kernels fit."""
    if absent_is_missing not in dense.twins:
        twin = (
            SparseEngine(dense, absent_is_missing) if sparse_entries.takes(dense.forest) else None
        )
        dense.twins.setdefault(absent_is_missing, twin)
    return dense.twins[absent_is_missing]


def _dense_times(dense: Engine) -> NDArray[np.float64]:
    """Return the time to fill and score a chunk of each size, which has only the used features."""
    forest, settings = dense.forest, dense.settings
    small, short, large = (
        route.times(settings.isa) - ROWS * len(route.stages) * reading_time(forest, 0)
        for name in settings.routes(dense.layouts)
        for route in [dense.layouts.routes[name]]
    )
    large = np.where(settings.long_sweep_from > ROWS, short, large)
    filling = ROWS * forest.n_columns * _FILLING_A_CELL
    return np.where(settings.sweep_from > ROWS, small, large) + filling
