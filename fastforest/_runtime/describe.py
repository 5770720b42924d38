"""Describes a model as JSON data, from which a client can be written."""

import datetime
import math
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs import Feature
from fastforest._model import Task
from fastforest._model.head import Output
from fastforest._runtime.input_features import InputFeatures
from fastforest._runtime.labels import split_targets
from fastforest._runtime.model import Model

# The strictest comes first, since one member that refuses a value is enough.
_UNSEEN_RULES = {"refuse": "error", "by_steps": "steps", "missing": "missing"}
_METHODS: dict[str, Output] = {"predict": "prediction", "classify": "labels"}


def describe(model: Model) -> dict[str, Any]:
    """Return the inputs, steps, trees, kernels and outputs of `model`."""
    parts, inputs = _scoring_models(model), InputFeatures.as_far_as_known(model)
    needed, rules = set(inputs.needed), {part.schema.unseen_category for part in parts}
    return {
        "inputs": [_input(own, index in needed) for index, own in enumerate(inputs.features)],
        "unseen_categories": next(name for rule, name in _UNSEEN_RULES.items() if rule in rules),
        "steps": _steps(model),
        "trees": _trees(parts),
        "kernels": _kernels(parts),
        "outputs": _outputs(model),
    }


def classes_of(task: Task) -> Any:
    """Return a copy of the labels: an array, a list with one per target, or None."""
    if task.kind != "classification" or not task.classes:
        return None
    copies = [classes.copy() for classes in task.classes]
    return copies[0] if len(copies) == 1 else copies


def _scoring_models(model: Model) -> list[Model]:
    return [part for member in model.members for part in _scoring_models(member)] or [model]


def _input(feature: Feature, is_required: bool) -> dict[str, Any]:
    categories = feature.categories
    return {
        "name": feature.name,
        "kind": feature.kind,
        "dtype": feature.dtype,
        "categories": None if categories is None else to_json(categories),
        "nullable": feature.nullable,
        "required": is_required,
    }


def _steps(model: Model) -> list[dict[str, Any]]:
    """List what runs before and after the trees, in order."""
    plan = model.plan
    places = {step.label: "scikit-learn" for step in plan.uncompiled}
    places |= dict.fromkeys(plan.steps.names if plan.steps else (), "fastforest")
    steps: list[dict[str, Any]] = [{"name": name, "runs_in": at} for name, at in places.items()]
    for member in model.members:
        steps += [step for step in _steps(member) if step not in steps or "n_members" in step]
    if model.members:
        formula = model.plan.head.get("prediction") or next(iter(model.plan.head.values()))
        operations = [each for term in formula.terms for each in term.operations]
        names = dict.fromkeys(each.name for each in (*operations, *formula.operations))
        steps.append(
            {"name": "combine", "n_members": len(model.members), "operations": list(names)}
        )
    return steps


def _trees(parts: list[Model]) -> dict[str, Any]:
    forests = [part.engine.forest for part in parts]
    return {
        "n_forests": len(forests),
        "n_trees": sum(forest.n_trees for forest in forests),
        "n_iterations": sum(forest.n_iterations for forest in forests),
        "n_nodes": sum(len(forest.nodes) for forest in forests),
        "n_leaves": sum(len(forest.leaf_ids) for forest in forests),
        "bytes": sum(forest.nbytes for forest in forests),
    }


def _kernels(parts: list[Model]) -> dict[str, Any]:
    """Count the trees that each kernel takes, in small calls and in batches."""
    counts: dict[str, Counter[str]] = {"across": Counter(), "sweep": Counter()}
    for part in parts:
        for route, counter in counts.items():
            layouts = part.engine.layouts
            counter.update(layouts.tree_counts(route if route in layouts.routes else "walk"))
    return {
        "instruction_set": parts[0].engine.settings.isa,
        "few_rows": to_json(counts["across"]),
        "batches": to_json(counts["sweep"]),
        "bytes": sum(part.engine.layouts.nbytes for part in parts),
        "tuned": parts[0].tuned is not None,
    }


def _outputs(model: Model) -> dict[str, Any]:
    task, head = model.task, model.plan.head
    outputs = {"task": task.kind, "classes": to_json(classes_of(task))}
    if not model.members:
        outputs["link"] = model.engine.forest.scoring.link
    for method, output in _METHODS.items():
        exists = output in head if head else output == "prediction" or task.kind != "regression"
        outputs[method] = _array(model.scorer(output).example) if exists else None
    if len(task.classes) > 1 and outputs["predict"]:
        parts = split_targets(model.scorer("prediction").example, task)
        outputs["predict"] = [_array(part) for part in parts]
    return outputs


def _array(example: NDArray[Any]) -> dict[str, Any]:
    dtype = "str" if example.dtype.kind == "U" else example.dtype.name
    return {"shape": [None, *example.shape[1:]], "dtype": dtype}


def to_json(value: Any) -> Any:
    """Return `value` in JSON's types. What JSON lacks becomes the text that a record may hold."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "mM":
        value = value.tolist()
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [to_json(item) for item in value]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    return value if isinstance(value, str | int | None) else str(value)
