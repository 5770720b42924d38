"""Predict with trained tree ensembles: the source library's answers, far faster."""

from typing import TYPE_CHECKING, Any

try:
    from fastforest._version import __version__
except ModuleNotFoundError:
    raise ImportError(
        f"fastforest was imported from its source folder, {__path__[0]}, which holds no compiled "
        "kernels. Install it with `pip install .` and start Python in another folder (or with "
        "`python -P`), or work in place after `make develop`."
    ) from None

from fastforest._config import show_config
from fastforest._predictor import Predictor, load

if TYPE_CHECKING:
    from fastforest._estimators import (
        FastForestClassifier,
        FastForestOutlierDetector,
        FastForestRegressor,
        accelerate,
    )
    from fastforest._tuning import TuningResult, tune

__all__ = [
    "FastForestClassifier",
    "FastForestOutlierDetector",
    "FastForestRegressor",
    "Predictor",
    "TuningResult",
    "__version__",
    "accelerate",
    "load",
    "show_config",
    "tune",
]

_NEED_SCIKIT_LEARN = (
    "FastForestClassifier",
    "FastForestOutlierDetector",
    "FastForestRegressor",
    "accelerate",
)


def __getattr__(name: str) -> Any:
    # Importing scikit-learn takes a second, which a process that only loads a file need not pay.
    if name in _NEED_SCIKIT_LEARN:
        from fastforest import _estimators

        return getattr(_estimators, name)
    if name in ("TuningResult", "tune"):
        from fastforest import _tuning

        return getattr(_tuning, name)
    raise AttributeError(f"module 'fastforest' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
