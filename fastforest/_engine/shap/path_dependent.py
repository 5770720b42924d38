"""`PathDependent`: the tables of the SHAP values that follow the training weights."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS, BoundKernel, Engine
from fastforest._engine.shap.groves import lay_out
from fastforest._engine.shap.paths import Paths
from fastforest._engine.shap.survey import find_blank_splits, weigh_splits
from fastforest._engine.shap.work import Work
from fastforest._model.ragged import starts_of

_BLOCK_SIZES = CONSTANTS["kMostShapRows"], CONSTANTS["kFewShapRows"]
# So many rows, one by one, take about as long as the smaller block.
MOST_SINGLE_ROWS = 4


class PathDependent:
    """Builds each kernel's tables on first use. `engine` only measures their scratch memory."""

    def __init__(self, engine: Engine, paths: Paths, leaf_weights: NDArray[np.float64]) -> None:
        self._engine, self._paths, forest = engine, paths, paths.forest
        trees = forest.nodes, forest.node_starts, forest.column_bits
        self._left_shares, self.tree_means = weigh_splits(*trees, leaf_weights, forest.leaf_values)
        self._is_blank = find_blank_splits(*trees, forest.leaf_values)
        self._sizes = sizes = _points_needed(paths.most_players)
        self._common = paths.players, _rules(sizes)
        self._limits = int(sizes.max(initial=0)), int(paths.depths.max(initial=0))
        # A row takes about a nanosecond for each point at each split.
        self._split_times = sizes * float(forest.leaf_values.shape[1])
        self._row_times = np.diff(paths.split_starts) * self._split_times

    def values(self, n_rows: int) -> Work:
        """Return the work whose answer is (outputs, players) for each of `n_rows`."""
        return self._single_rows if n_rows <= MOST_SINGLE_ROWS else self._batches

    @cached_property
    def pairs(self) -> Work:
        """The work whose answer is (outputs, player above, player below); see depth_first.hpp."""
        paths = self._paths
        n_pairs = paths.by_tree(np.add, paths.path_players.astype(np.float64))
        return self._depth_first("shap_pairs", 2, self._row_times + self._split_times * n_pairs / 4)

    @cached_property
    def _batches(self) -> Work:
        work = self._depth_first("shap_batch", 1, self._row_times)
        return work if work.block_rows > 1 else self._single_rows

    def _depth_first(self, name: str, n_axes: int, row_times: NDArray[np.float64]) -> Work:
        n_outputs = self._paths.forest.scoring.n_outputs
        return Work(
            self._engine,
            BoundKernel(name, (*self._common, self._left_shares, self._is_blank, *self._limits)),
            (n_outputs, *[self._paths.n_players] * n_axes),
            n_parts=n_outputs,
            block_sizes=_BLOCK_SIZES,
            row_times=row_times,
        )

    @cached_property
    def _single_rows(self) -> Work:
        paths, n_outputs = self._paths, self._paths.forest.scoring.n_outputs
        groves = lay_out(paths, self._left_shares, self._is_blank, self._sizes)
        return Work(
            self._engine,
            BoundKernel("shap_row", (*self._common, *groves)),
            (n_outputs, paths.n_players),
            n_parts=n_outputs,
            block_sizes=(1,),
            row_times=self._row_times,
        )


def _points_needed(most_players: NDArray[np.int32]) -> NDArray[np.int32]:
    """Return the size of each tree's quadrature rule.

    Half as many points as a path has players are exact. But the integrand's Bernstein coefficients
    are bounded by the leaves, so n points miss by about exp(-2 n^2 / players) of a leaf: from 84
    players on, fewer points leave only rounding. Large sizes are rounded up to share a few rules.
    """
    least = np.ceil(np.minimum(most_players / 2, np.sqrt(21.0 * most_players))).astype(np.int32)
    step = 1 << np.maximum(np.frexp(least)[1] - 4, 0)
    rounded: NDArray[np.int32] = (-(-least // step) * step).astype(np.int32)
    return rounded


def _rules(sizes: NDArray[np.int32]) -> tuple[NDArray[np.generic], ...]:
    """Return the kernels' `Rules` for trees that need so many points."""
    distinct, rule_of_tree = np.unique(sizes, return_inverse=True)
    rules = [_gauss_legendre(size) for size in distinct.tolist()]
    starts = starts_of([rule.shape[1] for rule in rules])[rule_of_tree].astype(np.int32)
    return starts, sizes, *np.hstack([np.empty((3, 0)), *rules])


def _gauss_legendre(size: int) -> NDArray[np.float64]:
    """Return the points, odds and weights of `Rules`, padded with points of weight 0."""
    rule = np.zeros((2, size + -size % CONSTANTS["kPointPadding"]))
    if size:
        rule[:, :size] = np.polynomial.legendre.leggauss(size)
    points, weights = (1 + rule[0]) / 2, rule[1] / 2
    return np.array([points, points / (1 - points), weights / points**2])
