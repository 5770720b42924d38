"""Finds the converter for each kind of scikit-learn model."""

from collections.abc import Callable
from typing import Any

from sklearn import ensemble
from sklearn.utils.validation import check_is_fitted

from fastforest._model import Plan
from fastforest._sources.sklearn import averaging, boosting, histogram, isolation, meta, private
from fastforest._sources.sklearn.meta import bagging
from fastforest._sources.sklearn.trees import TREES
from fastforest._sources.subclasses import refuse_overrides

_CONVERTERS: dict[tuple[type, ...], Callable[[Any], Plan]] = {
    TREES: averaging.from_tree,
    private.FORESTS: averaging.from_forest,
    (ensemble.BaggingClassifier, ensemble.BaggingRegressor): averaging.from_bagging,
    (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor): boosting.convert,
    (ensemble.HistGradientBoostingClassifier,): histogram.convert,
    (ensemble.HistGradientBoostingRegressor,): histogram.convert,
    (ensemble.IsolationForest,): isolation.convert,
    **meta.CONVERTERS,
}


def from_model(model: Any) -> Plan:
    """Convert a fitted model."""
    convert = find_converter(model)
    check_is_fitted(model)
    return convert(model)


def find_converter(model: Any) -> Callable[[Any], Plan]:
    """Raise a TypeError unless `model`, fitted or not, is of a supported kind."""
    convert = next(
        (found for kinds, found in _CONVERTERS.items() if isinstance(model, kinds)), None
    )
    if convert is None:
        raise TypeError(
            f"{type(model).__name__} is not a supported model: of scikit-learn's, fastforest takes "
            "DecisionTree, ExtraTree, RandomForest, ExtraTrees, Bagging, GradientBoosting, "
            "HistGradientBoosting, AdaBoost and IsolationForest, and the meta-estimators that "
            "docs/models.md lists. fastforest.accelerate reaches tree models inside others."
        )
    refuse_overrides(model, private.PREDICTING, "sklearn")
    if convert is averaging.from_bagging and not averaging.bags_plain_trees(model):
        return bagging.convert
    return convert


def is_meta_estimator(model: Any) -> bool:
    """Say whether a supported model has a head over other models."""
    return find_converter(model) in (bagging.convert, *meta.CONVERTERS.values())
