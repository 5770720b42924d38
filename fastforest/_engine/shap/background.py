"""`Background`: the tables of interventional SHAP values. cpp/shap/patterns.hpp has the idea."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS, BoundKernel, Engine
from fastforest._engine.shap.paths import Paths
from fastforest._engine.shap.work import CALL_TIME, Rows, Work, threads_for
from fastforest._model.ragged import starts_of

# The trees whose patterns do not fit count them again in every call.
_MOST_KEPT_BYTES = 2**28
# With more patterns than this for each background row, counting just those that one row meets is
# quicker than reading them all.
_MOST_KEPT_PER_ROW = 512
# The kernel recurses, and holds the background's patterns at each depth.
_MOST_DEPTH = 256
_BLOCK_SIZES = tuple(2**power for power in range(11, 0, -1))


def read_keys(engine: Engine, rows: Rows) -> NDArray[Any]:
    """Return all that the trees can see of some rows, as (columns of the forest, rows)."""
    forest = engine.forest
    keys = np.empty((forest.n_columns, rows.n_rows), forest.nodes.dtype)
    for start, _, table in rows.chunks():
        engine.run_kernel(
            BoundKernel("shap_keys", (start, rows.n_rows)),
            table,
            keys,
            0,
            forest.n_trees,
            picked=rows.picked,
            block_rows=256,
            n_parts=1,
            most_threads=1,
        )
    return keys


class Background:
    """The patterns of `rows`, whose `keys` it owns. `work` answers (outputs, players) for a row."""

    def __init__(self, engine: Engine, paths: Paths, rows: Rows, keys: NDArray[Any]) -> None:
        self.keys, forest, n_rows = keys, paths.forest, rows.n_rows
        has_patterns = (paths.most_players <= 64) & (paths.depths <= _MOST_DEPTH)
        mask_bits = (np.where(paths.most_players <= 32, 32, 64) * has_patterns).astype(np.int32)
        n_splits = np.diff(paths.split_starts)
        bounds = np.minimum(2.0 ** np.arange(33), n_rows).take(paths.path_players, mode="clip")
        n_patterns = paths.by_tree(np.add, bounds)

        words = np.ceil((n_splits + 2 * n_patterns) * mask_bits / 64).astype(np.int64)
        words[(n_patterns > _MOST_KEPT_PER_ROW * n_rows) | (8 * words > _MOST_KEPT_BYTES)] = 0
        words[8 * np.cumsum(words) > _MOST_KEPT_BYTES] = 0
        kept = np.empty(words.sum() + CONSTANTS["kScanPatterns"], np.uint64)
        limits = (
            int(each[has_patterns].max(initial=0)) for each in (paths.most_players, paths.depths)
        )
        tables = paths.players, keys, n_rows, mask_bits, starts_of(words), kept, *limits
        count_times = n_splits * (30 + 1.5 * n_rows) * has_patterns
        _count(engine, BoundKernel("shap_counts", tables), rows, kept, count_times * (words > 0))

        width = forest.leaf_values.shape[1]
        pair_times = 5.0 * np.minimum(n_splits, 20 * paths.depths) * n_rows * width
        self.work = Work(
            engine,
            BoundKernel("shap_background", tables),
            (forest.scoring.n_outputs, paths.n_players),
            n_parts=forest.scoring.n_outputs // width,
            block_sizes=_BLOCK_SIZES,
            row_times=np.where(has_patterns, 3 * width * n_splits + n_patterns / 40, pair_times),
            block_times=np.where(words > 0, 30 * n_splits + n_patterns, count_times),
        )


def _count(
    engine: Engine, kernel: BoundKernel, rows: Rows, kept: NDArray[Any], times: NDArray[Any]
) -> None:
    """Count the patterns that are kept, with each tree as a part of a block of one row."""
    n_threads = threads_for(engine, float(times.sum()))
    teams = np.add.reduceat(times, np.arange(0, len(times), n_threads)) if len(times) else times
    calls = np.cumsum(teams) // (n_threads * CALL_TIME)
    cuts = n_threads * np.flatnonzero(np.diff(calls, prepend=-1))
    for first, stop in pairwise([*cuts.tolist(), len(times)]):
        engine.run_kernel(
            kernel,
            rows.table(0, 1),
            kept,
            first,
            stop,
            picked=rows.picked,
            block_rows=1,
            n_parts=stop - first,
            most_threads=n_threads,
        )
