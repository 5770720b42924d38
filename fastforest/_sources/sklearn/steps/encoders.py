"""The one-hot, ordinal and target encoders, each of which is run once on all that it can meet."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model.ragged import starts_of
from fastforest._sources.sklearn.steps import private
from fastforest._sources.sklearn.steps.categories import is_nan, places_among, refuse_unseen
from fastforest._sources.sklearn.steps.tables import Column, Table, Trace
from fastforest._steps.builder import Node

_UNSEEN_VALUE = "\0 a value that no encoder knows"


def one_hot(trace: Trace, step: Any, table: Table) -> Table:
    """Trace a OneHotEncoder."""
    widths = private.one_hot_widths(step)
    entries, starts = trace.findings.once(step, _encode_all).tocoo(), starts_of(widths)
    owners = np.searchsorted(starts, entries.col, side="right") - 1
    hot = np.full((entries.shape[0], len(widths)), -1)
    hot[entries.row, owners] = entries.col - starts[owners]
    warns = step.handle_unknown == "warn" or (step.drop is not None and not _is_strict(step))
    columns = []
    for feature, (column, places, rows) in enumerate(_look_up(trace, step, table)):
        if warns:
            is_unseen = trace.builder.look_up(places, rows == 0)
            trace.builder.warn_if(is_unseen, "Found unknown categories during transform.")
        code = trace.builder.look_up(places, hot[rows, feature])
        columns += indicators(trace, column, code, widths[feature], trace.types.fixed(step.dtype))
    return Table(columns, "sparse" if step.sparse_output else "array")


def indicators(trace: Trace, column: Column, code: Node, width: int, type: int) -> list[Column]:
    """Return `width` columns, of which the one at `code` is 1."""
    nodes = [trace.builder.indicator(code, value) for value in range(width)]
    return [Column(column.source, node, type, node) for node in nodes]


def numbering(trace: Trace, step: Any, table: Table) -> Table:
    """Trace an encoder that gives each category one number, or one for each class."""
    encoded = trace.findings.once(step, _encode_all)
    type, width = trace.types.fixed(encoded.dtype), encoded.shape[1] // len(step.categories_)
    columns = [
        Column(column.source, trace.builder.look_up(places, encoded[rows, output]), type)
        for feature, (column, places, rows) in enumerate(_look_up(trace, step, table))
        for output in range(feature * width, (feature + 1) * width)
    ]
    return Table(columns, "array")


def _is_strict(step: Any) -> bool:
    return getattr(step, "handle_unknown", None) == "error"


def _can_encode_missing(step: Any) -> bool:
    return np.dtype(step.dtype).kind == "f" or not is_nan(getattr(step, "encoded_missing_value", 0))


def _encode_all(step: Any) -> Any:
    """Return the output for a row of unseen values, and then for each feature's categories.

    For an encoder that refuses those, the first row is what stands for missing values.
    """
    encoder, lists = private.for_arrays(step), step.categories_
    encoder.sparse_output = True
    if _is_strict(step) and _can_encode_missing(step):
        encoder.unknown_value = getattr(step, "encoded_missing_value", None)
        encoder.handle_unknown = "ignore" if encoder.unknown_value is None else "use_encoded_value"
    values = np.empty((1 + max(map(len, lists)), len(lists)), object)
    for feature, categories in enumerate(lists):
        items = np.fromiter(categories, object, len(categories))
        values[:, feature] = items[np.arange(-1, len(values) - 1) % len(items)]
    if not _is_strict(encoder):
        values[0] = _UNSEEN_VALUE
    with warnings.catch_warnings(action="ignore"):
        return encoder.transform(values)


def _look_up(
    trace: Trace, step: Any, table: Table
) -> Iterator[tuple[Column, Node, NDArray[np.intp]]]:
    """Yield each column, its values' places, and the rows of `_encode_all` for a table of them."""
    converted = trace.as_array(table, sparse=False)
    # A pandas frame is taken column by column.
    columns = table.columns if table.container == "pandas" else converted.columns
    trace.check_finite(columns, allow_nan=True)
    for column, categories in zip(columns, step.categories_, strict=True):
        places = places_among(trace, column, categories)
        other = 0
        if _is_strict(step):
            refuse_unseen(trace, column, places, len(categories), not _can_encode_missing(step))
            # scikit-learn lists None and NaN last.
            other = len(categories) if categories[-1] is None or is_nan(categories[-1]) else 0
        yield column, places, np.array([other, other, *range(1, 1 + len(categories))])
