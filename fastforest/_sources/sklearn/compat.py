"""Estimator tags in every supported scikit-learn, and in libraries older than its 1.6."""

from typing import Any

from sklearn import utils
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted


def is_estimator(model: Any) -> bool:
    """Say whether `model` has a `fit` and follows scikit-learn's conventions."""
    follows = isinstance(model, BaseEstimator) or hasattr(type(model), "__sklearn_tags__")
    return follows and hasattr(model, "fit")


def has_been_fitted(estimator: Any) -> bool:
    """Say whether an estimator is fitted."""
    # check_is_fitted reads the tags first, which XGBoost before 2.1.4 cannot give.
    # CatBoost 1.2 has only a method of its own.
    for name in ("__sklearn_is_fitted__", "is_fitted"):
        if callable(method := getattr(estimator, name, None)):
            return bool(method())
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def tags_of(model: Any) -> Any:
    """Return the `Tags` of `model`, or None if it or scikit-learn is too old to have them."""
    try:
        return utils.get_tags(model) if hasattr(type(model), "__sklearn_tags__") else None
    except AttributeError:
        return None


def estimator_type_of(model: Any) -> str | None:
    """Return "classifier", "regressor" or whatever else `model` says that it is."""
    tags = tags_of(model)
    stated: str | None = getattr(tags, "estimator_type", None)
    return stated or getattr(model, "_estimator_type", None)


def old_tags_of(model: Any) -> dict[str, Any] | None:
    """Return the tags of `model` as scikit-learn 1.5 has them, if it has any."""
    return getattr(model, "_get_tags", lambda: None)()
