"""QuantileTransformer, PowerTransformer and FunctionTransformer."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from fastforest._model.steps import Op, ValueType
from fastforest._sources.sklearn.steps import private
from fastforest._sources.sklearn.steps.categories import is_object
from fastforest._sources.sklearn.steps.tables import Column, NotCompiledError, Table, Trace
from fastforest._steps.builder import Node

_UFUNCS = {np.log: Op.LOG, np.log1p: Op.LOG1P, np.sqrt: Op.SQRT}


def quantile(trace: Trace, step: Any, table: Table, *, narrow_probit: bool = True) -> Table:
    """Trace a QuantileTransformer. `narrow_probit` says that SciPy keeps to float32."""
    table, builder, columns = trace.as_floats(table), trace.builder, []
    for column, quantiles in zip(table.columns, step.quantiles_.T, strict=True):
        node = _uniform(trace, step, column, quantiles)
        if step.output_distribution == "normal":
            low, high = _normal_range()
            type = trace.types.mapped(column.type, _single_or_double) if narrow_probit else 0
            node = builder.apply(Op.AT_LEAST, builder.apply(Op.PROBIT, node, type=type), low)
            node = builder.apply(Op.AT_MOST, node, high, type=column.type)
        if table.container == "sparse" and column.stored is not None:
            if not step.ignore_implicit_zeros:
                message = "QuantileTransformer only accepts non-negative sparse matrices."
                builder.refuse_above(builder.apply(Op.AT_MOST, column.node, 0.0), 0.0, message)
            node = builder.apply(Op.WHERE, column.stored, node, 0.0)
        columns.append(column._replace(node=node))
    return table._replace(columns=columns)


@functools.cache
def _normal_range() -> tuple[float, float]:
    tail = private.BOUNDS_THRESHOLD - np.spacing(1)
    return float(stats.norm.ppf(tail)), float(stats.norm.ppf(1 - tail))


def _uniform(trace: Trace, step: Any, column: Column, quantiles: NDArray[Any]) -> Node:
    """Return the mean of interpolating from both ends, which serves repeated quantiles."""
    apply, x, type = trace.builder.apply, column.node, column.type
    if np.isnan(quantiles).any():
        return trace.builder.constant(math.nan)
    knots = np.stack([quantiles, step.references_])
    rising = apply(Op.INTERPOLATE, x, table=knots.ravel())
    falling = apply(Op.INTERPOLATE, apply(Op.MULTIPLY, x, -1.0), table=-knots[:, ::-1].ravel())
    node = apply(Op.MULTIPLY, apply(Op.SUBTRACT, rising, falling), 0.5, type=type)
    low, high = trace.scalar(quantiles[0], type), trace.scalar(quantiles[-1], type)
    if step.output_distribution == "uniform":
        is_low, is_high = apply(Op.EQUAL, x, low), apply(Op.EQUAL, x, high)
    else:
        margin = trace.scalar(private.BOUNDS_THRESHOLD, type)
        is_low = apply(Op.GREATER, low, apply(Op.SUBTRACT, x, margin, type=type))
        is_high = apply(Op.GREATER, apply(Op.ADD, x, margin, type=type), high)
    return apply(Op.WHERE, is_low, 0.0, apply(Op.WHERE, is_high, 1.0, node))


def power(trace: Trace, step: Any, table: Table, *, by_logarithm: bool = True) -> Table:
    """Trace a PowerTransformer up to its scaler. Older releases did not go `by_logarithm`."""
    trace.note_dtype(table.columns, step.lambdas_.dtype)
    table, builder, columns = trace.as_floats(table, sparse=False), trace.builder, []
    for column, exponent in zip(table.columns, step.lambdas_, strict=True):
        if step.method == "box-cox":
            node = _box_cox(trace, column, exponent)
        else:
            node = _yeo_johnson(trace, column, exponent, by_logarithm)
        columns.append(column._replace(node=builder.apply(Op.CAST, node, type=column.type)))
    return table._replace(columns=columns)


def _box_cox(trace: Trace, column: Column, exponent: Any) -> Node:
    apply = trace.builder.apply
    is_refused = apply(Op.GREATER, math.ulp(0.0), column.node)
    message = "The Box-Cox transformation can only be applied to strictly positive data."
    trace.builder.refuse_above(is_refused, 0.0, message)
    type = trace.types.mapped(trace.type_with(exponent, column.type), _single_or_double)
    return apply(Op.BOX_COX, column.node, trace.builder.constant(exponent, type), type=type)


def _yeo_johnson(trace: Trace, column: Column, exponent: Any, by_logarithm: bool) -> Node:
    """Both signs share one curve of the magnitude, with the exponents λ and 2 - λ."""
    builder, apply, x = trace.builder, trace.builder.apply, column.node
    type, is_negative = trace.type_with(exponent, column.type), apply(Op.GREATER, 0.0, x)
    size = apply(Op.ABS, x)
    logarithm = apply(Op.LOG1P, size, type=column.type)
    exponents = [builder.constant(value, type) for value in (2 - exponent, exponent)]
    divisor = apply(Op.WHERE, is_negative, *exponents)
    if by_logarithm:
        growth = apply(Op.EXPM1, apply(Op.MULTIPLY, logarithm, divisor, type=type), type=type)
    else:
        base = apply(Op.ADD, size, 1.0, type=column.type)
        powers = [apply(Op.POWER, base, constant, type=type) for constant in exponents]
        growth = apply(Op.SUBTRACT, apply(Op.WHERE, is_negative, *powers), 1.0, type=type)
    curve = apply(Op.DIVIDE, growth, divisor, type=type)

    def near_zero(is_near: Callable[[float], bool]) -> Node:
        """Return the curve, or the logarithm that it tends to for a tiny exponent."""
        is_tiny = builder.by_type(type, lambda own: is_near(_epsilon(own, by_logarithm)))
        return apply(Op.WHERE, is_tiny, logarithm, curve)

    below = near_zero(lambda epsilon: abs(exponent - 2) <= epsilon)
    above = near_zero(lambda epsilon: abs(exponent) < epsilon)
    return apply(Op.WHERE, is_negative, apply(Op.MULTIPLY, below, -1.0), above)


def _epsilon(own: ValueType, follows_type: bool) -> float:
    return float(np.finfo(own.dtype if follows_type else np.float64).eps)


def function(trace: Trace, step: Any, table: Table) -> Table:
    """Trace a FunctionTransformer."""
    op = next((op for ufunc, op in _UFUNCS.items() if step.func is ufunc), None)
    if step.func is not None and (op is None or step.kw_args):
        name = getattr(step.func, "__name__", type(step.func).__name__)
        raise NotCompiledError(f"its function {name} is not NumPy's plain log, log1p or sqrt")
    if step.validate:
        table = trace.as_numbers(table, sparse=step.accept_sparse)
    if op is None:
        return table
    if table.container != "pandas":
        table = trace.as_array(table, sparse=op != Op.LOG)
    columns = []
    for column in table.columns:
        message = f"NumPy's {step.func.__name__} takes no objects. Convert X to numbers."
        trace.builder.refuse_above(trace.builder.by_type(column.type, is_object), 0.0, message)
        result = trace.types.mapped(column.type, _ufunc_result)
        node = trace.builder.apply(op, trace.numbers(column), type=result)
        columns.append(column.with_values(node, result))
    return table._replace(columns=columns)


def _single_or_double(own: ValueType) -> Any:
    return np.float32 if own.dtype == np.float32 else np.float64


def _ufunc_result(own: ValueType) -> ValueType:
    dtype = np.dtype("f8") if own.dtype.kind == "O" else np.result_type(own.dtype, np.float16)
    return ValueType(dtype, own.nullable)
