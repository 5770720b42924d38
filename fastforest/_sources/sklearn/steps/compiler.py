"""Compiles the steps in front of each forest of a plan, as far as they can be."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from fastforest._model import Conversion, Plan, Schema, ValueRules
from fastforest._model.plan import Uncompiled
from fastforest._model.steps import CONTAINERS, Container, Steps
from fastforest._sources.sklearn.steps.features import features_of
from fastforest._sources.sklearn.steps.structure import trace_step
from fastforest._sources.sklearn.steps.tables import (
    ContainerRefusedError,
    Findings,
    NotCompiledError,
    Trace,
)
from fastforest._steps.attaching import attach
from fastforest._steps.builder import Traced


def compile_steps(plan: Plan) -> Plan:
    """Return `plan` with only those steps left uncompiled that must be."""
    groups: dict[object, list[Plan]] = {}
    for leaf in plan.leaves:
        if leaf.uncompiled:
            steps = tuple(id(step.transformer) for step in leaf.uncompiled)
            # Where LightGBM's lists of categories belong depends on the forest.
            alone = id(leaf) if leaf.schema.ordered_categories else None
            groups.setdefault((steps, repr(leaf.schema), alone), []).append(leaf)
    compiled = {
        id(leaf): result
        for leaves in groups.values()
        for leaf, result in zip(leaves, _compile_suffix(leaves), strict=True)
    }
    return plan.map_leaves(lambda leaf: compiled.get(id(leaf), leaf))


def _compile_suffix(plans: list[Plan]) -> Iterator[Plan]:
    """Compile the last steps of bare models that have the same steps and the same schema."""
    steps, first, reason = plans[0].uncompiled, 0, ""
    while first < len(steps):
        try:
            plans = _compile(plans, steps[first:])
            break
        except NotCompiledError as error:
            first += error.position + 1
            label = error.step or steps[first - 1].label
            reason = f"the step {label} cannot be compiled: {error}"
    # Copied, so that fitting the pipeline again changes nothing here.
    left = tuple(
        step._replace(transformer=copy.deepcopy(step.transformer), reason=reason)
        for step in steps[:first]
    )
    return (replace(plan, uncompiled=left) for plan in plans)


def _compile(plans: list[Plan], steps: Sequence[Uncompiled]) -> list[Plan]:
    n_columns, names = _columns_of(steps, plans[0].schema)
    findings, refusals = Findings(), []
    traces: dict[Container, Traced] = {}
    for container in CONTAINERS:
        trace, position = Trace(findings), 0
        try:
            table = trace.start(container, n_columns)
            for position, step in enumerate(steps):  # noqa: B007 (the handler reads it)
                table = trace_step(trace, step.name, step.transformer, table)
            traces[container] = Traced(trace.builder, features_of(trace, plans, table))
            sources = [column.source for column in table.columns]
        except ContainerRefusedError as refusal:
            refusals.append((container, str(refusal)))
        except NotCompiledError as error:
            if container != "sparse":
                error.position = position
                raise
            refusals.append((container, f"This pipeline takes no sparse data: {error}."))
    if not traces:
        raise NotCompiledError(refusals[0][1])

    forests, programs, players = attach([plan.forest for plan in plans], traces, sources)
    by_name = names is not None and not findings.needs_order
    schema = Schema(
        values=ValueRules(n_features=n_columns, dtype="float64"),
        conversion=Conversion(check_array=True, columns_by_name=by_name, arrays_hold_codes=False),
        feature_names=names,
        feature_categories=tuple(
            (c, tuple(v)) for c, v in sorted(findings.categories.items()) if v
        ),
        unseen_category="by_steps",
    )
    compiled = Steps(
        programs=programs,
        refusals=tuple(refusals),
        players=players,
        dtypes=tuple(map(findings.dtype_of, range(n_columns))),
        ignored_columns=tuple(c for c in range(n_columns) if by_name and c not in findings.picked),
        strict_columns=tuple(sorted(findings.strict)),
        category_columns=tuple(sorted(findings.encoded)),
        names=tuple(findings.names),
        absent_is_missing=plans[0].schema.conversion.sparse == "missing",
    )
    return [
        Plan(schema=schema, steps=compiled, forests=(forest,), task=plan.task)
        for plan, forest in zip(plans, forests, strict=True)
    ]


def _columns_of(steps: Sequence[Uncompiled], last: Schema) -> tuple[int, tuple[str, ...] | None]:
    """Return the number and the names of the columns. A step that kept neither changes neither."""
    for step in steps:
        fitted: Any = step.transformer
        if (count := getattr(fitted, "n_features_in_", None)) is not None:
            names = getattr(fitted, "feature_names_in_", None)
            return int(count), None if names is None else tuple(map(str, names))
    return last.n_features, last.feature_names
