"""Times every kernel that fits a model, beside the one that the cost rule chooses."""

import dataclasses
import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np
from benchmarks.common import measures
from benchmarks.common.runtimes import Call
from benchmarks.common.workloads import Workload
from race.report import Plan
from scipy.sparse import issparse

import fastforest
from fastforest._engine import Engine, build_layouts
from fastforest._engine.kernels import walk
from fastforest._engine.kernels.registry import import_kernels
from fastforest._engine.settings import NEVER
from fastforest._engine.sparse import sparse_engine
from fastforest._inputs import Rows
from fastforest._predictor import model_of
from fastforest._runtime.routing import route

CHOSEN = "chosen"
# Many short turns, since a machine can change its speed within a tenth of a second.
_TURNS = 16


def time_kernels(workload: Workload, plan: Plan) -> dict[str, list[float]]:
    """Return the seconds per call of each kernel and of `CHOSEN`, for each batch size."""
    calls = dict(_calls(model_of(fastforest.load(workload.model, n_jobs=1)), issparse(workload.X)))
    seconds = {name: [np.inf] * len(plan.sizes) for name in calls}
    for column, size in enumerate(plan.sizes):
        batches = measures.fresh_batches(workload.X, size)
        rows = next(batches)
        for name, call in calls.items():
            if not np.array_equal(call(rows), calls[CHOSEN](rows)):
                raise AssertionError(f"the {name} kernel gives other answers for {workload.name}")
        chosen = []
        ratios: dict[str, list[float]] = {name: [] for name in calls if name != CHOSEN}
        for turn in range(_TURNS):
            for name, own in ratios.items():
                # A kernel that is far behind gets no further turn.
                if turn < 2 or min(own) < 2:
                    # Each is timed right after the choice, so that both meet the same machine.
                    before, time = (
                        measures.median_seconds(calls[each], batches, plan.turn / 20)
                        for each in (CHOSEN, name)
                    )
                    chosen.append(before)
                    own.append(time / before)
        seconds[CHOSEN][column] = best = min(chosen)
        for name, own in ratios.items():
            seconds[name][column] = best * statistics.median(own)
    return seconds


def _calls(model: Any, is_sparse: bool) -> Iterator[tuple[str, Call]]:
    """Yield calls that all do the same work around their kernels."""
    spec = model.scorer("raw").spec

    def call_of(engine: Engine, choose: Any = lambda *both: both) -> Call:
        if not is_sparse:
            return lambda X: engine.score_if_plain(X, spec)

        def call(X: Any) -> Any:
            rows = model.reader.read(X)
            routed = route(model.engine, rows)
            chosen, rows = choose(engine, rows) if choose else routed
            out = np.empty((rows.n_rows, *spec.row_shape), model.forest.scoring.dtype)
            for start, stop, table in rows.chunks():
                chosen.score(table, spec, out[start:stop], None, rows.picked)
            return out

        return call

    def as_stored(engine: Engine, rows: Any) -> tuple[Engine, Rows]:
        return engine, Rows(rows.n_rows, rows.table.compressed, rows.table.chunk_rows)

    yield CHOSEN, call_of(model.engine, None)
    if is_sparse:
        absent_is_missing = model.schema.conversion.sparse == "missing"
        for name, engine in _sparse_engines(model.engine, absent_is_missing):
            yield name, call_of(engine, as_stored)
    for name, engine in _forced_engines(model.engine):
        yield name, call_of(engine)


def _sparse_engines(dense: Engine, absent_is_missing: bool) -> Iterator[tuple[str, Engine]]:
    """Yield an engine for each sparse kernel that takes the forest."""
    if twin := sparse_engine(dense, absent_is_missing):
        usual = twin.engine
        for way in usual.layouts.routes:
            settings = dataclasses.replace(
                usual.settings, sweep_from=1 if way == "sweep" else NEVER
            )
            yield f"sparse_{way}", Engine(usual.forest, usual.layouts, settings, 1)


def _forced_engines(usual: Engine) -> Iterator[tuple[str, Engine]]:
    """Yield an engine for each kernel that takes some trees, with the walk for the others."""
    for kernel in import_kernels():
        layouts = build_layouts(usual.forest, [kernel, walk.KERNEL])
        way = kernel.routes[0]
        if layouts.has(way, usual.settings.isa) and kernel.name in layouts.tree_counts(way):
            settings = dataclasses.replace(
                usual.settings, small_batch_kernel=way, sweep_from=NEVER, long_sweep_from=1
            )
            yield kernel.name, Engine(usual.forest, layouts, settings, 1)
