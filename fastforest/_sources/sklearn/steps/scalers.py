"""The Standard, MinMax, MaxAbs and Robust scalers, and the steps that bin numbers."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fastforest._model.steps import Op, ValueType
from fastforest._sources.sklearn.steps.encoders import indicators
from fastforest._sources.sklearn.steps.tables import ContainerRefusedError, Table, Trace


def _in_place(
    trace: Trace, table: Table, op: Op, constants: Iterable[Any], *, rounded: bool = False
) -> Table:
    """Follow `X op= constants`. With `rounded`, the constants are first cast to X's dtype."""
    builder, columns = trace.builder, []
    for column, value in zip(table.columns, constants, strict=True):
        constant = builder.constant(value, column.type if rounded else 0)
        node = builder.apply(op, column.node, constant, type=column.type)
        columns.append(column._replace(node=node))
    return table._replace(columns=columns)


def _divide(trace: Trace, table: Table, scale: Any, *, rounded: bool = False) -> Table:
    if table.container == "sparse":
        return _in_place(trace, table, Op.MULTIPLY, 1.0 / scale)
    return _in_place(trace, table, Op.DIVIDE, scale, rounded=rounded)


def _clip(trace: Trace, table: Table, low: float, high: float) -> Table:
    table = _in_place(trace, table, Op.AT_LEAST, [low] * len(table.columns))
    return _in_place(trace, table, Op.AT_MOST, [high] * len(table.columns))


def standard(trace: Trace, step: Any, table: Table, *, rounded: bool = True) -> Table:
    """Trace a StandardScaler. In older releases its constants were not `rounded`."""
    table = trace.as_floats(table, sparse=not step.with_mean)
    if step.with_mean:
        table = _in_place(trace, table, Op.SUBTRACT, step.mean_, rounded=rounded)
    return _divide(trace, table, step.scale_, rounded=rounded) if step.with_std else table


def min_max(trace: Trace, step: Any, table: Table) -> Table:
    """Trace a MinMaxScaler."""
    trace.note_dtype(table.columns, step.data_min_.dtype)
    table = _in_place(trace, trace.as_floats(table, sparse=False), Op.MULTIPLY, step.scale_)
    table = _in_place(trace, table, Op.ADD, step.min_)
    return _clip(trace, table, *step.feature_range) if step.clip else table


def max_abs(trace: Trace, step: Any, table: Table) -> Table:
    """Trace a MaxAbsScaler."""
    trace.note_dtype(table.columns, step.max_abs_.dtype)
    table = _divide(trace, trace.as_floats(table), step.scale_)
    return _clip(trace, table, -1.0, 1.0) if getattr(step, "clip", False) else table


def robust(trace: Trace, step: Any, table: Table) -> Table:
    """Trace a RobustScaler, which leaves a sparse matrix uncentred."""
    if step.with_centering:
        trace.note_dtype(table.columns, step.center_.dtype)
    table = trace.as_floats(table)
    if step.with_centering and table.container != "sparse":
        table = _in_place(trace, table, Op.SUBTRACT, step.center_)
    return _divide(trace, table, step.scale_) if step.with_scaling else table


def binarizer(trace: Trace, step: Any, table: Table) -> Table:
    """Trace a Binarizer."""
    if table.container == "sparse" and step.threshold < 0:
        raise ContainerRefusedError("Cannot binarize a sparse matrix with threshold < 0.")
    table, columns = trace.as_numbers(table), []
    threshold = trace.scalar(step.threshold, trace.types.mapped(table.columns[0].type, _floating))
    for column in table.columns:
        node = trace.builder.apply(Op.GREATER, column.node, threshold)
        columns.append(column._replace(node=node, stored=node))
    return table._replace(columns=columns)


def bins(trace: Trace, step: Any, table: Table) -> Table:
    """Trace a KBinsDiscretizer."""
    floats = ("float64", "float32") if step.dtype is None else (np.dtype(step.dtype).name,)
    table, columns = trace.as_floats(table, floats, allow_nan=False, sparse=False), []
    for column, edges in zip(table.columns, step.bin_edges_, strict=True):
        node = trace.builder.apply(Op.BIN, column.node, table=edges[1:-1])
        if step.encode == "ordinal":
            columns.append(column._replace(node=node))
        else:
            columns += indicators(trace, column, node, len(edges) - 1, column.type)
    return Table(columns, "sparse" if step.encode == "onehot" else "array")


def _floating(own: ValueType) -> Any:
    return own.dtype if own.dtype.kind == "f" else np.float64
