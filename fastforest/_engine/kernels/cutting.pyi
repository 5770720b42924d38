import numpy as np
from numpy.typing import NDArray

from fastforest._engine.kernels.splits import Splits

def cut_trees(
    splits: Splits,
    planes: NDArray[np.uint16],
    thresholds: NDArray[np.uint8],
    never: int,
    size: int,
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]: ...
