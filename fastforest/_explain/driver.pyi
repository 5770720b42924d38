import numpy as np
from numpy.typing import NDArray

from fastforest._explain.tables import Tables
from fastforest._inputs import Table
from fastforest._model import Forest

MOST_ROWS: int
POINT_PADDING: int

class ShapEngine:
    def __init__(self, forest: Forest, tables: Tables, isa: str) -> None: ...
    def add_values(
        self,
        table: Table,
        picked: bool,
        values: NDArray[np.float64],
        first_tree: int,
        stop_tree: int,
        n_threads: int,
    ) -> None: ...
