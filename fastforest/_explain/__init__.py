"""Exact path-dependent TreeSHAP for a `Forest`."""

from fastforest._explain.explainer import Explainer

__all__ = ["Explainer"]
