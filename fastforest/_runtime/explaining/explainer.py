"""`Explainer`: what the explainers of all kinds of model have in common."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._cores import memory_bytes
from fastforest._model import Plan

# Asking for the size of the memory would show in a small call.
_SURELY_FITS = 2**26


class Explainer(ABC):
    """Explains a model's raw score. The abstract methods always give a last axis of outputs."""

    def __init__(self, plan: Plan) -> None:
        self.n_features, self.n_outputs = plan.schema.n_features, math.prod(plan.raw_shape or ())
        self.dtype = np.dtype(plan.dtype_of("raw"))

    @abstractmethod
    def values(self, X: Any, background: Any) -> NDArray[Any]:
        """Return (rows, features, outputs), path-dependent if `background` is None."""

    @abstractmethod
    def pairs(self, X: Any) -> NDArray[Any]:
        """Return interaction values as (rows, features, features, outputs)."""

    @abstractmethod
    def bases(self, background: Any) -> NDArray[np.float64]:
        """Return the mean raw scores of `background` or, if it is None, of the training data."""

    def shap_values(self, X: Any, background: Any = None) -> NDArray[Any]:
        """Return what `Predictor.shap_values` does."""
        values = self.values(X, background)
        return values[..., 0] if self.n_outputs == 1 else values

    def interaction_values(self, X: Any) -> NDArray[Any]:
        """Return what `Predictor.shap_interaction_values` does."""
        values = self.pairs(X)
        return values[..., 0] if self.n_outputs == 1 else values

    def expected_value(self, background: Any = None) -> float | NDArray[Any]:
        """Return `bases` as a float, or as one number per output."""
        bases = self.bases(background).astype(self.dtype)
        return float(bases[0]) if self.n_outputs == 1 else bases

    def new_answer(self, *shape: int) -> NDArray[Any]:
        """Return zeros, or raise a MemoryError with their size if they cannot be held."""
        size = math.prod(shape) * self.dtype.itemsize
        # The system lends more memory than it has, and kills the process that uses it.
        if size > _SURELY_FITS and size > (limit := memory_bytes() or size):
            raise MemoryError(
                f"the answer has shape {shape} and needs {size / 2**30:,.1f} GiB ({size:,} bytes), "
                f"but there are {limit / 2**30:,.1f} GiB of memory; explain fewer rows at a time"
            )
        return np.zeros(shape, self.dtype)
