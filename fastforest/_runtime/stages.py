"""The raw scores of a booster after each of its iterations."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._runtime.model import Model
from fastforest._runtime.routing import route
from fastforest._runtime.tracing import add_leaves

# Leaves are found for a group of iterations at once, which bounds the memory.
_GROUP_CELLS = 2**25
_FEWEST_IN_GROUP = 16
# Few enough rows for their leaves to be transposed within the cache.
_CHUNK_ROWS = 2048


def staged_scores(model: Model, X: Any) -> Iterator[NDArray[Any]]:
    """Yield an (n_rows, n_outputs) array per iteration, for trees that add one number to a base."""
    forest, scoring = model.forest, model.forest.scoring
    engine, rows = route(model.engine, model.reader.read(X))
    sums = np.zeros((rows.n_rows, scoring.n_outputs), scoring.dtype)
    if scoring.base_of_rows is not None:
        sums[:] = scoring.base_of_rows(rows.for_source(X))
    elif scoring.base is not None:
        sums[:] = scoring.base
    values, leaf_starts = forest.leaf_values[:, 0], forest.leaf_starts
    dtype = np.uint8 if np.diff(leaf_starts).max(initial=0) <= 256 else np.uint32
    step = max(_FEWEST_IN_GROUP, _GROUP_CELLS // (sums.size or 1))
    for iteration in range(0, forest.n_iterations, step):
        starts = forest.iteration_starts[iteration : iteration + step + 1].tolist()
        first, last = starts[0], starts[-1]
        leaves = np.empty((last - first, rows.n_rows), dtype)
        for start, stop, table in rows.chunks(_CHUNK_ROWS):
            leaves[:, start:stop] = engine.find_leaves(table, first, last, rows.picked).T
        for trees in map(range, starts, starts[1:]):
            for tree in trees:
                column = sums[:, forest.tree_outputs[tree]]
                add_leaves(leaves[tree - first], values[leaf_starts[tree] :], column)
            yield sums.copy()
