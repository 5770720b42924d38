"""The registry of source libraries. All that is known of one is in the folder of its name."""

import functools
import importlib
from dataclasses import replace
from typing import TYPE_CHECKING

from fastforest._model import Plan
from fastforest._model.libraries import package_of
from fastforest._sources.pipelines import PREDICTING, is_pipeline, take_apart, unfrozen
from fastforest._sources.source import Source
from fastforest._sources.subclasses import refuse_overrides

if TYPE_CHECKING:
    from fastforest._sources.dialect import Dialect

# scikit-learn comes last, because the estimators of the other libraries inherit from its classes.
_LIBRARIES = ("lightgbm", "xgboost", "catboost", "onnx", "quantile_forest", "sklearn")

__all__ = [
    "all_sources",
    "dialect_of",
    "source_of",
    "supported_source",
    "to_plan",
    "to_uncompiled_plan",
    "unfrozen",
]


@functools.cache
def all_sources() -> tuple[Source, ...]:
    """Return each library's entry. That imports none of the libraries."""
    return tuple(importlib.import_module(f"{__name__}.{name}").SOURCE for name in _LIBRARIES)


def to_plan(model: object) -> Plan:
    """Convert a fitted model of any supported library, and compile what it can of its steps."""
    plan = to_uncompiled_plan(model)
    if not any(leaf.uncompiled for leaf in plan.leaves):
        return plan
    from fastforest._sources.sklearn.steps.compiler import compile_steps

    return compile_steps(plan)


def to_uncompiled_plan(model: object) -> Plan:
    """Do the same for a member of another model, whose steps are compiled with that model's."""
    steps, last, unseen = take_apart(model)
    source = supported_source(last)
    plan: Plan = source.load(source.converter)(last)
    if unseen:
        plan = plan.with_unseen_category("refuse" if unseen == "error" else "missing")
    if (steps or is_pipeline(model)) and plan.task.kind == "classification" and plan.forests:
        # A pipeline is scikit-learn's, so it predicts a column for each class.
        plan = replace(plan, task=replace(plan.task, both_probabilities=not plan.raw_shape))
    return plan.after(*steps) if steps else plan


def dialect_of(model: object) -> "Dialect":
    """Return the dialect of a model, fitted or not. An unsupported model gets a TypeError."""
    steps, model, _ = take_apart(model)
    source = supported_source(model)
    dialect: Dialect = source.load(source.dialect)(model)
    if steps:
        dialect.optional_methods -= {"decision_path"}
    return dialect


def source_of(model: object) -> Source | None:
    """Return the library that the class of `model` comes from, if any."""
    packages = {package_of(base) for base in type(model).__mro__}
    return next((source for source in all_sources() if source.package in packages), None)


def supported_source(model: object) -> Source:
    """Return the library of `model`, or raise unless that library's own code makes its answers."""
    source = source_of(model)
    if isinstance(model, type):
        raise TypeError(f"expected a model, not the class {model.__name__} itself")
    if source is None:
        raise TypeError(
            f"{type(model).__name__} is not a supported model: fastforest takes the tree models "
            f"of {', '.join(_LIBRARIES)}, and fastforest.load also takes the path of a model file"
        )
    refuse_overrides(model, PREDICTING, source.package)
    return source
