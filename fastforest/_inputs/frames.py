"""Reads a data frame of any library, given its columns."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.categories import Coder, Labelled, coders_of
from fastforest._inputs.rows import Rows, Table, rows_per_chunk, to_floats, to_readable
from fastforest._model import Schema

Kind = Literal["number", "category", "time", "other"]


class Column(NamedTuple):
    label: object
    dtype: object
    """The library's own, for messages."""
    kind: Kind
    read: Callable[[int, int], NDArray[Any] | Labelled]
    """Gives rows `start:stop`. A null among numbers is NaN."""
    in_place: bool = False
    """Reading gives a view of floats."""


def read_columns(
    columns: list[Column],
    n_rows: int,
    schema: Schema,
    dtype: str,
    slice_frame: Callable[[int, int], Any],
) -> Rows:
    """Read one column per feature. Those that hold no floats are rounded to `dtype`."""
    coders = _choose_coders(columns, schema)
    plain = [column for feature, column in enumerate(columns) if feature not in coders]
    if not schema.conversion.check_array:
        _refuse_dtypes([column for column in plain if column.kind != "number"], ValueError)
    elif times := [column for column in plain if column.kind == "time"]:
        if coders:
            _refuse_dtypes(times, TypeError)
        return _read_with_times(slice_frame, n_rows, schema)

    def convert(feature: int, start: int, stop: int) -> NDArray[Any]:
        column = columns[feature]
        values = column.read(start, stop)
        if feature in coders:
            return coders[feature].code(values, column.label)
        if isinstance(values, Labelled):
            values = values.labels[values.indices]
        try:
            return to_readable(values, dtype)
        except (TypeError, ValueError) as error:
            error.add_note(f"The value is in column {column.label!r} of X.")
            raise

    def table(start: int, stop: int) -> Table:
        return tuple([convert(feature, start, stop) for feature in range(len(columns))])

    return Rows(n_rows, table, rows_per_chunk(len(columns) - sum(c.in_place for c in plain)))


def as_labelled(indices: NDArray[Any], labels: Any, to_array: Callable[[Any], Any]) -> Labelled:
    """Convert only the labels that occur, where a chunk has fewer rows than there are labels."""
    if len(indices) < len(labels):
        return Labelled(np.arange(len(indices)), to_array(labels.take(indices)))
    return Labelled(indices, to_array(labels))


def _choose_coders(columns: list[Column], schema: Schema) -> dict[int, Coder]:
    """The coder of each feature that needs one."""
    if lost := [columns[f].label for f in schema.lost_categories if columns[f].kind != "number"]:
        raise ValueError(
            f"Columns {lost} cannot be matched by value: the source library garbled their "
            "non-ASCII categories in the model. Pass each value's position among the training "
            "categories instead, with NaN for a missing value."
        )
    categorical = [feature for feature, column in enumerate(columns) if column.kind == "category"]
    if schema.ordered_categories is not None and categorical:
        check_category_count([columns[feature].label for feature in categorical], schema)
        return dict(zip(categorical, coders_of(schema).in_order, strict=True))
    if not schema.feature_categories and not schema.hashed_features:
        return {}
    coders = coders_of(schema).by_feature
    if schema.conversion.arrays_hold_codes:
        # Numbers in such a column could be either categories or their codes.
        plain = [columns[feature].label for feature in coders if feature not in categorical]
        if plain:
            raise ValueError(f"Columns {plain} must have a categorical dtype, as in training.")
    return coders


def check_category_count(labels: list[object], schema: Schema) -> None:
    """`labels` are those of a frame's category columns."""
    if schema.ordered_categories is not None and len(labels) != len(schema.ordered_categories):
        raise ValueError(
            "train and valid dataset categorical_feature do not match: the model was trained with "
            f"{len(schema.ordered_categories)} category columns, but X has {len(labels)}: {labels}"
        )


def _refuse_dtypes(columns: list[Column], error: type[Exception]) -> None:
    if columns:
        listed = ", ".join(f"{column.label}: {column.dtype}" for column in columns)
        raise error(f"Column dtypes must be int, float or bool, but X has {listed}")


def _read_with_times(slice_frame: Callable[[int, int], Any], n_rows: int, schema: Schema) -> Rows:
    """Whether a date becomes a number, and which, depends on the library and the other columns."""

    def table(start: int, stop: int) -> Table:
        return to_floats(np.asarray(slice_frame(start, stop), schema.dtype), schema.dtype)

    return Rows(n_rows, table, rows_per_chunk(schema.n_features))
