"""`Trees`: the part of a forest that one kernel takes."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.kernels.splits import RankTables, Splits, read_splits
from fastforest._model import Forest
from fastforest._model.structure import describe_splits


class Trees:
    """Some trees of a forest. They keep their numbers: in tables, the others have no splits."""

    def __init__(self, forest: Forest, chosen: NDArray[np.bool_]) -> None:
        self.forest, self.chosen = forest, chosen
        self.count = int(np.count_nonzero(chosen))
        self.n_leaves = np.diff(forest.leaf_starts)
        """Of every tree in the forest."""

    @cached_property
    def splits(self) -> tuple[Splits, RankTables]:
        """All their splits, and the thresholds of each column."""
        return self.splits_above(len(self.forest.nodes))

    def splits_above(self, depth: int) -> tuple[Splits, RankTables]:
        """Return the splits of the top `depth` levels, and the thresholds of each column."""
        return read_splits(self.forest, np.where(self.chosen, depth, 0))

    @cached_property
    def mean_depth(self) -> float:
        """How many splits a row meets in a tree, judged from a few trees of each size."""
        count = min(self.count, 6)
        middles = (2 * np.arange(count) + 1) * self.count // max(2 * count, 1)
        trees = np.flatnonzero(self.chosen)
        by_size = trees[np.argsort(self.n_leaves[trees], kind="stable")]
        return float(np.mean([_mean_depth(self.forest, tree) for tree in by_size[middles]] or 0))


def _mean_depth(forest: Forest, tree: int) -> float:
    bounds = forest.node_starts[tree : tree + 2]
    _, lo, _, hi, _ = describe_splits(forest.nodes, bounds, forest.column_bits)[0]
    weights = np.ones(len(lo) + 1)
    if forest.leaf_weights is not None:
        trained = forest.leaf_weights[slice(*forest.leaf_starts[tree : tree + 2])]
        weights = trained if np.all((trained > 0) & (trained < 1e100)) else weights
    below = np.concatenate(([0], np.cumsum(weights)))
    return float((below[hi] - below[lo]).sum() / below[-1])
