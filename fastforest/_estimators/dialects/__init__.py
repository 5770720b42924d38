"""How each source library spells its calls: their keywords, shapes and dtypes.

To wrap another library's models, subclass `Dialect` and list it here.
"""

from collections.abc import Callable

from fastforest._sources import supported_library
from fastforest._sources.dialect import Dialect
from fastforest._sources.lightgbm.dialect import LightGBMDialect
from fastforest._sources.sklearn.dialect import ScikitLearnDialect
from fastforest._sources.xgboost.dialect import xgboost_dialect

_DIALECTS: dict[str, Callable[[object], Dialect]] = {
    "lightgbm": LightGBMDialect,
    "sklearn": ScikitLearnDialect,
    "xgboost": xgboost_dialect,
}


def dialect_of(model: object) -> Dialect:
    """The dialect of a model, fitted or not. An unsupported model gets a TypeError."""
    library = supported_library(model)
    if library not in _DIALECTS:
        raise TypeError(
            "an ONNX model has no estimator to stand in for: use fastforest.load or "
            "fastforest.onnx.InferenceSession"
        )
    return _DIALECTS[library](model)


__all__ = ["Dialect", "dialect_of"]
