"""`SparseTable`: sparse rows, as the reader hands them to the engine."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class SparseTable(NamedTuple):
    """Rows in CSR form, in contiguous arrays. A row's features may come in any order."""

    bounds: NDArray[np.int64]
    """Row i owns entries `bounds[i]:bounds[i + 1]`."""
    features: NDArray[np.int32]
    values: NDArray[np.floating[Any]]
    adds_duplicates: bool
    """Entries of one cell are added up, in the model's dtype. Otherwise the last one counts."""
