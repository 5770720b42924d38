"""Traces any step: the ones that arrange others, the selectors, and the table of the rest."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn import impute, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import FeatureUnion

from fastforest._model.steps import Container, Op
from fastforest._sources.pipelines import is_pipeline, steps_of, unfrozen
from fastforest._sources.sklearn.compat import old_tags_of, tags_of
from fastforest._sources.sklearn.steps import curves, encoders, imputers, private, scalers
from fastforest._sources.sklearn.steps.probes import Tracer, probed
from fastforest._sources.sklearn.steps.rows import CheckedRows, KeptColumns
from fastforest._sources.sklearn.steps.tables import (
    Column,
    ContainerRefusedError,
    NotCompiledError,
    Table,
    Trace,
)
from fastforest._sources.subclasses import overrides

_FRAMES: dict[str, Container] = {"pandas": "pandas", "polars": "arrow"}


def trace_step(trace: Trace, name: str, step: Any, table: Table) -> Table:
    """Return the output of a fitted step, whose path in the pipeline is `name`."""
    step = unfrozen(step)
    if isinstance(step, str):
        return table
    if is_pipeline(step):
        for inner_name, inner in steps_of(step):
            table = trace_step(trace, f"{name}__{inner_name}", inner, table)
        return table
    is_final = isinstance(step, KeptColumns)
    step = step.eliminator if is_final else step
    trace.step, label = type(step).__name__, f"{name} ({type(step).__name__})"
    try:
        if isinstance(step, CheckedRows):
            return step.trace(trace, table)
        tracer = _tracer_of(step, name)
        if len(table.columns) != getattr(step, "n_features_in_", len(table.columns)):
            raise NotCompiledError("it was not fitted on the columns that it is given")
        if not isinstance(step, ColumnTransformer | FeatureUnion):
            trace.findings.names[label] = None
        if not table.columns:
            raise NotCompiledError("it is given no columns")
        if is_final:
            return _select_from(trace, step, table, keeps_frame=table.is_frame, checks_frame=False)
        return _as_configured(step, tracer(trace, step, table))
    except NotCompiledError as error:
        error.step = error.step or label
        raise


def _tracer_of(step: Any, name: str) -> Tracer:
    if isinstance(step, ColumnTransformer):
        tracer: Tracer | None = functools.partial(_by_columns, name=name)
    elif isinstance(step, FeatureUnion):
        tracer = functools.partial(_union, name=name)
    else:
        tracer = next((found for kind, found in _TRACERS.items() if isinstance(step, kind)), None)
    if tracer is None:
        raise NotCompiledError("it is not one of the steps that docs/pipelines.md lists")
    if changed := [method for method in private.TRANSFORMING if overrides(step, method, "sklearn")]:
        raise NotCompiledError(f"it overrides {changed[0]}")
    return tracer


def _configured_frame(step: Any) -> Container | None:
    output = private.configured_output(step)
    if output != "default" and output not in _FRAMES:
        raise NotCompiledError(f"its output is set to {output}")
    return _FRAMES.get(output) if private.wraps_output(step) else None


def _as_configured(step: Any, table: Table) -> Table:
    if (frame := _configured_frame(step)) is None:
        return table
    if table.container == "sparse":
        raise ContainerRefusedError(f"{type(step).__name__} cannot put sparse data in a frame.")
    return table._replace(container=frame)


def _by_columns(trace: Trace, step: Any, table: Table, name: str) -> Table:
    by_name, parts = hasattr(step, "feature_names_in_") and table.is_frame, []
    trace.findings.needs_order |= table.is_whole and table.is_frame and not by_name
    for part_name, part, selection in step.transformers_:
        positions = private.input_positions(step, part_name)
        if (isinstance(part, str) and part == "drop") or not positions:
            continue
        if not table.is_frame and _has_names(selection):
            raise ContainerRefusedError(
                "Specifying the columns using strings is only supported for dataframes. Pass a "
                "data frame or records."
            )
        picked = Table([table.columns[position] for position in positions], table.container)
        if table.is_whole:
            trace.findings.picked.update(positions)
        part_table = trace_step(trace, f"{name}__{part_name}", part, picked)
        if np.isscalar(selection):
            raise NotCompiledError(f"it gives {part_name} a vector instead of a table")
        parts.append(_weighted(trace, step, part_name, part_table))
    return _stack(trace, step, parts, is_sparse=step.sparse_output_)


def _has_names(selection: Any) -> bool:
    if isinstance(selection, slice):
        return isinstance(selection.start, str) or isinstance(selection.stop, str)
    return any(isinstance(item, str) for item in np.ravel(selection).tolist())


def _union(trace: Trace, step: Any, table: Table, name: str) -> Table:
    parts = [
        _weighted(trace, step, part_name, trace_step(trace, f"{name}__{part_name}", part, table))
        for part_name, part in step.transformer_list
        if not (isinstance(part, str) and part == "drop")
    ]
    return _stack(trace, step, parts, is_sparse=any(part.container == "sparse" for part in parts))


def _weighted(trace: Trace, step: Any, name: str, table: Table) -> Table:
    weight, columns = (step.transformer_weights or {}).get(name), []
    if weight is None:
        return table
    if not isinstance(weight, int | float | np.integer | np.floating):
        raise NotCompiledError(f"the weight of {name} is not one number")
    for column in table.columns:
        # Polars multiplies a whole frame in float64.
        type = 0 if table.container == "arrow" else trace.type_with(weight, column.type)
        constant = trace.builder.constant(float(weight), type)
        node = trace.builder.apply(Op.MULTIPLY, trace.numbers(column), constant, type=type)
        columns.append(column.with_values(node, type))
    return table._replace(columns=columns)


def _stack(trace: Trace, step: Any, parts: Sequence[Table], *, is_sparse: bool) -> Table:
    """Set the outputs of a step's parts side by side."""
    trace.findings.needs_order |= any(part.is_whole for part in parts)
    columns = [column for part in parts for column in part.columns]
    frame = _configured_frame(step)
    if frame is not None and all(part.container == frame for part in parts):
        return Table(columns, frame)
    type = trace.types.common(
        trace.types.common(
            (column.type for column in part.columns),
            interleaved=part.container == "pandas" and not is_sparse,
        )
        for part in parts
        if part.columns
    )
    if not is_sparse:
        return Table([column._replace(type=type) for column in columns], "array")
    type = trace.numeric_type(type)
    columns = [
        Column(column.source, trace.numbers(column), type, _stored(column, part))
        for part in parts
        for column in part.columns
    ]
    return Table(columns, "sparse")


def _stored(column: Column, part: Table) -> int | None:
    """A dense part loses its zeros."""
    return column.stored if part.container == "sparse" else column.node


def _select(trace: Trace, step: Any, table: Table) -> Table:
    keeps_frame = table.container == "pandas" and private.configured_output(step) != "default"
    return _select_from(trace, step, table, keeps_frame, private.SELECTORS_CHECK_FRAMES)


def _select_from(
    trace: Trace, step: Any, table: Table, keeps_frame: bool, checks_frame: bool
) -> Table:
    converted, tags = trace.as_array(table), tags_of(step)
    allow_nan = tags.input_tags.allow_nan if tags else (old_tags_of(step) or {})["allow_nan"]
    if not allow_nan and (checks_frame or not keeps_frame):
        trace.check_finite(converted.columns, allow_nan=False)
    table = table if keeps_frame else converted
    return Table([table.columns[i] for i in step.get_support(indices=True)], table.container)


def _power(trace: Trace, step: Any, table: Table) -> Table:
    curve = private.for_arrays(step)
    curve.standardize = False
    table = _POWER_CURVE(trace, curve, table, original=step)
    if not step.standardize:
        return table
    return _TRACERS[preprocessing.StandardScaler](trace, private.scaler_of(step), table)


_POWER_CURVE = probed(curves.power, by_logarithm=(True, False))
_TRACERS: dict[type, Callable[..., Table]] = {
    impute.SimpleImputer: imputers.simple,
    impute.MissingIndicator: imputers.indicator,
    preprocessing.StandardScaler: probed(scalers.standard, rounded=(True, False)),
    preprocessing.MinMaxScaler: probed(scalers.min_max),
    preprocessing.MaxAbsScaler: probed(scalers.max_abs),
    preprocessing.RobustScaler: probed(scalers.robust),
    preprocessing.Binarizer: scalers.binarizer,
    preprocessing.KBinsDiscretizer: scalers.bins,
    preprocessing.QuantileTransformer: probed(curves.quantile, narrow_probit=(True, False)),
    preprocessing.PowerTransformer: _power,
    preprocessing.FunctionTransformer: curves.function,
    preprocessing.OneHotEncoder: encoders.one_hot,
    preprocessing.OrdinalEncoder: encoders.numbering,
    preprocessing.TargetEncoder: encoders.numbering,
    SelectorMixin: _select,
}
