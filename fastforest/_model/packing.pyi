from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model.build import SourceTrees

class Packer:
    def __init__(self, trees: SourceTrees, first_tree: int) -> None: ...
    def survey(self, used: NDArray[np.uint8], sizes: NDArray[np.int64]) -> None: ...
    def pack(
        self,
        nodes: NDArray[np.unsignedinteger[Any]],
        node_starts: NDArray[np.int64],
        leaf_values: NDArray[np.floating[Any]],
        leaf_weights: NDArray[np.float64] | None,
        leaf_sources: NDArray[np.int32],
        column_of: NDArray[np.int32],
        n_columns: int,
    ) -> None: ...

def swap_children(
    nodes: NDArray[Any],
    node_starts: NDArray[np.int64],
    column_bits: int,
    is_swapped: NDArray[np.uint8],
) -> tuple[NDArray[Any], NDArray[np.int64]]: ...
