"""IsolationForest."""

from typing import Any

from fastforest._model import Plan, Scoring, Task, build_plan
from fastforest._sources.sklearn import private
from fastforest._sources.sklearn.trees import read_tree, tree_schema


def convert(model: Any) -> Plan:
    sampled = private.isolation_samples_features(model)
    members = zip(
        model.estimators_, private.isolation_depths(model), model.estimators_features_, strict=False
    )
    trees = [
        read_tree(tree, depths, features if sampled else None) for tree, depths, features in members
    ]
    expected_depth = len(trees) * private.expected_isolation_depth(model)
    # Before scikit-learn 1.6, its trees took neither NaN nor infinity.
    takes_any = private.accepts_nan(model.estimators_[0])
    return build_plan(
        trees,
        tree_schema(model, allow_nan=takes_any, allow_infinity=takes_any),
        Scoring(n_outputs=1, link="isolation_score", link_scale=expected_depth),
        Task(kind="outlier", outlier_offset=float(model.offset_)),
    )
