"""Everything that is read from scikit-learn's private attributes, for versions 1.5 and later."""

import copy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.ensemble import _forest
from sklearn.ensemble._gb import BaseGradientBoosting, _init_raw_predictions
from sklearn.ensemble._hist_gradient_boosting.gradient_boosting import BaseHistGradientBoosting
from sklearn.ensemble._iforest import _average_path_length
from sklearn.tree import DecisionTreeRegressor
from sklearn.tree._tree import NODE_DTYPE
from sklearn.utils import check_array

from fastforest._model.libraries import package_of
from fastforest._sources.subclasses import refuse_overrides

FORESTS = (
    _forest.ExtraTreesClassifier,
    _forest.ExtraTreesRegressor,
    _forest.RandomForestClassifier,
    _forest.RandomForestRegressor,
)
"""From where they are defined, since sklearnex puts its own classes under the public names."""

PREDICTING = (
    "_compute_chunked_score_samples",
    "_compute_score_samples",
    "_predict_iterations",
    "_preprocess_X",
    "_raw_predict",
    "_raw_predict_init",
    "_score_samples",
    "_staged_raw_predict",
    "_validate_X_predict",
)
"""The private methods that predictions go through."""

SPARSE_NAN_GOES_RIGHT = "split_kind" not in NODE_DTYPE.names
"""Before 1.10, the walk of sparse rows had no test for NaN."""
UNKNOWN_NODE_FIELDS = set(NODE_DTYPE.names) - {
    "feature",
    "impurity",
    "left_cat_bitset",
    "left_child",
    "missing_go_to_left",
    "n_node_samples",
    "right_child",
    "split_kind",
    "threshold",
    "weighted_n_node_samples",
}


def tree_categories(model: Any) -> list[NDArray[Any]]:
    """For each categorical feature of a tree or forest, the value of each code."""
    if model._categorical_encoder is None:
        # A tree that was taken from a forest reads that forest's codes.
        return [np.arange(count) for count in model._categorical_counts[model.is_categorical_]]
    return list(model._categorical_encoder.categories_)


def left_category_words(tree: Any) -> NDArray[np.uint32]:
    """For each node, the bits of the codes that go left, or else the seed of their hash."""
    return np.asarray(tree.tree_._left_cat_bitset, np.uint32)


def accepts_nan(tree: Any) -> bool:
    """Whether a decision tree takes NaN in dense input. Its tags do not tell in every version."""
    return bool(tree._support_missing_values(np.empty((0, 0))))


def link_name(booster: Any) -> str:
    """The class name of the link of a booster's loss, qualified if it is not scikit-learn's."""
    refuse_overrides(booster._loss, ["predict_proba"], "sklearn")
    link = type(booster._loss.link)
    return link.__name__ if package_of(link) == "sklearn" else f"{link.__module__}.{link.__name__}"


class InitialScores:
    """Gives the raw scores that a GradientBoosting model starts from, by asking its `init_`."""

    def __init__(self, model: Any) -> None:
        self.estimator, self.loss = copy.deepcopy((model.init_, model._loss))
        self.is_classifier = is_classifier(model)

    def __call__(self, X: Any) -> NDArray[np.float64]:
        # All rows at once, as in the source: a linear model's last bits depend on the batch.
        X = check_array(X, dtype=np.float32, order="C", accept_sparse="csr", input_name="X")
        return np.asarray(_init_raw_predictions(X, self.estimator, self.loss, self.is_classifier))


class HistogramTrees(NamedTuple):
    """A HistGradientBoosting model's trees, in order."""

    nodes: list[NDArray[np.void]]
    left_bitsets: list[NDArray[np.uint32]]
    """For each tree, a row of bits per categorical split: the codes that go left."""
    baseline: NDArray[np.float64]
    categories: list[NDArray[Any]]
    """For each categorical feature, the value of each code. NaN, if it was seen, comes last."""


def histogram_trees(model: Any) -> HistogramTrees:
    trees = [tree for iteration in model._predictors for tree in iteration]
    encoders = model._preprocessor
    return HistogramTrees(
        nodes=[tree.nodes for tree in trees],
        left_bitsets=[tree.raw_left_cat_bitsets for tree in trees],
        baseline=model._baseline_prediction.ravel(),
        categories=[] if encoders is None else encoders.named_transformers_["encoder"].categories_,
    )


def has_flat_target(model: Any) -> bool:
    """Say whether a `TransformedTargetRegressor` was fitted on a vector."""
    return bool(model._training_dim == 1)


def tuned_positive_label(model: Any) -> Any:
    """Return the class whose score a `TunedThresholdClassifierCV` compares, or None."""
    return model._curve_scorer._get_pos_label()


def isolation_depths(model: Any) -> list[NDArray[np.float64]]:
    """For each tree of an IsolationForest, the path length of a row that ends at each node."""
    parts = zip(model._decision_path_lengths, model._average_path_length_per_tree, strict=True)
    return [to_node + below_node - 1.0 for to_node, below_node in parts]


def expected_isolation_depth(model: Any) -> float:
    """The path length of a typical row in one tree of an IsolationForest."""
    return float(_average_path_length([model._max_samples])[0])


def isolation_samples_features(model: Any) -> bool:
    """Whether the trees of an IsolationForest number features by `estimators_features_`."""
    return bool(model._max_features != model.n_features_in_)


def has_metadata_requests(estimator: Any) -> bool:
    """Whether one of the estimator's `set_*_request` methods has been called."""
    return "_metadata_request" in getattr(estimator, "__dict__", ())


def has_recursion(model: Any) -> bool:
    """Say whether `partial_dependence` walks the trees of `model` by default."""
    if isinstance(model, BaseGradientBoosting):
        return model.init is None
    kinds = (BaseHistGradientBoosting, DecisionTreeRegressor, _forest.RandomForestRegressor)
    return isinstance(model, kinds)


def register_as_recursive(kind: type) -> None:
    """Make `partial_dependence` ask the instances of `kind` to walk their trees."""
    BaseHistGradientBoosting.register(kind)


def recursive_dependence(model: Any, grid: Any, features: Any) -> Any:
    """Return the partial dependence from a walk of the model's trees."""
    return model._compute_partial_dependence_recursion(grid, features)


def calibrates_logits() -> bool:
    """Say whether calibration prefers probabilities and takes their logits, as from 1.10 on."""
    from sklearn import calibration

    return hasattr(calibration, "_ensure_logits")
