from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

def prepare(
    name: str, *constants: NDArray[np.float64]
) -> Callable[[NDArray[np.float64]], NDArray[np.float64]]: ...
