"""Looks a column's values up among the categories that a step or a model knows."""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from fastforest._model.category_values import plain_category
from fastforest._model.steps import UNKNOWN, Op, ValueType
from fastforest._sources.sklearn.steps.tables import Column, NotCompiledError, Trace
from fastforest._steps.builder import Node

UNSEEN = object()
"""Stands for every value that no step knows."""


def is_nan(value: Any) -> bool:
    return isinstance(value, float | np.floating) and bool(value != value)


def _is_na(value: Any) -> bool:
    return type(value).__name__ == "NAType"


def is_marker(value: Any, marker: Any) -> bool:
    """Say whether an imputer whose `missing_values` are `marker` takes `value` for missing."""
    if _is_na(marker):
        return value is None or is_nan(value)
    return is_nan(value) if is_nan(marker) else bool(value == marker)


def by_value(
    trace: Trace, column: Column, known: Sequence[Any], function: Callable[[Any], float]
) -> Node:
    """Return `function` of each of the user's own values, of which only `known` ones can matter."""
    fills = column.fills or ()
    codes = trace.findings.categories.setdefault(column.source, {})
    for value in (*known, *(marker for marker, _ in fills)):
        if not is_nan(value):
            codes.setdefault(None if _is_na(value) else plain_category(value), len(codes))
    values = [math.nan, UNSEEN, *codes]
    for marker, fill in fills:
        values = [fill if is_marker(value, marker) else value for value in values]
    return trace.builder.look_up(trace.builder.code(column.source), list(map(function, values)))


def places_among(trace: Trace, column: Column, categories: Sequence[Any]) -> Node:
    """Return each value's place among `categories`, or -1. NaN stays unless it is one of them."""
    dtype = getattr(categories, "dtype", None)
    known: list[Any] = list(map(plain_category, categories))
    places = {value: place for place, value in enumerate(known) if not is_nan(value)}
    of_nan = next((place for place, value in enumerate(known) if is_nan(value)), math.nan)
    is_numeric = all(isinstance(value, Real) for value in known)
    findings = trace.findings
    if column.fills is not None:
        findings.encoded.add(column.source)
        if not is_numeric:
            findings.dtypes[column.source] = "object"
        elif dtype is not None and dtype.kind in "biuf" and not column.fills:
            findings.dtypes[column.source] = dtype.name
        else:
            findings.numeric.add(column.source)
        # Values are matched unrounded, whereas a record is rounded to the dtype of training.
        if dtype != np.float32:
            return by_value(
                trace, column, known, lambda v: of_nan if is_nan(v) else places.get(v, -1)
            )
        by_value(trace, column, known, lambda _: 0)
    if not is_numeric or any(float(value) != value for value in places):
        raise NotCompiledError("its categories are not the numbers that the step before it gives")
    ascending = sorted(places)
    found = trace.builder.apply(Op.FIND, trace.numbers(column), table=ascending)
    return trace.builder.look_up(found, [of_nan, -1, *map(places.__getitem__, ascending)])


def refuse_unseen(
    trace: Trace, column: Column, places: Node, n_categories: int, always: bool
) -> None:
    """Refuse a value that has no place. The reader does it where it can, and names the value.

    Unless `always`, the check is left out when unseen categories count as missing.
    """
    if column.fills is not None:
        trace.findings.strict.add(column.source)
    is_unseen = trace.builder.look_up(places, [1, 1, *[0] * n_categories])
    message = (
        f"{UNKNOWN} {trace.step} refuses unless its handle_unknown is set. A missing value is one "
        "of them if training had none."
    )
    if always:
        message = f"{trace.step} has no integer for a missing value. {message}"
    trace.builder.refuse_above(is_unseen, 0.0, message)


def holds_objects(trace: Trace, column: Column) -> Node:
    """Return the constant that says whether the user's column arrived as objects or text."""
    return trace.builder.by_type(trace.own_type(column.source), is_object)


def is_object(own: ValueType) -> bool:
    return own.dtype.kind == "O"
