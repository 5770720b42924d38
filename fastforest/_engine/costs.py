"""The cost rule: default settings from a forest's shape. docs/kernels.md explains it.

Times are nanoseconds, fitted to the benchmarks' workloads on x86. Only their ratios matter much.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.layouts import Layouts
from fastforest._engine.settings import NEVER, Settings
from fastforest._model import Forest

_SWEEP_ROWS = 512
_ROWS = np.arange(1.0, _SWEEP_ROWS + 1)
"""The batch sizes at which choices are made. Past them, time grows in proportion."""
_MEETING_THREADS = 12_000
_WAKING_THREADS = 50_000
_MOST_ADDED_WORK = 0.15
_HANDING_OVER_A_LEAF = 0.8
_CACHE_BYTES = 2**24
_WAITING_FOR_MEMORY = 4
"""How much longer a small batch takes on a forest that outgrows the caches."""
_CHUNK = 100_000_000
_MOST_BLOCK_BYTES = 2**23
# How much longer a split takes on masks of 64, 128, 256 and 512 rows.
_MASK_GROWTH = np.repeat([1, 1.15, 1.5, 2.5], [64, 64, 128, 256])
# A step of the across-trees kernel for 64 trees: its own time, and more for each 16 planes.
_STEP = {"avx512": (0.5, 0.1), "avx2": (1.0, 0.45), "neon": (2.0, 0.5)}

Times = NDArray[np.float64]
"""A time for each of `_ROWS`."""


def default_settings(forest: Forest, layouts: Layouts, isa: str) -> Settings:
    """Estimate each kernel's time, and choose the cheapest for every batch size."""
    kernels = layouts.kernels(isa)
    small: Literal["walk", "across"] = "walk"
    times = _ROWS * _walk_per_row(forest, layouts.mean_depth)
    if "across" in kernels and (per_row := _across_per_row(forest, layouts, isa)) < times[0]:
        small, times = "across", _ROWS * per_row
    sweep_from = NEVER
    if "sweep" in kernels:
        swept = _sweep(forest, layouts)
        sweep_from = _wins_from(swept < times)
        times = np.where(sweep_from > _ROWS, times, swept)
    return Settings(
        isa=isa,
        small_batch_kernel=small,
        sweep_from=sweep_from,
        rows_per_block=_rows_per_block(forest),
        trees_per_block=1,
        threads=None,
        rows_per_chunk=math.ceil(_CHUNK * _SWEEP_ROWS / times[-1]),
        **_sharing(forest, times, sweep_from)._asdict(),
    )


def _per_row(forest: Forest, per_column: float) -> float:
    """What every kernel does: read a row, add its leaves and finish its scores."""
    width = forest.leaf_values.shape[1]
    adding = forest.n_trees * (0.15 + 0.15 * width)
    if forest.linear is not None:
        adding += forest.n_trees * (3 + 2 * len(forest.linear.columns) / len(forest.leaf_ids))
    reading = forest.n_columns * per_column + forest.inputs.n_features / 8
    return float(reading + adding + 2 * forest.scoring.n_outputs)


def _walk_per_row(forest: Forest, depth: float) -> float:
    is_wide = forest.nodes.dtype == np.uint64
    step = 3.3 if forest.first_categorical < forest.n_columns else 1.6 if is_wide else 1.1
    return _per_row(forest, 2.5) + forest.n_trees * (2.5 + step * depth)


def _across_per_row(forest: Forest, layouts: Layouts, isa: str) -> float:
    assert layouts.across is not None
    step, per_chunk = _STEP[isa]
    step *= 1 + 0.4 * (forest.n_columns - forest.first_categorical)
    step += per_chunk * math.ceil(len(layouts.across.planes) / 16)
    return _per_row(forest, 6) + 0.08 * forest.n_trees + step * len(layouts.across.steps)


def _sweep(forest: Forest, layouts: Layouts) -> Times:
    tables = layouts.sweep
    assert tables is not None
    per_mask = 1.5 * len(tables.splits) + 0.3 * len(tables.members)
    per_block = per_mask * _MASK_GROWTH + 20 * forest.n_trees + 80 * forest.n_columns
    per_row = _per_row(forest, 1.7)
    if len(tables.exit_nodes):
        swept_depth = math.log2(len(tables.exit_nodes) / forest.n_trees)
        per_row += _walk_per_row(forest, max(layouts.mean_depth - swept_depth / 2, 1))
    times: Times = per_block + _ROWS * per_row
    return times


class _Sharing(NamedTuple):
    """The fields of `Settings` that say when a call is split."""

    parallel_rows_from: int
    parallel_trees_from: int
    split_sweeps_from: int
    wake_threads_from: int


def _sharing(forest: Forest, times: Times, sweep_from: int) -> _Sharing:
    """From which batch sizes two threads gain, and lose little if they turn out to share a core."""
    outgrows_cache = forest.nodes.nbytes > _CACHE_BYTES
    times = np.append(times, times + times[-1]) * (_WAITING_FOR_MEMORY if outgrows_cache else 1)
    rows, halves = np.arange(1, len(times) + 1), np.repeat(times, 2)[: len(times)]
    # Threads that wait for memory gain even on one core.
    affordable = times * (1 if outgrows_cache else _MOST_ADDED_WORK)

    is_cheap_to_halve = 2 * halves - times + _MEETING_THREADS < affordable
    split_sweeps_from = min(_wins_from(is_cheap_to_halve), 7 * _SWEEP_ROWS // 4)
    is_short_sweep = (sweep_from <= rows) & (rows < split_sweeps_from)
    added_by_trees = rows * (_per_row(forest, 2.5) / 2 + _HANDING_OVER_A_LEAF * forest.n_trees)
    added_by_trees += _WAKING_THREADS / 2
    by_trees = np.where(added_by_trees < affordable, times / 2 + added_by_trees, np.inf)
    by_trees[_SWEEP_ROWS:] = np.inf

    def rows_from(overhead: float) -> int:
        first = _wins_from((halves + overhead < np.minimum(times, by_trees)) | is_short_sweep)
        return first if first < NEVER else math.ceil(2 * overhead * len(times) / times[-1])

    awake, asleep = rows_from(_MEETING_THREADS), rows_from(_WAKING_THREADS)
    is_taken = ((awake <= rows) & ~is_short_sweep) | (rows > _SWEEP_ROWS)
    trees_from = _wins_from((by_trees < times) | is_taken)
    if is_taken[trees_from - 1 :].all():
        trees_from = NEVER
    return _Sharing(awake, trees_from, split_sweeps_from, asleep)


def _wins_from(wins: NDArray[np.bool_]) -> int:
    """The batch size from which a choice always wins."""
    if not wins[-1:].any():
        return NEVER
    return int(np.flatnonzero(~wins).max(initial=-1)) + 2


def _rows_per_block(forest: Forest) -> int:
    """Enough rows to repay fetching a tree, and no more, since their keys compete for the cache."""
    wanted = max(_SWEEP_ROWS, 4 * len(forest.leaf_ids) // max(forest.n_trees, 1))
    row_bytes = 3 * forest.nodes.itemsize * forest.n_columns + 8 * forest.scoring.n_outputs + 128
    return max(1, min(wanted, _MOST_BLOCK_BYTES // row_bytes))
