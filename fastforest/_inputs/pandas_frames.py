"""Reads pandas frames. One row must take microseconds, so no Series is made."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._forest import InputRules
from fastforest._inputs.arrays import read_matrix
from fastforest._inputs.categories import Labelled
from fastforest._inputs.frames import Column, Kind, as_labelled, check_category_count, read_columns
from fastforest._inputs.names import match_columns
from fastforest._inputs.rows import READABLE, Rows, Table, check_shape, rows_per_slab, to_floats

# Below this many rows to a slab, copying whole blocks beats handling each column.
_FEW_ROWS = 1024

# Columns that share storage: their positions, and an array with a row for each of them. An
# extension array is one column.
Block = tuple[NDArray[np.intp], Any]


def read_pandas(X: Any, rules: InputRules) -> Rows:
    positions = None if rules.feature_names is None else match_columns(_labels(X), rules)
    n_rows, width = X.shape
    check_shape((n_rows, width if positions is None else len(positions)), rules)
    blocks = _blocks(X)
    if positions is None and not rules.feature_categories and not rules.ordered_categories:
        rows = _read_numeric_blocks(blocks, n_rows, rules)
        if rows is not None:
            return rows

    by_position = {
        position: values[row] if values.ndim == 2 else values
        for places, values in blocks
        for row, position in enumerate(places.tolist())
    }
    labels, positions = _labels(X), positions or list(range(width))
    arrays = [by_position[position] for position in positions]
    dtype = _integer_dtype({array.dtype for array in arrays}, rules)
    columns = [
        _column(labels[position], array, dtype, rules)
        for position, array in zip(positions, arrays, strict=True)
    ]
    check_category_count([column.label for column in columns if column.kind == "category"], rules)
    return read_columns(columns, n_rows, rules, dtype, lambda a, b: X.iloc[a:b, positions])


def _labels(X: Any) -> list[Any]:
    stored = X.columns.values
    # Going through Arrow's own list is several times faster than iterating in pandas.
    is_arrow = getattr(stored.dtype, "storage", None) == "pyarrow"
    labels: list[Any] = stored.__arrow_array__().to_pylist() if is_arrow else stored.tolist()
    return labels


def _blocks(X: Any) -> list[Block]:
    try:
        return [(block.mgr_locs.as_array, block.values) for block in X._mgr.blocks]
    except AttributeError:
        return _public_blocks(X)


def _public_blocks(X: Any) -> list[Block]:
    """The slow way, for a pandas whose internals have changed."""
    return [
        (np.array([position]), c.to_numpy()[None] if isinstance(c.dtype, np.dtype) else c.array)
        for position, (_, c) in enumerate(X.items())
    ]


def _read_numeric_blocks(blocks: list[Block], n_rows: int, rules: InputRules) -> Rows | None:
    """None unless every column has a real NumPy dtype, and whole blocks are the faster way."""
    for _, values in blocks:
        if type(values) is not np.ndarray or values.dtype.kind not in "fiub":
            return None
    if len(blocks) == 1:
        places, values = blocks[0]
        if places.tolist() == list(range(rules.n_features)):
            return read_matrix(values.T, rules.dtype)
    slab_rows, dtypes = rows_per_slab(rules.n_features), {values.dtype for _, values in blocks}
    if min(n_rows, slab_rows) > _FEW_ROWS:
        return None
    dtype = _integer_dtype(dtypes, rules)
    order = np.concatenate([places for places, _ in blocks])

    def table(start: int, stop: int) -> Table:
        parts = [v if stop - start == n_rows else v[:, start:stop] for _, v in blocks]
        # Stacking casts to float64, which must not be a first rounding of two.
        if dtype == "float32" or np.dtype(np.longdouble) in dtypes:
            parts = [part if part.dtype in READABLE else to_floats(part, dtype) for part in parts]
        slab = np.empty((rules.n_features, stop - start))
        slab[order] = np.concatenate(parts, dtype=np.float64)
        return slab.T

    return Rows(n_rows, table, slab_rows)


def _integer_dtype(dtypes: set[Any], rules: InputRules) -> str:
    """What integers are first rounded to, which matters for those beyond 2**53.

    scikit-learn casts column by column if one is boolean or nullable. Otherwise the columns
    first take on a common type.
    """
    if rules.dtype == "float64" or not rules.follows_sklearn:
        return rules.dtype
    pandas, common = sys.modules["pandas"], []
    for dtype in dtypes:
        if isinstance(dtype, pandas.CategoricalDtype):
            dtype = dtype.categories.dtype
        elif isinstance(dtype, pandas.SparseDtype):
            dtype = dtype.subtype
        elif dtype.kind in "fiu" and not isinstance(dtype, np.dtype):
            return rules.dtype
        if dtype.kind == "b":
            return rules.dtype
        common.append(dtype if isinstance(dtype, np.dtype) and dtype.kind in "fiu" else object)
    common_type = np.result_type(*common)
    return "float64" if common_type in (np.float64, object) else rules.dtype


def _column(label: object, array: Any, dtype: str, rules: InputRules) -> Column:
    own = array.dtype
    kind: Kind = "number" if own.kind in "fiub" else "time" if own.kind in "mM" else "other"
    if type(array) is np.ndarray:
        return Column(label, own, kind, lambda start, stop: array[start:stop], own in READABLE)
    if own.name == "category":
        return _category_column(label, array, rules)
    if str(own).startswith("dictionary<"):
        kind = "category"
    target = dtype if kind == "number" and own.kind != "f" else "float64"

    def read(start: int, stop: int) -> NDArray[Any] | Labelled:
        part = array[start:stop]
        if kind == "number":
            return np.asarray(part.to_numpy(target, na_value=np.nan))
        indices, labels = part.factorize()
        return _with_missing(indices, labels)

    return Column(label, own, kind, read)


def _category_column(label: object, array: Any, rules: InputRules) -> Column:
    codes = array.codes
    has_no_categories = rules.ordered_categories is None and not rules.feature_categories
    if has_no_categories and rules.category_rounding != "none":
        # A booster that was trained on codes takes the frame's own.
        return Column(
            label, array.dtype, "number", lambda a, b: np.where(codes[a:b] < 0, np.nan, codes[a:b])
        )
    return Column(
        label, array.dtype, "category", lambda a, b: _with_missing(codes[a:b], array.categories)
    )


def _with_missing(indices: NDArray[Any], labels: Any) -> Labelled:
    """Give the index -1, which marks a missing value, the label NaN."""
    if not len(labels):
        return Labelled(indices, np.array([np.nan]))
    places, values = as_labelled(indices, labels, np.asarray)
    missing = indices < 0
    if not missing.any():
        return Labelled(places, values)
    # As objects, since floats would not keep large integers apart.
    padded = np.append(values.astype(object), np.nan)
    return Labelled(np.where(missing, -1, places), padded)
