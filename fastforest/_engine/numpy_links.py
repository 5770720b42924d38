"""Links that run in NumPy, because the source's do: its `exp` differs from libm's in the last bit."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

NumpyLink = Callable[[NDArray[Any], float], NDArray[Any]]
"""Takes raw scores, shaped as they would be returned, and the link's scale. May overwrite them."""

NUMPY_LINKS: dict[str, NumpyLink] = {
    "numpy_exp": lambda scores, _: np.exp(scores, out=scores),
}
