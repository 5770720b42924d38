"""Finds a model's features among the columns of a frame, before any row is read."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from fastforest._inputs.choice import check_category_count
from fastforest._inputs.names import match_columns
from fastforest._inputs.rows import check_shape
from fastforest._model import Schema


def offered_columns(labels: list[Any], features: Sequence[Any] | None) -> list[Any]:
    """The columns that the caller lets the model read."""
    return labels if features is None else _checked_names("features", features, labels)


def feature_columns(labels: list[Any], offered: list[Any], schema: Schema) -> list[Any]:
    """The column of each feature: by name where there are names, or else in the order offered."""
    positions = match_columns(offered, schema.with_conversion(columns_by_name=True))
    chosen = offered if positions is None else [offered[position] for position in positions]
    try:
        check_shape((1, len(chosen)), schema)
    except ValueError as error:
        raise ValueError(f"{error} Name the columns to read with `features`.") from None
    counts = Counter(labels)
    if repeated := [label for label in dict.fromkeys(chosen) if counts[label] > 1]:
        raise ValueError(f"data has several columns named {repeated}")
    return chosen


def category_columns(
    chosen: list[Any], not_numbers: list[Any], categorical: Sequence[Any], schema: Schema
) -> list[Any]:
    """The columns to read as categories, a type that Spark and many file formats lack.

    `not_numbers` are those that hold text or categories.
    """
    named = _checked_names("categorical", categorical, chosen)
    if schema.ordered_categories:
        wanted = {*not_numbers, *named}
        columns = [label for label in chosen if label in wanted]
        try:
            check_category_count(columns, schema)
        except ValueError as error:
            raise ValueError(f"{error}. Name those of numbers with `categorical`.") from None
        return columns
    columns = [chosen[feature] for feature, _ in schema.feature_categories]
    if strays := [label for label in named if label not in columns]:
        raise ValueError(f"categorical names {strays}, for which the model has no categories")
    if not schema.conversion.arrays_hold_codes:
        return columns
    # A column of numbers could hold either categories or their codes, so the caller has to say.
    return [label for label in columns if label in not_numbers or label in named]


def _checked_names(keyword: str, names: Sequence[Any], labels: list[Any]) -> list[Any]:
    if isinstance(names, str):
        raise TypeError(f"{keyword} must be a list of column names, such as [{names!r}]")
    known = set(labels)
    if absent := [name for name in names if name not in known]:
        raise ValueError(f"{keyword} names {absent}, which are not among the columns {labels}")
    return list(names)
