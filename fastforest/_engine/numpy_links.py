"""Links that run in NumPy as the source's do: its `exp` differs from libm's in the last bit."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

NumpyLink = Callable[[NDArray[Any], float], NDArray[Any]]
"""Takes raw scores, shaped as they would be returned, and the link's scale. May overwrite them."""


def _softmax(scores: NDArray[Any]) -> NDArray[Any]:
    scores -= scores.max(axis=1, keepdims=True)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


def _isolation_score(depths: NDArray[Any], expected_depth: float) -> NDArray[Any]:
    relative_depths = depths / expected_depth if expected_depth else np.ones_like(depths)
    scores: NDArray[Any] = -(2**-relative_depths)
    return scores


NUMPY_LINKS: dict[str, NumpyLink] = {
    "numpy_exp": lambda scores, _: np.exp(scores, out=scores),
    # NumPy adds up a contiguous row in another order than a strided one.
    "numpy_softmax": lambda scores, _: _softmax(np.ascontiguousarray(scores)),
    "numpy_softmax_by_column": lambda scores, _: _softmax(np.asfortranarray(scores)),
    "isolation_score": _isolation_score,
}
