from typing import Any

import numpy as np
from numpy.typing import NDArray

def check_trees(
    nodes: NDArray[np.unsignedinteger[Any]],
    node_starts: NDArray[np.int64],
    n_columns: int,
    n_codes: NDArray[np.int64],
    n_set_bits: int,
) -> None: ...
def describe_splits(
    nodes: NDArray[np.unsignedinteger[Any]],
    node_starts: NDArray[np.int64],
    column_bits: int,
    depths: NDArray[np.int64] | None = None,
) -> tuple[NDArray[np.int32], NDArray[np.int64], NDArray[np.uint32]]: ...
