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
    roots: NDArray[np.int64],
    n_splits: int,
    column_bits: int,
) -> NDArray[np.int32]: ...
def describe_tops(
    nodes: NDArray[np.unsignedinteger[Any]],
    roots: NDArray[np.int64],
    n_leaves: NDArray[np.int64],
    n_splits: NDArray[np.int64],
    column_bits: int,
) -> tuple[NDArray[np.int64], NDArray[np.uint32]]: ...
def fill_heap(
    nodes: NDArray[np.unsignedinteger[Any]], roots: NDArray[np.int64], depth: int, column_bits: int
) -> NDArray[np.uint32]: ...
