"""What the two kernels for sparse rows share: the columns of entries, and the keys of the rest."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model import Forest, Reading

_MOST_FEATURES = 2**26


class EntryTables(NamedTuple):
    """See cpp/kernels/sparse_entries.hpp."""

    columns: NDArray[np.uint32]
    last_feature: int


def takes(forest: Forest) -> bool:
    """Return whether each feature has at most one column, and only splits read the columns."""
    used = forest.used_features
    is_bare = forest.linear is None and forest.lookups is None
    return is_bare and 0 < len(used) == forest.n_columns and used[-1] < _MOST_FEATURES


def build(forest: Forest) -> EntryTables:
    """Return the column of each feature."""
    last_feature = int(forest.column_features.max()) + 1
    columns = np.full(last_feature + 1, forest.n_columns, np.uint32)
    columns[forest.column_features] = np.arange(forest.n_columns)
    return EntryTables(columns, last_feature)


def blank_keys(forest: Forest, absent_is_missing: bool) -> NDArray[np.integer[Any]]:
    """Return the keys of a row that stores nothing, and again with missing as the highest."""
    rules, n_columns, second_run = forest.inputs, forest.n_columns, 1 << forest.column_bits
    keys = np.zeros(second_run + n_columns, forest.nodes.dtype)
    highest = np.iinfo(keys.dtype).max
    with np.errstate(over="ignore"):
        zero_is_missing = abs(np.dtype(rules.dtype).type(rules.missing_value)) <= rules.zero_band
    if not (absent_is_missing or zero_is_missing):
        keys[:n_columns][forest.column_readings == Reading.NUMBER] = highest // 2 + 1
        codes = keys[forest.first_categorical : n_columns]
        zeros = np.flatnonzero(forest.category_values == 0)
        owners = forest.category_starts.searchsorted(zeros, "right") - 1
        codes[:] = 1
        codes[owners] = 2 + zeros - forest.category_starts[owners]
    keys[second_run:] = keys[:n_columns]
    keys[second_run:][keys[:n_columns] == 0] = highest
    return keys
