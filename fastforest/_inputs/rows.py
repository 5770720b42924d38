"""What every reader returns, and the checks and conversions that they share."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.column_types import ColumnType, Container
from fastforest._model import Schema

Table = NDArray[Any] | tuple[NDArray[Any], ...]

# Only in native byte order, which is all that the engine reads.
READABLE = (np.dtype(np.float64), np.dtype(np.float32))


class Rows(NamedTuple):
    """Checked input, converted a chunk at a time so that memory stays bounded."""

    n_rows: int
    table: Callable[[int, int], Table]
    """Gives rows `start:stop`, in a form that `Engine` describes."""
    chunk_rows: int
    """The most rows to ask `table` for at once."""
    picked: bool = False
    """Tables hold only the used features."""
    matrix: NDArray[Any] | None = None
    """All the rows, where the engine can read them in place."""
    container: Container = "array"
    types: tuple[ColumnType, ...] | None = None
    """What each feature arrived as, where the columns went through `Reader.choose`."""
    cells: Callable[[], NDArray[Any]] | None = None
    """Gives the user's own values as objects, with a column per feature, in the same cases."""
    transformed: Any = None
    """What the steps that were left to their own library made of the user's data."""

    def for_source(self, X: Any) -> Any:
        """Return `X`, which these were read from, in a form that scikit-learn takes as numbers."""
        if self.transformed is not None:
            return self.transformed
        if self.container == "array" and X is not self:
            return X
        table = self.table(0, self.n_rows)
        return np.column_stack(table) if isinstance(table, tuple) else table

    def chunks(self, most_rows: int | None = None) -> Iterator[tuple[int, int, Table]]:
        """Yield `(start, stop, table)` over all the rows."""
        step = max(1, min(self.chunk_rows, most_rows or self.chunk_rows))
        for start in range(0, self.n_rows, step):
            stop = min(start + step, self.n_rows)
            yield start, stop, self.table(start, stop)


def rows_per_chunk(n_converted: int) -> int:
    """Return how many rows to take at once when that many columns are copied."""
    if n_converted <= 2**10:
        return 2**19 // max(n_converted, 8)
    # The kernels want blocks of 512 rows, which is worth a larger chunk, up to a point.
    return max(1, min(512, 2**21 // n_converted))


def check_shape(shape: tuple[int, ...], schema: Schema) -> None:
    """Refuse a wrong shape in scikit-learn's words, which callers and its own checks look for."""
    if len(shape) < 2:
        raise ValueError(
            f"Expected 2D array, got {'1D' if shape else 'scalar'} array instead, of shape "
            f"{shape}. Reshape your data either using array.reshape(-1, 1) if your data has a "
            "single feature or array.reshape(1, -1) if it contains a single sample."
        )
    if len(shape) > 2:
        raise ValueError(f"Found array with dim {len(shape)}, while dim <= 2 is required.")
    if shape[0] == 0 and not schema.conversion.allow_empty:
        raise ValueError(
            f"Found array with 0 sample(s) (shape={shape}) while a minimum of 1 is required."
        )
    if shape[1] != schema.n_features:
        raise ValueError(
            f"X has {shape[1]} features, but fastforest is expecting {schema.n_features} features "
            "as input."
        )


def refuse_complex(values: NDArray[Any]) -> None:
    """Refuse complex numbers, whose imaginary parts NumPy would drop with only a warning."""
    kind = values.dtype.kind
    if kind == "c" or (
        kind == "O" and any(issubclass(t, np.complexfloating) for t in set(map(type, values.flat)))
    ):
        raise ValueError("Complex data not supported: X must hold real numbers.")


def to_floats(values: NDArray[Any], dtype: str) -> NDArray[Any]:
    """Round to `dtype` in one step. A value that overflows becomes infinite."""
    if values.dtype.kind in "biu" or values.dtype == dtype:
        return values.astype(dtype, copy=False)
    refuse_complex(values)
    with np.errstate(over="ignore"):
        return values.astype(dtype)
