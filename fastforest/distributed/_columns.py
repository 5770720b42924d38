"""Finds a model's features among the columns of a frame, before any row is read."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from fastforest._inputs.choice import check_category_count
from fastforest._inputs.names import match_needed_columns
from fastforest._inputs.rows import check_shape
from fastforest._model import Schema
from fastforest._runtime import InputFeatures


def offered_columns(labels: list[Any], features: Sequence[Any] | None) -> list[Any]:
    """Return the columns that the caller lets the model read."""
    return labels if features is None else _checked_names("features", features, labels)


def feature_columns(
    labels: list[Any], offered: list[Any], schema: Schema, inputs: InputFeatures
) -> dict[int, Any]:
    """Return the column of each feature: by name where there are names, or else in order.

    A feature that a pipeline drops may have none.
    """
    by_name = schema.with_conversion(columns_by_name=True)
    positions = match_needed_columns(offered, by_name, inputs.needed)
    if positions is None:
        try:
            check_shape((1, len(offered)), schema)
        except ValueError as error:
            raise ValueError(f"{error} Name the columns to read with `features`.") from None
        positions = range(inputs.n_features)
    chosen = {feature: offered[at] for feature, at in enumerate(positions) if at is not None}
    counts = Counter(labels)
    if repeated := [label for label in dict.fromkeys(chosen.values()) if counts[label] > 1]:
        raise ValueError(f"data has several columns named {repeated}")
    return chosen


def category_columns(
    chosen: dict[int, Any],
    not_numbers: list[Any],
    categorical: Sequence[Any],
    schema: Schema,
    inputs: InputFeatures,
) -> list[Any]:
    """Return the columns that hold categories, a type that Spark and many file formats lack.

    `not_numbers` are those that hold text or categories.
    """
    named = _checked_names("categorical", categorical, list(chosen.values()))
    shown = {*not_numbers, *named}
    if schema.ordered_categories:
        columns = [label for label in chosen.values() if label in shown]
        try:
            check_category_count(columns, schema)
        except ValueError as error:
            raise ValueError(f"{error}. Name those of numbers with `categorical`.") from None
        return columns
    columns = [label for f, label in chosen.items() if inputs.features[f].kind == "category"]
    if strays := [label for label in named if label not in columns]:
        raise ValueError(f"categorical names {strays}, for which the model has no categories")
    coded = [chosen[f] for f, _ in schema.feature_categories if f in chosen]
    if schema.conversion.arrays_hold_codes and (plain := [c for c in coded if c not in shown]):
        raise ValueError(
            f"The numbers in {plain} could be categories or their codes. If they are the "
            "categories of training, name the columns with `categorical`."
        )
    return columns


def _checked_names(keyword: str, names: Sequence[Any], labels: list[Any]) -> list[Any]:
    if isinstance(names, str):
        raise TypeError(f"{keyword} must be a list of column names, such as [{names!r}]")
    known = set(labels)
    if absent := [name for name in names if name not in known]:
        raise ValueError(f"{keyword} names {absent}, which are not among the columns {labels}")
    return list(names)
