"""scikit-learn estimators that predict through a `Predictor`."""

from fastforest._estimators.composite import accelerate
from fastforest._estimators.wrappers import (
    FastForestClassifier,
    FastForestOutlierDetector,
    FastForestRegressor,
)

__all__ = ["FastForestClassifier", "FastForestOutlierDetector", "FastForestRegressor", "accelerate"]
