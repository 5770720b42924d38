"""Converts a whole model whose work is one tree operator."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from onnx import ModelProto, NodeProto

from fastforest._model import Plan, Task
from fastforest._sources.onnx.attributes import require
from fastforest._sources.onnx.graphs import (
    Graph,
    cast_target,
    dtype_of,
    is_zip_map,
    parse,
    width_of,
)
from fastforest._sources.onnx.operators import (
    Operand,
    check_arity,
    convert_operator,
    is_tree_operator,
    scores_dtype,
)


def from_bytes(content: bytes) -> Plan:
    """Convert the content of a model file."""
    return from_model(parse(content))


def from_model(model: object) -> Plan:
    """Convert a `ModelProto`. Around its operator may stand only nodes that do no arithmetic."""
    if not isinstance(model, ModelProto):
        raise TypeError(
            f"{type(model).__name__} is not a supported model: of onnx, fastforest takes a "
            "ModelProto"
        )
    graph = Graph(model)
    nodes = [graph.nodes[index] for index in graph.needed_for(v.name for v in graph.outputs)]
    operators = list(filter(is_tree_operator, nodes))
    if len(operators) != 1:
        raise _needs_session(f"its main graph has {len(operators)} tree operators")
    others = {
        str(node.op_type)
        for node in nodes
        if not (is_tree_operator(node) or graph.passes_on(node) or is_zip_map(node))
        and cast_target(node) is None
    }
    if others:
        raise _needs_session(f"it also computes {', '.join(sorted(others))}")
    operator = operators[0]
    check_arity(operator)
    operand = _operand(graph, operator)
    plan = convert_operator(operator, graph.ml_opset, operand)

    for cast in _casts_after(operator.output[-1], nodes):
        if cast.kind != "f" or not np.can_cast(scores_dtype(operator, operand), cast):
            raise _needs_session(f"it casts its scores to {cast}")
    if plan.task.classes:
        plan = replace(plan, task=_cast_labels(plan.task, operator.output[0], nodes))
    return plan


def refuse_estimator(model: object) -> NoReturn:
    """Raise the TypeError that stands in for a dialect."""
    raise TypeError(
        "an ONNX model has no estimator to stand in for: use fastforest.load or "
        "fastforest.onnx.InferenceSession"
    )


def _needs_session(reason: str) -> ValueError:
    return ValueError(
        f"the model's work must be one tree operator, but {reason}; run such a graph with "
        "fastforest.onnx.InferenceSession"
    )


def _operand(graph: Graph, operator: NodeProto) -> Operand:
    name, casts = operator.input[0], []
    while (node := graph.producer(name)) is not None:
        require(not is_zip_map(node), f"{operator.op_type} reads the maps of a ZipMap")
        if (cast := cast_target(node)) is not None:
            casts.append(cast)
        name = node.input[0]
    require(name in graph.declared and not graph.is_constant(name), "its trees read no input")
    declared = graph.declared[name].type
    if (given := dtype_of(declared)) is None:
        raise ValueError(f"its input {name!r} is not a tensor of float, double, int32 or int64")
    for cast in casts:
        if cast not in (np.float32, np.float64) or given.kind not in "if" or given == np.float16:
            raise _needs_session(f"it casts its input from {given} to {cast}")
    dtypes = [*casts, given]
    return Operand(dtypes[0], width_of(declared), np.dtype(np.float32) in dtypes)


def _casts_after(name: str, nodes: list[NodeProto]) -> list[np.dtype[Any]]:
    """The types that a value is cast to on its way to the outputs. `nodes` are in order."""
    names, casts = {name}, []
    for node in nodes:
        if node.input[0] in names:
            names.update(node.output)
            if (cast := cast_target(node)) is not None:
                casts.append(cast)
    return casts


def _cast_labels(task: Task, name: str, nodes: list[NodeProto]) -> Task:
    (labels,) = task.classes
    for cast in _casts_after(name, nodes):
        if (cast.kind == "O") != (labels.dtype.kind == "O") or labels.dtype.kind == "f":
            raise _needs_session(f"it casts its labels from {labels.dtype} to {cast}")
        with np.errstate(over="ignore"):
            labels = labels.astype(cast)
    return replace(task, classes=(labels,))
