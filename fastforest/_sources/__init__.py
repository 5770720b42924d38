"""One module per source library, each returning a `Forest`. All the sources' quirks end here."""

import importlib
import os
import sys
from typing import Any

from fastforest._model import Forest
from fastforest._sources.subclasses import package_of, refuse_overrides

# Each has an adapter of the same name, with a `from_model`. scikit-learn comes last, because the
# estimators of the other libraries inherit from its classes.
_LIBRARIES = ("lightgbm", "xgboost", "onnx", "sklearn")

_PREDICTING = (
    "apply",
    "decision_function",
    "predict",
    "predict_log_proba",
    "predict_proba",
    "score_samples",
)


def to_forest(source: object) -> Forest:
    """Convert a model or a model file. Only the adapter that is needed gets imported."""
    if isinstance(source, str | os.PathLike):
        from fastforest._sources.files import from_file

        return from_file(source)
    model = unfrozen(source)
    adapter = importlib.import_module(f"{__name__}.{supported_library(model)}")
    forest: Forest = adapter.from_model(model)
    return forest


def unfrozen(model: Any) -> Any:
    """The model inside a `FrozenEstimator`, or `model` itself."""
    frozen = sys.modules.get("sklearn.frozen")
    while frozen is not None and isinstance(model, frozen.FrozenEstimator):
        model = model.estimator
    return model


def library_of(model: object) -> str | None:
    """The source library that the class of `model` comes from, if any."""
    packages = {package_of(base) for base in type(model).__mro__}
    return next((library for library in _LIBRARIES if library in packages), None)


def supported_library(model: object) -> str:
    """Like `library_of`, but a TypeError unless that library's own code makes the predictions."""
    library = library_of(model)
    if isinstance(model, type):
        raise TypeError(f"expected a model, not the class {model.__name__} itself")
    if library is None:
        raise TypeError(
            f"{type(model).__name__} is not a supported model: fastforest takes the tree models "
            f"of {', '.join(_LIBRARIES)}, and fastforest.load also takes the path of a model file"
        )
    refuse_overrides(model, _PREDICTING, library)
    return library
