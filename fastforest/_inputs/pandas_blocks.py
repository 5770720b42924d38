"""Gets at the arrays inside a pandas frame. Making a Series of each would cost a millisecond.

The only module that reads pandas' private attributes, each with a public way to fall back on.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Blocks(NamedTuple):
    """A frame's columns, in groups that share storage."""

    arrays: list[Any]
    """Each has a row per column, or is a vector and so one column."""
    numbers: list[int]
    """For each column, the array that holds it."""
    rows: list[int]
    """For each column, its row in that array."""

    def columns(self) -> list[Any]:
        arrays = map(self.arrays.__getitem__, self.numbers)
        return [a[row] if a.ndim == 2 else a for a, row in zip(arrays, self.rows, strict=True)]


def blocks_of(frame: Any) -> Blocks:
    try:
        manager = frame._mgr
        arrays = [block.values for block in manager.blocks]
        return Blocks(arrays, manager.blknos.tolist(), manager.blklocs.tolist())
    except AttributeError:
        arrays = [
            column.to_numpy()[None] if isinstance(column.dtype, np.dtype) else column.array
            for _, column in frame.items()
        ]
        return Blocks(arrays, list(range(len(arrays))), [0] * len(arrays))


def labels_of(frame: Any) -> list[Any]:
    stored = frame.columns.values
    # Arrow makes a list several times faster than pandas does.
    is_arrow = getattr(stored.dtype, "storage", None) == "pyarrow"
    labels: list[Any] = stored.__arrow_array__().to_pylist() if is_arrow else stored.tolist()
    return labels


def stack(blocks: Blocks, dtype: str) -> NDArray[Any]:
    """Round blocks of NumPy arrays to one matrix of `dtype`."""
    arrays, numbers, rows = blocks
    if len(arrays) == len(numbers):
        return _join([arrays[number] for number in numbers], dtype).T
    return _join(arrays, dtype).take(_order(tuple(numbers), tuple(rows)), axis=0).T


@functools.lru_cache(maxsize=16)
def _order(numbers: tuple[int, ...], rows: tuple[int, ...]) -> NDArray[np.intp]:
    """Where each column is once the blocks are joined. A service sees the same few layouts."""
    sizes = np.bincount(numbers)
    order: NDArray[np.intp] = (sizes.cumsum() - sizes).take(numbers) + rows
    return order


def stack_nullable(blocks: Blocks, dtype: str) -> NDArray[Any] | None:
    """Like `stack`, for any blocks, with NaN for a null. None unless all hold real numbers."""
    arrays = blocks.arrays
    unwrapped = [array if type(array) is np.ndarray else _numbers(array, dtype) for array in arrays]
    if any(own.kind not in "fiub" for own in {array.dtype for array in unwrapped}):
        return None
    matrix = stack(Blocks(unwrapped, blocks.numbers, blocks.rows), dtype)
    for position, number in enumerate(blocks.numbers):
        mask = getattr(arrays[number], "_mask", None)
        # Several times faster than `any` on so few bytes.
        if mask is not None and 1 in mask.tobytes():
            matrix[mask, position] = np.nan
    return matrix


def _numbers(array: Any, dtype: str) -> Any:
    """An extension array of numbers as a NumPy block, or else an empty block of objects."""
    if hasattr(array, "_mask") and hasattr(array, "_data"):
        return array._data[None]
    if hasattr(array.dtype, "pyarrow_dtype") and array.dtype.kind in "fiub":
        arrow = array.__arrow_array__()
        values = array.to_numpy(dtype, na_value=np.nan) if arrow.null_count else arrow.to_numpy()
        return values[None]
    return np.empty(0, object)


@np.errstate(over="ignore")
def _join(arrays: list[Any], dtype: str) -> NDArray[Any]:
    return np.concatenate(arrays, dtype=dtype)
