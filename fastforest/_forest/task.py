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
