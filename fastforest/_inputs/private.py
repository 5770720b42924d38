"""Gets at the arrays inside a pandas frame. Making a Series of each would cost a millisecond.

The only module that reads pandas' private attributes, each with a public way to fall back on.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def blocks_of(frame: Any) -> tuple[list[Any], list[NDArray[Any]]]:
    """Return arrays that are a column or have a row per column, and the positions of those."""
    try:
        blocks = frame._mgr.blocks
        return [block.values for block in blocks], [block.mgr_locs.as_array for block in blocks]
    except AttributeError:
        arrays = [
            column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
            for _, column in frame.items()
        ]
        return arrays, [np.arange(len(arrays))]


def labels_of(frame: Any) -> list[Any]:
    """Return the labels of the columns."""
    index = frame.columns
    # Arrow makes a list several times faster than pandas does.
    chunked = arrow_of(getattr(index, "_data", None))
    labels: list[Any] = index.tolist() if chunked is None else chunked.to_pylist()
    return labels


def codes_and_labels(array: Any) -> tuple[NDArray[Any], Any] | None:
    """Return the codes of a `Categorical`, and its categories as one array. Else None."""
    index = getattr(array.dtype, "categories", None)
    if index is None:
        return None
    labels = getattr(index, "_data", None)
    chunked = arrow_of(labels)
    if not hasattr(labels, "dtype") or (chunked is not None and chunked.num_chunks > 1):
        labels = index.to_numpy()
    codes = getattr(array, "_ndarray", None)
    return array.codes if codes is None else codes, labels


def arrow_of(array: Any) -> Any:
    """Return the `ChunkedArray` behind an Arrow-backed array, or None for any other."""
    return getattr(array, "_pa_array", None)


def values_and_mask(array: Any) -> tuple[NDArray[Any], Any] | None:
    """Return a masked array's values and what marks its nulls, or a string array's objects."""
    if hasattr(array, "_mask") and hasattr(array, "_data"):
        return array._data, array._mask
    if array.dtype.type is str and hasattr(array, "_ndarray"):
        return array._ndarray, None
    return None
