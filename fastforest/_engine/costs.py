"""The cost rule: default settings from a forest's shape. docs/kernels.md explains it.

Times are nanoseconds, fitted to the benchmarks' workloads on x86. Only their ratios matter much.
"""

import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.layouts import Layouts
from fastforest._engine.settings import NEVER, Settings
from fastforest._forest import Forest

_SWEEP_ROWS = 512
_ROWS = np.arange(1.0, _SWEEP_ROWS + 1)
"""The batch sizes at which choices are made. Past them, time grows in proportion."""
_WAKING_THREADS = 25_000
_TWO_THREADS_OF_A_CORE = 1.3
_HANDING_OVER_A_LEAF = 0.8
_CACHE_BYTES = 2**24
_WAITING_FOR_MEMORY = 4
"""How much longer a small batch takes on a forest that outgrows the caches."""
_SLAB = 100_000_000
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
    # Two threads may be one core's, which then does little more than it does alone.
    halving_pays = 2 * _of_half(times) < _TWO_THREADS_OF_A_CORE * times
    split_sweeps_from = min(_wins_from(halving_pays), _SWEEP_ROWS + 1)
    rows_from, trees_from = _parallel_from(forest, times, split_sweeps_from)
    return Settings(
        isa=isa,
        small_batch_kernel=small,
        sweep_from=sweep_from,
        rows_per_block=_rows_per_block(forest),
        trees_per_block=1,
        threads=None,
        parallel_rows_from=rows_from,
        parallel_trees_from=trees_from,
        rows_per_slab=math.ceil(_SLAB * _SWEEP_ROWS / times[-1]),
        split_sweeps_from=split_sweeps_from,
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


def _parallel_from(forest: Forest, times: Times, split_sweeps_from: int) -> tuple[int, int]:
    """The batch sizes from which two threads gain by sharing rows, and by sharing trees."""
    if forest.nodes.nbytes > _CACHE_BYTES:
        times = times * _WAITING_FOR_MEMORY
    by_rows = _of_half(times) + _WAKING_THREADS
    unshared = _per_row(forest, 2.5) / 2 + _HANDING_OVER_A_LEAF * forest.n_trees
    by_trees = times / 2 + _ROWS * unshared + _WAKING_THREADS
    rows_from = _wins_from(by_rows < np.minimum(times, by_trees))
    if rows_from == NEVER:
        rows_from = max(_SWEEP_ROWS + 1, math.ceil(2 * _WAKING_THREADS * _SWEEP_ROWS / times[-1]))
    return rows_from, _wins_from((by_trees < times)[: max(rows_from, split_sweeps_from) - 1])


def _of_half(times: Times) -> Times:
    return np.repeat(times, 2)[:_SWEEP_ROWS]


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
