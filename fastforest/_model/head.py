"""The head of a composite plan: how its members' answers become its own, stated as data."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastforest._model.checks import check_choices, require
from fastforest._model.immutable import Immutable

Output = Literal["prediction", "raw", "probabilities", "labels"]
"""What a scorer returns. "probabilities" has a column per class, where "prediction" may not."""
Precision = Literal["float32", "float64"]


class _Kind(NamedTuple):
    n_constants: int
    """How many arrays of constants it takes."""
    is_linear: bool = False


# docs/file-format.md gives the meaning of each.
OPERATIONS = {
    "select": _Kind(1, is_linear=True),
    "add": _Kind(1, is_linear=True),
    "multiply": _Kind(1, is_linear=True),
    "divide": _Kind(1, is_linear=True),
    "row_sum": _Kind(0, is_linear=True),
    **dict.fromkeys(("exp", "expm1", "log", "square", "sigmoid", "pair", "log_ratios"), _Kind(0)),
    **dict.fromkeys(("softmax", "softmax_by_column", "cap_at_one", "argmax"), _Kind(0)),
    **dict.fromkeys(("normalize", "normalize_by_column", "above", "at_least"), _Kind(1)),
    **dict.fromkeys(("weighted_median", "quantiles"), _Kind(1)),
    **dict.fromkeys(("look_up", "clip", "logit"), _Kind(2)),
    **dict.fromkeys(("interpolate", "interpolate_by_weights"), _Kind(3)),
    **dict.fromkeys(("pooled_quantiles", "counted_quantiles"), _Kind(4)),
}


class Operation(Immutable, repr=False):
    """Turns a matrix with a row per input row into another, rounding to `dtype`."""

    name: str
    dtype: Precision
    constants: tuple[NDArray[np.float64], ...]

    def __post_init__(self) -> None:
        check_choices(self)
        require(self.name in OPERATIONS, f"there is no operation named {self.name[:80]!r}")
        require(
            len(self.constants) == OPERATIONS[self.name].n_constants,
            f"the operation {self.name} has the wrong number of constants",
        )
        for array in self.constants:
            array.flags.writeable = False


def operation(name: str, *constants: ArrayLike, dtype: Precision = "float64") -> Operation:
    """Return an operation, with a copy of each of `constants` as a vector."""
    return Operation(name, dtype, tuple(np.array(c, np.float64).ravel() for c in constants))


def quantile_levels(quantiles: Any) -> tuple[float, ...]:
    """Return the levels for a number or a list of numbers, and none for "mean"."""
    listed = list(quantiles) if isinstance(quantiles, list | tuple | np.ndarray) else [quantiles]
    if len(listed) == 1 and isinstance(listed[0], str) and listed[0] == "mean":
        return ()
    if not listed or not all(isinstance(q, Real) and 0 <= float(q) <= 1 for q in listed):
        raise ValueError(f'Quantiles must be in the range [0, 1], or "mean", got {quantiles!r}.')
    return tuple(map(float, listed))


class Term(Immutable):
    """One output of one member, after some operations. Labels arrive as numbers of classes."""

    member: int
    output: Output
    operations: tuple[Operation, ...] = ()

    def __post_init__(self) -> None:
        check_choices(self)


class Formula(Immutable, kw_only=True):
    """Terms, added in order or set side by side, and then some operations."""

    terms: tuple[Term, ...]
    combine: Literal["sum", "stack"] = "stack"
    sum_dtype: Precision = "float64"
    operations: tuple[Operation, ...] = ()
    dtype: Precision = "float64"
    """The type of the answer."""
    row_shape: tuple[int, ...] = ()
    """The shape of one row of the answer."""

    def __post_init__(self) -> None:
        check_choices(self)
        require(self.terms, "a formula of its head has no terms")
        require(len(self.row_shape) <= 2, "a formula of its head gives rows of many dimensions")

    @property
    def is_linear(self) -> bool:
        """Whether the answer is a constant plus a weighted sum of the members' raw scores."""
        operations = [*self.operations, *(each for t in self.terms for each in t.operations)]
        return all(term.output == "raw" for term in self.terms) and all(
            OPERATIONS[each.name].is_linear for each in operations
        )


Head = Mapping[Output, Formula]
"""The formula of each output that a model has. That of "labels" gives numbers of classes."""
