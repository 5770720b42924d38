"""What TreeSHAP derives from a `Forest` before it sees a row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._explain.survey import find_blank_splits, measure_paths, weigh_splits
from fastforest._model import Forest
from fastforest._model.ragged import starts_of


class Tables(NamedTuple):
    """_engine/cpp/kernels/shap.cpp explains the fields that the kernel reads."""

    used_features: NDArray[np.int32]
    column_slots: NDArray[np.int32]
    left_shares: NDArray[np.float64]
    is_blank: NDArray[np.uint8]
    tree_means: NDArray[np.float64]
    """Shape (n_trees, leaf width)."""
    rule_starts: NDArray[np.int32]
    rule_sizes: NDArray[np.int32]
    points: NDArray[np.float64]
    weights: NDArray[np.float64]
    most_depth: int


def build_tables(forest: Forest) -> Tables:
    """Raise a ValueError that says why, if the forest has no path-dependent SHAP values."""
    leaf_weights = _usable_weights(forest)
    trees = forest.nodes, forest.node_starts, forest.column_bits
    used_features = forest.used_features
    column_slots = np.searchsorted(used_features, forest.column_features).astype(np.int32)
    left_shares, tree_means = weigh_splits(*trees, leaf_weights, forest.leaf_values)
    most_features, most_depth = measure_paths(*trees, column_slots)
    rule_sizes = _points_needed(most_features)
    sizes, rule_of_tree = np.unique(rule_sizes, return_inverse=True)
    rules = [_gauss_legendre(size) for size in sizes.tolist()]
    points, weights = np.hstack([np.empty((2, 0)), *rules])
    return Tables(
        used_features=used_features,
        column_slots=column_slots,
        left_shares=left_shares,
        is_blank=find_blank_splits(*trees, forest.leaf_values),
        tree_means=tree_means,
        rule_starts=starts_of([rule.shape[1] for rule in rules])[rule_of_tree].astype(np.int32),
        rule_sizes=rule_sizes,
        points=points,
        weights=weights,
        most_depth=most_depth,
    )


def _usable_weights(forest: Forest) -> NDArray[np.float64]:
    weights, aggregate = forest.leaf_weights, forest.scoring.aggregate
    if forest.linear is not None:
        problem = "has linear leaves"
    elif forest.scoring.base_of_rows is not None:
        problem = "starts from the scores of another estimator, its init"
    elif aggregate not in ("sum", "mean"):
        problem = f"takes the {aggregate} of its trees instead of adding them"
    elif weights is None:
        problem = "does not record the training weights of its leaves"
    elif not _are_shareable(weights):
        problem = "has training weights that are negative or not finite"
    else:
        return weights
    raise ValueError(f"SHAP values are not available for this model: it {problem}")


def _are_shareable(weights: NDArray[np.float64]) -> bool:
    with np.errstate(over="ignore"):
        return bool(weights.min(initial=0) >= 0 and np.isfinite(weights.sum()))


def _points_needed(most_features: NDArray[np.int32]) -> NDArray[np.int32]:
    """More points are as exact, so large counts are rounded up to share a few rules."""
    least = np.maximum((most_features + 1) // 2, 1)
    step = 1 << np.maximum(np.frexp(least)[1] - 4, 0)
    rounded: NDArray[np.int32] = (-(-least // step) * step).astype(np.int32)
    return rounded


def _gauss_legendre(size: int) -> NDArray[np.float64]:
    """Points and weights on the interval from 0 to 1, padded with copies of the last."""
    points, weights = np.polynomial.legendre.leggauss(size)
    rule = np.array([(points + 1) / 2, weights / 2])
    return np.pad(rule, [(0, 0), (0, -size % CONSTANTS["kPointPadding"])], mode="edge")
