from typing import Any

import numpy as np
from numpy.typing import NDArray

def weigh_splits(
    nodes: NDArray[np.unsignedinteger[Any]],
    node_starts: NDArray[np.int64],
    column_bits: int,
    leaf_weights: NDArray[np.float64],
    leaf_values: NDArray[np.floating[Any]],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
def find_blank_splits(
    nodes: NDArray[np.unsignedinteger[Any]],
    node_starts: NDArray[np.int64],
    column_bits: int,
    leaf_values: NDArray[np.floating[Any]],
) -> NDArray[np.uint8]: ...
def trace_paths(
    nodes: NDArray[Any],
    node_starts: NDArray[np.int64],
    column_bits: int,
    column_players: NDArray[np.int32],
) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
def trace_chains(
    nodes: NDArray[Any],
    node_starts: NDArray[np.int64],
    column_bits: int,
    leaf_values: NDArray[Any],
    column_players: NDArray[np.int32],
    left_shares: NDArray[np.float64],
    blank: NDArray[np.uint8],
    trees: NDArray[np.intp],
    values: NDArray[np.intp],
) -> tuple[NDArray[np.void], NDArray[np.void], NDArray[np.int64]]: ...
