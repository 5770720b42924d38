"""The tables of the SHAP kernels, and the cutting of their work into short calls of the driver."""

from fastforest._engine.shap.background import Background, read_keys
from fastforest._engine.shap.path_dependent import MOST_SINGLE_ROWS, PathDependent
from fastforest._engine.shap.paths import Paths
from fastforest._engine.shap.work import Work

__all__ = ["MOST_SINGLE_ROWS", "Background", "PathDependent", "Paths", "Work", "read_keys"]
