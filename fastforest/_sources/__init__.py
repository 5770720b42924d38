"""The registry of source libraries. All that is known of one is in the folder of its name."""

import functools
import importlib
import sys
from typing import TYPE_CHECKING, Any

from fastforest._model import Plan
from fastforest._sources.source import Source
from fastforest._sources.subclasses import package_of, refuse_overrides

if TYPE_CHECKING:
    from fastforest._sources.dialect import Dialect

# scikit-learn comes last, because the estimators of the other libraries inherit from its classes.
_LIBRARIES = ("lightgbm", "xgboost", "catboost", "onnx", "quantile_forest", "sklearn")

_PREDICTING = (
    "apply",
    "decision_function",
    "predict",
    "predict_log_proba",
    "predict_proba",
    "score_samples",
)


@functools.cache
def all_sources() -> tuple[Source, ...]:
    """Return each library's entry. That imports none of the libraries."""
    return tuple(importlib.import_module(f"{__name__}.{name}").SOURCE for name in _LIBRARIES)


def to_plan(model: object) -> Plan:
    """Convert a fitted model of any supported library."""
    model = _predicting_model(model)
    source = supported_source(model)
    plan: Plan = source.load(source.converter)(model)
    return plan


def dialect_of(model: object) -> "Dialect":
    """Return the dialect of a model, fitted or not. An unsupported model gets a TypeError."""
    model = _predicting_model(model)
    source = supported_source(model)
    dialect: Dialect = source.load(source.dialect)(model)
    return dialect


def unfrozen(model: Any) -> Any:
    """Return the model inside a `FrozenEstimator`, or `model` itself."""
    frozen = sys.modules.get("sklearn.frozen")
    while frozen is not None and isinstance(model, frozen.FrozenEstimator):
        model = model.estimator
    return model


def _predicting_model(model: Any) -> Any:
    """Return the model to which a search or a `FrozenEstimator` passes its calls."""
    model = unfrozen(model)
    if not any(base.__name__ == "BaseSearchCV" for base in type(model).__mro__):
        return model
    refuse_overrides(model, _PREDICTING, "sklearn")
    if not model.refit:
        raise TypeError(f"a {type(model).__name__} with refit=False has no model to predict with")
    return _predicting_model(getattr(model, "best_estimator_", model.estimator))


def source_of(model: object) -> Source | None:
    """Return the library that the class of `model` comes from, if any."""
    packages = {package_of(base) for base in type(model).__mro__}
    return next((source for source in all_sources() if source.package in packages), None)


def supported_source(model: object) -> Source:
    """Return the library of `model`, or raise unless that library's own code makes its answers."""
    source = source_of(model)
    if isinstance(model, type):
        raise TypeError(f"expected a model, not the class {model.__name__} itself")
    if source is None:
        raise TypeError(
            f"{type(model).__name__} is not a supported model: fastforest takes the tree models "
            f"of {', '.join(_LIBRARIES)}, and fastforest.load also takes the path of a model file"
        )
    refuse_overrides(model, _PREDICTING, source.package)
    return source
