"""The raw scores of a booster after each of its iterations."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._runtime.model import Model
from fastforest._runtime.tracing import add_stages

# Stages are made a group at a time, which bounds the memory. Each group prepares the rows anew.
_GROUP_CELLS = 2**22
_FEWEST_IN_GROUP = 16


def staged_scores(model: Model, X: Any) -> Iterator[NDArray[Any]]:
    """Yield an (n_rows, n_outputs) array per iteration, for trees that add one number to a base."""
    forest, scoring = model.forest, model.forest.scoring
    rows = model.reader.read(X)
    sums = np.zeros((rows.n_rows, scoring.n_outputs), scoring.dtype)
    if scoring.base_of_rows is not None:
        sums[:] = scoring.base_of_rows(X)
    elif scoring.base is not None:
        sums[:] = scoring.base
    values, step = forest.leaf_values[:, 0], max(_FEWEST_IN_GROUP, _GROUP_CELLS // (sums.size or 1))
    for first in range(0, forest.n_iterations, step):
        starts = forest.iteration_starts[first : first + step + 1]
        stages = np.empty((len(starts) - 1, *sums.shape), sums.dtype)
        outputs, bounds = forest.tree_outputs[starts[0] :], starts - starts[0]
        for start, stop, leaves in model.leaves_of(rows, (first, first + len(stages)))[1]:
            add_stages(leaves, values, outputs, bounds, sums[start:stop], stages[:, start:stop])
        yield from stages
