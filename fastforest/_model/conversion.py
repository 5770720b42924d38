"""How a source library turns containers into numbers, stated as data."""

from typing import Literal

from fastforest._model.immutable import Value


class Conversion(Value, kw_only=True):
    """A library's policy for arrays, frames and sparse matrices. Each source names its own."""

    check_array: bool = False
    """Input is converted and refused as by scikit-learn's `check_array`."""
    integers_as_float32: bool = False
    """Arrays that are neither float32 nor float64 are rounded to float32."""
    objects_as_float64: bool = False
    """Object arrays are exempt from `integers_as_float32`."""
    allow_empty: bool = False
    sparse: Literal["zero", "missing", "refuse"] = "zero"
    """What an absent entry of a sparse matrix stands for."""
    sparse_nan_goes_right: bool = False
    """A NaN that a sparse matrix stores is not missing, but above every threshold."""
    unchecked_nan_is_missing: bool = False
    """Under `assume_finite`, a sum of trees treats NaN as each tree does, unlike boosting's."""
    underscored_names: bool = False
    """The source stored the features' names with each space as an underscore."""
    columns_by_name: bool = False
    """A frame's columns are picked by name: their order is free, and extra ones are ignored."""
    open_width: bool = False
    """The model does not say how wide a row is, so columns past its features are ignored."""
    arrays_hold_codes: bool = True
    """Only frames hold categories by value."""
    takes_frame_codes: bool = False
    """A model that keeps no categories reads the codes of a pandas category column."""
