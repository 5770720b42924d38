"""Times the engine's settings on a user's rows, and applies the fastest."""

from fastforest._tuning.result import TuningResult
from fastforest._tuning.tuner import tune

__all__ = ["TuningResult", "tune"]
