"""XGBoost's boosters, scikit-learn wrappers and model files. Files need no XGBoost installed."""

from fastforest._sources.xgboost.convert import from_bytes
from fastforest._sources.xgboost.models import check_supported, from_model

__all__ = ["check_supported", "from_bytes", "from_model"]
