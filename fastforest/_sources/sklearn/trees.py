"""What the converters share: reading a decision tree, and a model's features and classes."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from fastforest._model import Conversion, Schema, SourceTrees, Task, ValueRules
from fastforest._sources.sklearn import private

TREES = (DecisionTreeClassifier, DecisionTreeRegressor)
CONVERSION = Conversion(check_array=True, sparse_nan_goes_right=private.SPARSE_NAN_GOES_RIGHT)


def is_plain_tree(model: Any) -> bool:
    """Say whether `model` is scikit-learn's own decision tree, with no categorical features."""
    is_own = isinstance(model, TREES) and type(model).__module__.startswith("sklearn.")
    return is_own and not np.any(getattr(model, "is_categorical_", None))


def read_tree(
    estimator: Any,
    values: NDArray[np.float64] | None = None,
    features: NDArray[np.integer[Any]] | None = None,
) -> SourceTrees:
    """Views of a fitted tree's nodes.

    `values` replaces what the nodes hold. `features` lists the model's features that the tree
    was trained on.
    """
    tree = estimator.tree_
    return SourceTrees(
        starts=(0, tree.node_count),
        left=tree.children_left,
        right=tree.children_right,
        # A leaf's feature is negative, and is never read.
        feature=tree.feature if features is None else features[np.maximum(tree.feature, 0)],
        threshold=tree.threshold,
        missing_left=tree.missing_go_to_left,
        value=(tree.value if values is None else values).reshape(tree.node_count, -1),
        weight=tree.weighted_n_node_samples,
    )


def feature_names(model: Any) -> tuple[str, ...] | None:
    names = getattr(model, "feature_names_in_", None)
    return None if names is None else tuple(map(str, names))


def tree_schema(model: Any, *, allow_nan: bool, allow_infinity: bool = False) -> Schema:
    """Return the schema of a model that is made of decision trees."""
    if private.UNKNOWN_NODE_FIELDS:
        warnings.warn(
            f"This scikit-learn's trees hold {sorted(private.UNKNOWN_NODE_FIELDS)}, which "
            "fastforest does not read. Compare their predictions, or upgrade fastforest.",
            stacklevel=2,
        )
    values = ValueRules(
        n_features=int(model.n_features_in_),
        dtype="float32",
        allow_nan=allow_nan,
        allow_infinity=allow_infinity,
    )
    return Schema(values=values, conversion=CONVERSION, feature_names=feature_names(model))


def member_schema(model: Any, *, allow_nan: bool) -> Schema:
    """Return the schema of a model that asks each of its trees, and combines their answers."""
    return tree_schema(model, allow_nan=allow_nan).with_conversion(unchecked_nan_is_missing=True)


def task_of(model: Any, **label_rules: Any) -> Task:
    """The task of a regressor or classifier. `label_rules` are the other fields for the latter."""
    if not is_classifier(model):
        return Task()
    targets = model.classes_ if isinstance(model.classes_, list) else [model.classes_]
    classes = tuple(np.array(labels) for labels in targets)
    return Task(kind="classification", classes=classes, **label_rules)
