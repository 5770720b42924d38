"""What a source library does with its leaves, stated as data."""

from collections.abc import Callable
from typing import Any, Literal

from numpy.typing import NDArray

from fastforest._model.immutable import Value
from fastforest._model.links import LINKS


class Scoring(Value, kw_only=True):
    """How leaf values become an answer: `link(aggregate(leaves) * scale + base)`."""

    n_outputs: int
    dtype: Literal["float32", "float64"] = "float64"
    """The precision of leaf values, of their sum and of the link."""
    aggregate: Literal["sum", "mean", "min", "max"] = "sum"
    """`mean` divides the sum by the number of iterations used."""
    raw_is_undivided: bool = False
    """The raw score of a `mean` is the sum."""
    scale: float = 1.0
    base: tuple[float, ...] | None = None
    later_base: tuple[float, ...] | None = None
    """Stands in for `base` in a range of iterations that leaves out the first."""
    base_last: bool = False
    """The base is added to the aggregate, instead of being the first term of the sum."""
    base_of_rows: Callable[[Any], NDArray[Any]] | None = None
    """Gives each row of the user's input its own base. The one part of a model that is code."""
    link: str = "identity"
    link_scale: float = 1.0
    best_iteration: int | None = None
    """How many iterations are used unless the caller gives a range."""
    keep_output_axis: bool = False
    """A single output has shape (n, 1), not (n,)."""

    def base_from(self, first_iteration: int) -> tuple[float, ...] | None:
        """Return the base of a range of iterations."""
        return self.later_base if first_iteration and self.later_base else self.base

    @property
    def linked_dtype(self) -> Literal["float32", "float64"]:
        """The dtype of the answer."""
        return "float32" if LINKS[self.link].narrows else self.dtype
