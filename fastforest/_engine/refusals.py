"""Words for a value that the kernels found and the source would refuse."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model import ValueRules


def describe_refused_value(
    table: NDArray[Any] | tuple[NDArray[Any], ...], rules: ValueRules
) -> str:
    """Return a message that begins with scikit-learn's words, which its checks look for."""
    parts = table if isinstance(table, tuple) else (table,)
    if not rules.allow_nan and any(np.isnan(np.min(part)) for part in parts):
        return "Input X contains NaN. This model does not accept missing values."
    return (
        f"Input X contains infinity or a value too large for dtype('{rules.dtype}'). "
        "This model accepts neither."
    )
