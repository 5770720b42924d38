"""Cuts the user's rows into batches, in the container that they came in."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

# More different calls than a branch predictor remembers, yet quick to cut from a data frame.
_MOST_BATCHES = 256


class Batches:
    """Runs of consecutive rows of `X`, which `Predictor` has already checked."""

    def __init__(self, X: Any, n_rows: int) -> None:
        self.n_rows, self._whole, self._cut = n_rows, X, _cutter(X)

    def first(self, size: int) -> Any:
        return self._whole if size == self.n_rows else self._cut(slice(size))

    def of_size(self, size: int, most: int = _MOST_BATCHES) -> list[Any]:
        """Return batches that share no row, spread over all of `X` in case it is sorted."""
        count = min(self.n_rows // size, most, _MOST_BATCHES)
        starts = (index * (self.n_rows // count) for index in range(1, count))
        return [self.first(size), *(self._cut(slice(start, start + size)) for start in starts)]


def _cutter(X: Any) -> Callable[[slice], Any]:
    if isinstance(X, Mapping):
        # One record is never cut, so these are columns, or values that the model ignores.
        columns: Any = {
            key: getattr(own, "iloc", own) for key, own in X.items() if np.iterable(own)
        }
        return lambda rows: {key: column[rows] for key, column in columns.items()}
    if type(X).__module__.startswith("narwhals"):
        return _cutter(X.to_native())
    if hasattr(X, "iloc"):
        return lambda rows: X.iloc[rows]
    if hasattr(X, "tocsr"):
        by_rows = X.tocsr()
        return lambda rows: by_rows[rows].asformat(X.format)
    is_arrow = type(X).__module__.partition(".")[0] in ("polars", "pyarrow")
    if not is_arrow and hasattr(X, "__arrow_c_stream__"):
        raise TypeError("tuning needs rows that it can cut; collect the stream into a table first")
    sliceable: Any = X if is_arrow or isinstance(X, np.ndarray | list | tuple) else np.asarray(X)
    return lambda rows: sliceable[rows]
