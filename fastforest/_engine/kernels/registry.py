"""The kernels that find leaves in dense rows."""

from collections.abc import Callable
from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.kernels.kernel import Kernel

NAMES = (
    "symmetric",
    "across",
    "treelets",
    "complete",
    "fixed",
    "sweep",
    "deep",
    "short_deep",
    "direct",
    "indicators",
    "walk",
)
"""On each route, a tree goes to the first of these that takes it."""

# Most forests can rule these out by their trees' numbers of leaves, and so start sooner.
_NEEDS: dict[str, Callable[[NDArray[np.int64]], np.bool_]] = {
    "symmetric": lambda n_leaves: np.all(n_leaves & (n_leaves - 1) == 0),
    "across": lambda n_leaves: np.any(n_leaves <= 256),
    "treelets": lambda n_leaves: np.any(n_leaves <= 256),
    "complete": lambda n_leaves: np.all(n_leaves <= 256),
    "fixed": lambda n_leaves: np.any(n_leaves > 256),
    "indicators": lambda n_leaves: np.any(n_leaves > 64),
}


def import_kernels(n_leaves: NDArray[np.int64] | None = None) -> list[Kernel]:
    """Return all the kernels, or those that might take trees of the given sizes."""
    return [
        import_module(f"{__package__}.{name}").KERNEL
        for name in NAMES
        if n_leaves is None or name not in _NEEDS or _NEEDS[name](n_leaves)
    ]
