"""Exact path-dependent TreeSHAP for a `Forest`."""

from fastforest._explain.explainer import Explainer
from fastforest._explain.explanation import make_explanation

__all__ = ["Explainer", "make_explanation"]
