"""What a model's outputs mean, stated as data."""

from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    """How scores become labels."""

    kind: Literal["regression", "classification", "outlier"] = "regression"
    classes: tuple[NDArray[Any], ...] = ()
    """The labels of each target. Several targets share the outputs in equal, padded runs."""
    label_rule: Literal["probability", "raw_above_zero", "raw_from_zero"] = "probability"
    """The first highest probability wins, or the first highest raw score.

    A lone raw score gives the second class when it is `> 0`, or when it is `>= 0`.
    """
    both_probabilities: bool = False
    """`Predictor.predict` gives a lone probability p as `[1 - p, p]`."""
    outlier_offset: float = 0.0
    """A row is an outlier when its score is below this."""
