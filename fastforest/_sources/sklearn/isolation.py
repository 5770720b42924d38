"""IsolationForest."""

from typing import Any

from fastforest._model import Forest, Scoring, Task, build_forest
from fastforest._sources.sklearn import private
from fastforest._sources.sklearn.trees import float32_rules, read_tree


def convert(model: Any) -> Forest:
    sampled = private.isolation_samples_features(model)
    members = zip(
        model.estimators_, private.isolation_depths(model), model.estimators_features_, strict=False
    )
    trees = [
        read_tree(tree, depths, features if sampled else None) for tree, depths, features in members
    ]
    expected_depth = len(trees) * private.expected_isolation_depth(model)
    return build_forest(
        trees,
        float32_rules(model, allow_nan=True, allow_infinity=True),
        Scoring(n_outputs=1, link="isolation_score", link_scale=expected_depth),
        Task(kind="outlier", outlier_offset=float(model.offset_)),
    )
