"""LightGBM's boosters, scikit-learn wrappers and text files. Files need no LightGBM installed."""

from fastforest._sources.lightgbm.convert import from_bytes
from fastforest._sources.lightgbm.models import from_model

__all__ = ["from_bytes", "from_model"]
