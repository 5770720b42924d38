"""The cost rule: default settings from a forest's shape. docs/kernels.md explains it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.kernels import direct
from fastforest._engine.kernels.kernel import ROWS, SHORT_SWEEP, Times, adding_time, reading_time
from fastforest._engine.layouts import Layouts
from fastforest._engine.settings import NEVER, Settings
from fastforest._model import Forest

_SWEEP_ROWS = len(ROWS)
# Times are nanoseconds.
_MEETING_THREADS = 12_000
_WAKING_THREADS = 50_000
_MOST_ADDED_WORK = 0.15
_HANDING_OVER_A_LEAF = 0.8
_CACHE_BYTES = 2**24
_WAITING_FOR_MEMORY = 4
"""How much longer a small batch takes on a forest that outgrows the caches."""
_CHUNK = 100_000_000
_MOST_BLOCK_BYTES = 2**23


def default_settings(forest: Forest, layouts: Layouts, isa: str) -> Settings:
    """Estimate each kernel's time, and choose the cheapest for every batch size."""
    routes = layouts.routes
    by_route = {name: routes[name].times(isa) for name in routes if layouts.has(name, isa)}
    short, long = by_route.pop(SHORT_SWEEP, None), by_route.pop("sweep", None)
    small = min(by_route, key=lambda name: (by_route[name][0], name))
    times, sweep_from, long_sweep_from = by_route[small], NEVER, 1
    if long is not None:
        if short is not None:
            long_sweep_from = min(_best_switch(short, long), _SWEEP_ROWS)
            long = np.where(long_sweep_from > ROWS, short, long)
        sweep_from = _best_switch(times, long)
        times = np.where(sweep_from > ROWS, times, long)
    return Settings(
        isa=isa,
        small_batch_kernel=small,
        sweep_from=sweep_from,
        long_sweep_from=long_sweep_from,
        rows_per_block=_rows_per_block(forest, layouts),
        trees_per_block=1,
        threads=None,
        rows_per_chunk=math.ceil(_CHUNK * _SWEEP_ROWS / times[-1]),
        **_sharing(forest, times, sweep_from)._asdict(),
    )


class _Sharing(NamedTuple):
    """The fields of `Settings` that say when a call is split."""

    parallel_rows_from: int
    parallel_trees_from: int
    split_sweeps_from: int


def _sharing(forest: Forest, times: Times, sweep_from: int) -> _Sharing:
    """Return the batch sizes from which two threads gain, and lose little if they share a core."""
    outgrows_cache = forest.nodes.nbytes > _CACHE_BYTES
    times = np.append(times, times + times[-1]) * (_WAITING_FOR_MEMORY if outgrows_cache else 1)
    rows, halves = np.arange(1, len(times) + 1), np.repeat(times, 2)[: len(times)]
    # Threads that wait for memory gain even on one core.
    affordable = times * (1 if outgrows_cache else _MOST_ADDED_WORK)

    is_cheap_to_halve = 2 * halves - times + _MEETING_THREADS < affordable
    split_sweeps_from = min(_wins_from(is_cheap_to_halve), 7 * _SWEEP_ROWS // 4)
    is_short_sweep = (sweep_from <= rows) & (rows < split_sweeps_from)
    per_row = reading_time(forest, 2.5) + forest.n_trees * adding_time(forest)
    added_by_trees = rows * (per_row / 2 + _HANDING_OVER_A_LEAF * forest.n_trees)
    added_by_trees += _WAKING_THREADS / 2
    by_trees = np.where(added_by_trees < affordable, times / 2 + added_by_trees, np.inf)
    by_trees[_SWEEP_ROWS:] = np.inf

    rows_from = _wins_from(
        (halves + _WAKING_THREADS < np.minimum(times, by_trees)) | is_short_sweep
    )
    if rows_from == NEVER:
        rows_from = math.ceil(2 * _WAKING_THREADS * len(times) / times[-1])
    is_taken = ((rows_from <= rows) & ~is_short_sweep) | (rows > _SWEEP_ROWS)
    trees_from = _wins_from((by_trees < times) | is_taken)
    if is_taken[trees_from - 1 :].all():
        trees_from = NEVER
    return _Sharing(rows_from, trees_from, split_sweeps_from)


def _best_switch(before: Times, after: Times) -> int:
    """Return the batch size at which to change kernels. Times rise in steps, so may cross twice."""
    if before[-1] <= after[-1]:
        return NEVER
    # Each doubling of the rows counts the same. Within it, batches are often a power of two.
    losses = np.log(before / after) * (1 / ROWS + (np.log2(ROWS) % 1 == 0) / 3)
    return int(np.argmin(np.cumsum(losses) - losses)) + 1


def _wins_from(wins: NDArray[np.bool_]) -> int:
    """Return the batch size from which a choice always wins."""
    if not wins[-1:].any():
        return NEVER
    return int(np.flatnonzero(~wins).max(initial=-1)) + 2


def _rows_per_block(forest: Forest, layouts: Layouts) -> int:
    """Return enough rows to repay fetching a tree, and no more: keys compete for the cache."""
    if forest.n_trees == 1 or layouts.routes["walk"].stages[0].kernel is direct.KERNEL:
        return direct.rows_per_block(forest)
    # The trees' tops are swept in full blocks, however few rows the last one has.
    n_sweeps = -(-2 * len(forest.leaf_ids) // (max(forest.n_trees, 1) * _SWEEP_ROWS))
    wanted = max(n_sweeps, 1) * _SWEEP_ROWS
    row_bytes = 3 * forest.nodes.itemsize * forest.n_columns + 8 * forest.scoring.n_outputs + 128
    return max(1, min(wanted, _MOST_BLOCK_BYTES // row_bytes))
