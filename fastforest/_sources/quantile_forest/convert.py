"""Converts a quantile forest: its trees give training targets, and a head takes their quantiles."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fastforest._model import Plan, Scoring, Task, build_plan
from fastforest._model.head import Formula, Term, operation, quantile_levels
from fastforest._model.ragged import starts_of
from fastforest._sources.sklearn import private
from fastforest._sources.sklearn.trees import is_plain_tree, member_schema, read_tree


def from_model(model: Any) -> Plan:
    """Convert a fitted `RandomForestQuantileRegressor` or `ExtraTreesQuantileRegressor`."""
    check_is_fitted(model)
    trees, targets = model.estimators_, np.asarray(model.forest_.y_train)
    if not all(map(is_plain_tree, trees)):
        raise TypeError(f"{type(model).__name__} with categorical features is not supported")
    # Indexed by tree, node, target and slot. Positions count from 1, and 0 pads.
    samples = np.asarray(model.forest_.y_train_leaves)
    levels = quantile_levels("mean" if model.default_quantiles is None else model.default_quantiles)
    if model.max_samples_leaf == 1:
        members = [
            _forest(model, _lone_values(model, y, samples[:, :, k, 0]))
            for k, y in enumerate(targets)
        ]
        terms = [Term(k, "raw", (operation("quantiles", levels),)) for k in range(len(targets))]
    else:
        is_leaf = np.zeros(samples.shape[:2], bool)
        for row, tree in zip(is_leaf, trees, strict=True):
            row[: tree.tree_.node_count] = tree.tree_.children_left < 0
        members = [_forest(model, is_leaf.cumsum().reshape(is_leaf.shape) - 1.0)]
        terms = []
        for k, y in enumerate(targets):
            slots = samples[:, :, k][is_leaf]
            starts, positions = starts_of(np.count_nonzero(slots, axis=1)), slots[slots > 0] - 1
            pool = operation("counted_quantiles", levels, starts, positions, y)
            terms.append(Term(0, "raw", (pool,)))
    row_shape = tuple(size for size in (len(targets), len(levels)) if size > 1)
    formula = Formula(terms=tuple(terms), row_shape=row_shape)
    return Plan.of_members(tuple(members), {"prediction": formula})


def _lone_values(model: Any, y: NDArray[np.float64], positions: NDArray[Any]) -> NDArray[Any]:
    """Return the one training target that each node of each tree keeps."""
    values: NDArray[Any] = y[positions - 1]
    if model.monotonic_cst is None:
        return values
    bounds = np.asarray(model.forest_.y_bound_leaves)
    clipped: NDArray[Any] = np.clip(values, bounds[..., 0], bounds[..., 1])
    return clipped


def _forest(model: Any, values: NDArray[np.float64]) -> Plan:
    """Return the plan in which each tree has an output, and node j of tree i has `values[i, j]`."""
    trees, count = model.estimators_, len(model.estimators_)
    return build_plan(
        [read_tree(t, row[: t.tree_.node_count]) for t, row in zip(trees, values, strict=True)],
        member_schema(model, allow_nan=private.accepts_nan(trees[0])),
        # Adding to -0.0 changes no number.
        Scoring(n_outputs=count, base=(-0.0,) * count),
        Task(),
        tree_outputs=np.arange(count),
    )
