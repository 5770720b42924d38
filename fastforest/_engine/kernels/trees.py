"""`Trees`: the part of a forest that one kernel takes."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.kernels.splits import Integers, Splits, Tests, read_splits, read_tests
from fastforest._model import Forest
from fastforest._model.structure import describe_splits, fill_heap


class Trees:
    """Some trees of a forest. They keep their numbers: in tables, the others have no splits."""

    def __init__(self, forest: Forest, chosen: NDArray[np.bool_]) -> None:
        self.forest, self.chosen = forest, chosen
        self.count = int(np.count_nonzero(chosen))
        self.n_leaves = np.diff(forest.leaf_starts)
        """Of every tree in the forest."""

    @cached_property
    def splits(self) -> Splits:
        """All their splits."""
        return read_splits(self.forest, self.chosen)

    def tests_of(self, nodes: Integers) -> tuple[Tests, Integers]:
        """Return the tests of some distinct splits, and the place of each split among them."""
        if len(nodes) < self.n_leaves[self.chosen].sum() - self.count:
            return read_tests(self.forest, nodes), np.arange(len(nodes))
        places = np.empty(len(self.forest.nodes), np.int32)
        places[self.splits.node] = np.arange(len(nodes))
        return self.splits.tests, places[nodes]

    def heap(self, depth: int) -> NDArray[np.uint32]:
        """Return their nodes as complete trees: level k is `[count << k : 2 * count << k]`."""
        forest = self.forest
        return fill_heap(
            forest.nodes, forest.node_starts[:-1][self.chosen], depth, forest.column_bits
        )

    @property
    def mean_depth(self) -> float:
        """How many splits a row meets in a tree, judged from a sample."""
        return self.mean_depth_below(1)

    def mean_depth_below(self, n_exits: int) -> float:
        """Return the same, without the `n_exits - 1` splits that have the most leaves below."""
        return float(np.mean([shares[n_exits - 1 :].sum() for shares, _ in self._sample] or 0))

    @property
    def seen_depth(self) -> int:
        """The longest path in that sample."""
        return max((most for _, most in self._sample), default=0)

    @cached_property
    def _sample(self) -> list[tuple[NDArray[np.float64], int]]:
        """Of a few trees of each size."""
        count = min(self.count, 6)
        middles = (2 * np.arange(count) + 1) * self.count // max(2 * count, 1)
        trees = np.flatnonzero(self.chosen)
        by_size = trees[np.argsort(self.n_leaves[trees], kind="stable")]
        return [_shares_and_depth(self.forest, tree) for tree in by_size[middles]]


def _shares_and_depth(forest: Forest, tree: int) -> tuple[NDArray[np.float64], int]:
    """Return the share of rows that meets each split, largest subtree first, and the depth."""
    root, stop = forest.node_starts[tree : tree + 2]
    _, lo, _, hi, depth = describe_splits(
        forest.nodes, np.array([root]), (stop - root) // 2, forest.column_bits
    )
    weights = np.ones(len(lo) + 1)
    if forest.leaf_weights is not None:
        trained = forest.leaf_weights[slice(*forest.leaf_starts[tree : tree + 2])]
        weights = trained if np.all((trained > 0) & (trained < 1e100)) else weights
    below = np.concatenate(([0], np.cumsum(weights)))
    shares = (below[hi] - below[lo]) / below[-1]
    return shares[np.argsort(lo - hi)], int(depth.max(initial=-1)) + 1
