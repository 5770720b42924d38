"""Turns whatever holds a user's rows into tables that the engine can read."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._forest import InputRules

Table = NDArray[Any] | tuple[NDArray[Any], ...]


class Rows(NamedTuple):
    """Checked input, converted a slab at a time so that memory stays bounded."""

    n_rows: int
    table: Callable[[int, int], Table]
    """Gives rows `start:stop`, in a form that `Engine` describes."""
    slab_rows: int
    """The most rows to ask `table` for at once."""
    picked: bool = False
    """Tables hold only the used features."""

    def slabs(self, most_rows: int | None = None) -> Iterator[tuple[int, int, Table]]:
        """Yield `(start, stop, table)` over all the rows."""
        step = max(1, min(self.slab_rows, most_rows or self.slab_rows))
        for start in range(0, self.n_rows, step):
            stop = min(start + step, self.n_rows)
            yield start, stop, self.table(start, stop)


def read_rows(X: Any, rules: InputRules, used_features: NDArray[np.int32]) -> Rows:
    """Check `X` as the source would. The engine itself looks for refused NaN and infinity."""
    array = np.asarray(X)
    if array.ndim != 2 or array.shape[1] != rules.n_features:
        raise ValueError(
            f"X has shape {array.shape}, but the model has {rules.n_features} features"
        )
    dtype = "float32" if rules.integers_as_float32 else rules.dtype
    return Rows(len(array), lambda start, stop: array[start:stop].astype(dtype), 2**16)
