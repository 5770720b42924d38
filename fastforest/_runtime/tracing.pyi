from typing import Any

import numpy as np
from numpy.typing import NDArray

def add_leaves(leaves: NDArray[Any], values: NDArray[Any], sums: NDArray[Any]) -> None: ...
def link_parents(left: NDArray[Any], right: NDArray[Any], ancestry: NDArray[np.int32]) -> None: ...
def count_paths(
    leaves: NDArray[np.int32],
    roots: NDArray[np.int64],
    ancestry: NDArray[np.int32],
    ends: NDArray[np.int64],
) -> None: ...
def write_paths(
    leaves: NDArray[np.int32],
    roots: NDArray[np.int64],
    ancestry: NDArray[np.int32],
    row_starts: NDArray[np.int64],
    nodes: NDArray[Any],
) -> None: ...
