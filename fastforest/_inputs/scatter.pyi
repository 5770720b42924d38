from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model import SparseTable

def is_plain_csr(X: Any) -> bool: ...
def try_table(width: int, added_itemsize: int, X: Any, most_rows: int) -> SparseTable | None: ...
def scatter(
    table: SparseTable,
    used: NDArray[np.int32],
    places: tuple[NDArray[np.int32], NDArray[np.bool_]] | None,
    absent: float,
    dtype: str,
) -> NDArray[Any]: ...
def columns_to_rows(
    X: Any, used_features: NDArray[np.int32], start: int, stop: int
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.int64]]: ...
