"""What a source library does to its input, stated as data."""

import math
from dataclasses import dataclass
from typing import Literal

Category = str | int | float | bool | None


@dataclass(frozen=True, kw_only=True)
class InputRules:
    """How the source turns a user's rows into the numbers that its splits compare."""

    n_features: int
    dtype: Literal["float32", "float64"]
    """Values are rounded to this type before any comparison."""
    integers_as_float32: bool = False
    """Arrays that are neither float32 nor float64 are rounded to float32, whatever `dtype`."""
    objects_as_float64: bool = False
    """Object arrays are exempt from `integers_as_float32`."""
    allow_nan: bool = True
    allow_infinity: bool = True
    """When false, a value that overflows `dtype` is refused too."""
    allow_empty: bool = False
    missing_value: float = math.nan
    """A number that counts as missing, besides NaN."""
    zero_band: float = 0.0
    """Values of at most this magnitude are read as zero."""
    category_rounding: Literal["none", "trunc", "floor"] = "none"
    """Applied to a value before it is looked up in a category set."""
    sparse: Literal["zero", "missing", "refuse"] = "zero"
    """What an absent entry of a sparse matrix stands for."""
    sparse_nan_goes_right: bool = False
    """A NaN that a sparse matrix stores is not missing, but above every threshold."""
    feature_names: tuple[str, ...] | None = None
    underscored_names: bool = False
    """The source stored `feature_names` with each space as an underscore."""
    columns_by_name: bool = False
    """A frame's columns are picked by name: their order is free, and extra ones are ignored."""
    ordered_categories: tuple[tuple[Category, ...], ...] | None = None
    """The k-th category column of a frame is coded by each value's place in the k-th list."""
    feature_categories: tuple[tuple[int, tuple[Category, ...]], ...] = ()
    """Pairs of a feature and its categories. A value is coded by its place among them."""
    lost_categories: tuple[int, ...] = ()
    """Features whose categories the source failed to record. Frames too must hold their codes."""
    arrays_hold_codes: bool = True
    """Only frames are coded by `feature_categories`."""
    unseen_category: Literal["missing", "refuse"] = "missing"
    own_readers: bool = False
    """The source reads frames and sparse matrices itself, not through scikit-learn's checks."""

    @property
    def follows_sklearn(self) -> bool:
        """Whether input is converted as by `check_array`, which two of the other rules rule out."""
        return not (self.own_readers or self.integers_as_float32 or self.sparse == "missing")

    @property
    def codes_arrays(self) -> bool:
        """Whether even an array of floats holds categories that must be coded first."""
        return bool(self.feature_categories) and not self.arrays_hold_codes
