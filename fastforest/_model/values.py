"""How splits read the numbers of a row, stated as data."""

import math
from typing import Literal

from fastforest._model.immutable import Immutable


class ValueRules(Immutable, kw_only=True):
    """What the source does to a row of numbers before its splits compare them."""

    n_features: int
    dtype: Literal["float32", "float64"]
    """Values are rounded to this type before any comparison."""
    allow_nan: bool = True
    allow_infinity: bool = True
    """When false, a value that overflows `dtype` is refused too."""
    missing_value: float = math.nan
    """A number that counts as missing, besides NaN."""
    zero_band: float = 0.0
    """Values of at most this magnitude are read as zero."""
    category_rounding: Literal["none", "trunc", "floor"] = "none"
    """Applied to a value before it is looked up in a category set."""

    def __eq__(self, other: object) -> bool:
        # From Python 3.13 on, a dataclass that holds NaN would not equal its own copy.
        return isinstance(other, ValueRules) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))
