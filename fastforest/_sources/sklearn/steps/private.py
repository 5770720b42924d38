"""Everything that is read from the private attributes of scikit-learn's transformers."""

import copy
from typing import Any

import numpy as np
from sklearn.feature_selection import _base
from sklearn.preprocessing import _data
from sklearn.utils._set_output import _auto_wrap_is_configured, _get_output_config

BOUNDS_THRESHOLD: float = _data.BOUNDS_THRESHOLD
"""How near to its ends a QuantileTransformer with normal output clips."""
SELECTORS_CHECK_FRAMES = hasattr(_base, "assert_all_finite")
"""From 1.10 on, a selector refuses NaN even in a frame that it hands on as it is."""
TRANSFORMING = (
    "_check_X",
    "_check_input",
    "_check_inputs",
    "_hstack",
    "_iter",
    "_transform",
    "_transform_col",
    "_validate_input",
    "transform",
)
"""The methods that a transformer's output goes through."""


def configured_output(step: Any) -> str:
    """Return "default", "pandas" or "polars", as `set_output` or the global setting has it."""
    return str(_get_output_config("transform", step)["dense"])


def wraps_output(step: Any) -> bool:
    """Say whether the step's output is put in the configured kind of frame."""
    return bool(_auto_wrap_is_configured(step))


def for_arrays(step: Any) -> Any:
    """Return a shallow copy of a step that takes and gives arrays, and changes none in place."""
    twin = copy.copy(step)
    vars(twin).pop("feature_names_in_", None)
    twin._sklearn_output_config = {"transform": "default"}
    if hasattr(twin, "copy"):
        twin.copy = True
    return twin


def input_positions(transformer: Any, name: str) -> list[int]:
    """Return the columns that a ColumnTransformer gives to its part `name`."""
    return [int(position) for position in transformer._transformer_to_input_indices[name]]


def imputer_dtypes(imputer: Any) -> tuple[np.dtype[Any], np.dtype[Any] | None]:
    """Return the dtype that an imputer was fitted on, and the one that it casts its fills to."""
    return imputer._fit_dtype, getattr(imputer, "_fill_dtype", None)


def one_hot_widths(encoder: Any) -> list[int]:
    """Return how many columns a OneHotEncoder makes of each feature."""
    return [int(width) for width in encoder._n_features_outs]


def scaler_of(power_transformer: Any) -> Any:
    """Return the StandardScaler that ends a PowerTransformer."""
    return power_transformer._scaler


def keeps_frames(eliminator: Any) -> bool:
    """Say whether an `RFE` gives its own model a frame as it is, which it does from 1.10 on."""
    return hasattr(eliminator, "_transform_for_estimator")


def model_input(eliminator: Any, X: Any) -> Any:
    """Return what such an `RFE` gives its own model."""
    return eliminator._transform_for_estimator(X)
