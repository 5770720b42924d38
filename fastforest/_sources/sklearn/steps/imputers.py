"""SimpleImputer and MissingIndicator."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from fastforest._model.category_values import plain_category
from fastforest._model.steps import Op, ValueType
from fastforest._sources.sklearn.steps import private
from fastforest._sources.sklearn.steps.categories import by_value, holds_objects, is_marker, is_nan
from fastforest._sources.sklearn.steps.tables import (
    FLOATS,
    Column,
    ContainerRefusedError,
    NotCompiledError,
    Table,
    Trace,
)
from fastforest._steps.builder import Node


def simple(trace: Trace, step: Any, table: Table) -> Table:
    """Trace a SimpleImputer."""
    marker, (fit_dtype, fill_dtype) = step.missing_values, private.imputer_dtypes(step)
    trace.note_dtype(table.columns, fit_dtype)
    table = trace.as_array(table, () if step.strategy in ("most_frequent", "constant") else FLOATS)
    if fit_dtype.kind == "O":
        objects = trace.types.fixed(object)
        table = table._replace(columns=[column._replace(type=objects) for column in table.columns])
    elif fit_dtype.kind in "iu":
        for column in table.columns:
            if column.fills is not None:
                trace.findings.dtypes.setdefault(column.source, fit_dtype.name)
    _check(trace, table, marker)
    if step.strategy == "constant":
        _refuse_narrower(trace, table, step.statistics_.dtype if fill_dtype is None else fill_dtype)

    statistics = step.statistics_
    keeps_all = step.keep_empty_features or (step.strategy == "constant" and fill_dtype is None)
    kept = [i for i, value in enumerate(statistics) if keeps_all or not is_nan(value)]
    fills = statistics[kept].astype(fill_dtype or statistics.dtype)
    columns = [
        _fill(trace, table.columns[feature], marker, plain_category(fill))
        for feature, fill in zip(kept, fills, strict=True)
    ]
    if step.add_indicator:
        marks = _indicate(trace, step.indicator_, table, marker)
        type = trace.types.common([table.columns[0].type, trace.types.fixed(bool)])
        columns += [column._replace(type=type) for column in marks]
    return Table(columns, table.container)


def indicator(trace: Trace, step: Any, table: Table) -> Table:
    """Trace a MissingIndicator."""
    table = trace.as_array(table)
    _check(trace, table, step.missing_values)
    is_sparse = table.container == "sparse" if step.sparse == "auto" else step.sparse
    columns = _indicate(trace, step, table, step.missing_values)
    return Table(columns, "sparse" if is_sparse else "array")


def _takes_nan(marker: Any) -> bool:
    return is_marker(math.nan, marker)


def _check(trace: Trace, table: Table, marker: Any) -> None:
    """Refuse what both steps refuse."""
    builder, first = trace.builder, table.columns[0]
    if table.container == "sparse" and isinstance(marker, Real) and marker == 0:
        raise ContainerRefusedError(f"{trace.step} takes no sparse data when 0 is missing.")
    kinds = "iufO" if isinstance(marker, Real) or _takes_nan(marker) else "O"
    is_wrong = builder.by_type(first.type, lambda own: own.dtype.kind not in kinds)
    builder.refuse_above(is_wrong, 0.0, f"{trace.step} does not support data of this dtype.")
    trace.check_finite(table.columns, allow_nan=True)
    if not _takes_nan(marker):
        message = f"Input X contains NaN. {trace.step} takes {marker!r} for missing."
        for column in table.columns:
            builder.refuse_above(_is_missing(trace, column, math.nan), 0.0, message)
            if marker is None:
                trace.findings.dtypes[column.source] = "object"


def _refuse_narrower(trace: Trace, table: Table, fill_dtype: np.dtype[Any]) -> None:
    def is_narrower(own: ValueType) -> bool:
        return not np.can_cast(fill_dtype, own.dtype, casting="same_kind")

    trace.builder.refuse_above(
        trace.builder.by_type(table.columns[0].type, is_narrower),
        0.0,
        f"The {fill_dtype} that {trace.step} fills in cannot be cast to the dtype of the input "
        "data. Pass the dtypes of training.",
    )


def _is_missing(trace: Trace, column: Column, marker: Any) -> Node:
    builder = trace.builder
    if _takes_nan(marker):
        of_numbers = builder.apply(Op.IS_NAN, column.node)
    elif isinstance(marker, Real):
        of_numbers = builder.apply(Op.EQUAL, column.node, trace.scalar(marker, column.type))
    else:
        of_numbers = builder.constant(0)
    if column.fills is None:
        return of_numbers
    of_objects = by_value(trace, column, [marker], lambda value: is_marker(value, marker))
    return builder.apply(Op.WHERE, holds_objects(trace, column), of_objects, of_numbers)


def _fill(trace: Trace, column: Column, marker: Any, fill: Any) -> Column:
    builder = trace.builder
    fills = None if column.fills is None else (*column.fills, (marker, fill))
    if not isinstance(fill, Real):
        if fills is None:
            raise NotCompiledError(f"it fills {fill!r} into a column of computed numbers")
        trace.findings.dtypes[column.source] = "object"
        return column._replace(fills=fills)
    constant = builder.constant(fill, column.type)  # type: ignore[arg-type]
    node = builder.apply(Op.WHERE, _is_missing(trace, column, marker), constant, column.node)
    if _takes_nan(marker):
        quick = builder.apply(Op.FILL, column.node, constant)
        is_slow = builder.constant(0) if fills is None else holds_objects(trace, column)
        node = builder.apply(Op.WHERE, is_slow, node, quick)
    return column._replace(node=node, fills=fills)


def _indicate(trace: Trace, step: Any, table: Table, marker: Any) -> Sequence[Column]:
    marks = [_is_missing(trace, column, marker) for column in table.columns]
    shown, type = step.features_.tolist(), trace.types.fixed(bool)
    if step.features == "missing-only" and step.error_on_new:
        for feature in sorted(set(range(len(marks))) - set(shown)):
            message = "A feature has missing values in transform, but had none in fit."
            trace.builder.refuse_above(marks[feature], 0.0, message)
    return [Column(table.columns[f].source, marks[f], type, marks[f]) for f in shown]
