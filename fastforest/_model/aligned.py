"""Memory for tables that are read a vector at a time."""

import numpy as np
from numpy.typing import NDArray


def zeros_on_cache_lines(size: int) -> NDArray[np.uint8]:
    """Return `size` zero bytes that start on a cache line."""
    padded = np.zeros(size + 64, np.uint8)
    skip = -padded.__array_interface__["data"][0] % 64
    return padded[skip : skip + size]
