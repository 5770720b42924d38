"""`Paths`: which players lie on the way to each split, which every kind of SHAP value needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.shap.survey import trace_paths
from fastforest._model import Forest


class Paths:
    """A player is what gets a SHAP value. Players are numbered from 0, and each has a column."""

    def __init__(self, forest: Forest, column_players: NDArray[np.int32]) -> None:
        self.forest = forest
        self.n_players = int(column_players.max(initial=-1)) + 1
        self.players = column_players, self.n_players
        """The kernels' `Players`."""
        self.split_starts = forest.leaf_starts - np.arange(forest.n_trees + 1)
        path_splits, self.path_players = trace_paths(
            forest.nodes, forest.node_starts, forest.column_bits, column_players
        )
        self.most_players = self.by_tree(np.maximum, self.path_players)
        self.depths = self.by_tree(np.maximum, path_splits)

    def by_tree(self, operation: np.ufunc, per_split: NDArray[Any]) -> NDArray[Any]:
        """Reduce the values of each tree's splits to one, which is 0 for a tree without any."""
        reduced = np.zeros(self.forest.n_trees, per_split.dtype)
        has_splits = np.diff(self.split_starts) > 0
        reduced[has_splits] = operation.reduceat(per_split, self.split_starts[:-1][has_splits])
        return reduced
