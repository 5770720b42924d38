"""SHAP values of a `Model`, in the shapes that users get. `_engine/shap/` computes them."""

from fastforest._runtime.explaining.explainer import Explainer
from fastforest._runtime.explaining.forests import ForestExplainer

__all__ = ["Explainer", "ForestExplainer"]
