from typing import Any

import numpy as np
from numpy.typing import NDArray

def scatter_if_plain(X: Any, used_features: NDArray[np.int32], chunk: NDArray[Any]) -> bool: ...
