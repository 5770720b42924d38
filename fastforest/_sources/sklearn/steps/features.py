"""Hands the last table of a pipeline to a tree model, by the rules of that model's library."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fastforest._model import Plan, Schema
from fastforest._model.placing import place_lists
from fastforest._model.steps import Op, ValueType
from fastforest._sources.sklearn.steps.categories import by_value, is_marker, places_among
from fastforest._sources.sklearn.steps.tables import (
    Column,
    ContainerRefusedError,
    NotCompiledError,
    Table,
    Trace,
)
from fastforest._steps.builder import LARGEST, Node
from fastforest._steps.types import Type

# Anything larger is rounded to infinity.
_LARGEST = {"float64": LARGEST, "float32": math.nextafter(2.0**128 - 2.0**103, 0)}


def features_of(trace: Trace, plans: Sequence[Plan], table: Table) -> list[Node]:
    """Return the node of each feature of bare models with one schema, and add their checks."""
    schema, builder = plans[0].schema, trace.builder
    values, conversion, is_sparse = schema.values, schema.conversion, table.container == "sparse"
    if len(table.columns) != schema.n_features:
        raise NotCompiledError("the model was not fitted on the columns that it gives")
    if any(plan.forest.scoring.base_of_rows is not None for plan in plans):
        raise NotCompiledError("the model passes its output on to a custom init estimator")
    if is_sparse and conversion.sparse == "refuse":
        raise ContainerRefusedError("Sparse data was passed for X, but dense data is required.")
    trace.findings.needs_order |= table.is_whole and not conversion.columns_by_name
    trace.findings.picked.update(column.source for column in table.columns)
    trace.step = "This model"
    # scikit-learn's trees take NaN only in dense input, unless they check nothing at all.
    refuses_nan = is_sparse and conversion.check_array and not values.allow_infinity
    categories, nodes = _categories(plans[0], table), []
    used = {feature for plan in plans for feature in plan.forest.used_features.tolist()}
    common = trace.types.common(column.type for column in table.columns)
    for feature, column in enumerate(table.columns):
        if feature in categories:
            nodes.append(_codes(trace, column, categories[feature], schema))
            continue
        if feature in schema.hashed_features:
            nodes.append(_hashes(trace, column))
            continue
        node = trace.numbers(column)
        if refuses_nan or not values.allow_nan:
            builder.refuse_nan(node, "Input X contains NaN. This model does not accept it here.")
        if not values.allow_infinity:
            message = f"Input X contains infinity or a value too large for dtype('{values.dtype}')."
            builder.refuse_above(node, _LARGEST[values.dtype], message)
        # Even trees without a split are given one feature.
        if feature not in (used or [0]):
            nodes.append(builder.constant(0))
            continue
        node = builder.apply(Op.CAST, node, type=_rounding(trace, schema, table, column, common))
        if is_sparse and conversion.sparse_nan_goes_right:
            node = builder.apply(Op.FILL, node, math.inf)
        if is_sparse and conversion.sparse == "missing" and column.stored is not None:
            node = builder.apply(Op.WHERE, column.stored, node, math.nan)
        nodes.append(node)
    return nodes


def _rounding(trace: Trace, schema: Schema, table: Table, column: Column, common: Type) -> Type:
    """Return the type that the model rounds a column to, where the engine would not."""
    if schema.dtype == "float32":
        by_column = table.is_frame and not schema.conversion.check_array
        return trace.types.mapped(column.type if by_column else common, _single_for, "iu")
    if not schema.conversion.integers_as_float32 or table.is_frame:
        return trace.types.float64
    kinds = "iu" if schema.conversion.objects_as_float64 else "iuO"
    return trace.types.mapped(common, _single_for, kinds)


def _single_for(own: ValueType, kinds: str) -> Any:
    return np.float32 if own.dtype.kind in kinds else np.float64


def _categories(plan: Plan, table: Table) -> dict[int, tuple[Any, ...]]:
    """Return the categories of the features that the model itself codes."""
    schema = plan.schema
    if schema.conversion.arrays_hold_codes and not table.is_frame:
        return {}
    if schema.lost_categories:
        raise NotCompiledError("the model's library garbled the categories that it hands on")
    if not schema.ordered_categories:
        return dict(schema.feature_categories)
    computed = [feature for feature, column in enumerate(table.columns) if column.fills != ()]
    placing = place_lists(schema, plan.forest, plain=computed)
    if placing.in_doubt:
        raise NotCompiledError("the model does not record which of its columns were categories")
    # An unused feature may be anything.
    return {feature: known[0] or () for feature, known in placing.readings.items()}


def _codes(trace: Trace, column: Column, known: tuple[Any, ...], schema: Schema) -> Node:
    places, builder = places_among(trace, column, known), trace.builder
    if schema.unseen_category == "refuse":
        if column.fills is not None:
            trace.findings.strict.add(column.source)
        is_unseen = builder.look_up(places, [0, 1, *[0] * len(known)])
        builder.refuse_above(is_unseen, 0.0, "X holds a category unseen in training.")
    return builder.look_up(places, [math.nan, math.nan, *range(len(known))])


def _hashes(trace: Trace, column: Column) -> Node:
    """Return the hashes of a column that the model takes for text or integers."""
    builder = trace.builder
    if column.fills is None:
        values = builder.values_of(column.node)
        if values is None or any(value % 1 for value in values):
            raise NotCompiledError("the model hashes the numbers that it computes")
        hashes = builder.hashes_of(list(map(int, values)))
        places = builder.apply(Op.FIND, column.node, table=values)
        node = builder.look_up(places, [math.nan, math.nan, *hashes])
    else:
        node, trace.findings.dtypes[column.source] = builder.hash(column.source), "object"
        for count, (marker, fill) in enumerate(column.fills):
            if not isinstance(fill, str | int):
                raise NotCompiledError(f"it fills in {fill!r}, which the model cannot hash")
            before = column._replace(fills=column.fills[:count])
            is_filled = by_value(trace, before, [marker], partial(is_marker, marker=marker))
            node = builder.apply(Op.WHERE, is_filled, builder.hashes_of([fill])[0], node)
    builder.refuse_nan(node, "This model's categories must be text or integers, and not missing.")
    return node
