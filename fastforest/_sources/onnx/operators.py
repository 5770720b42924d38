"""Converts one tree operator into a `Plan`."""

from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto

from fastforest._model import Conversion, Plan, Reading, Schema, SourceTrees, ValueRules, build_plan
from fastforest._model.limits import check_limit
from fastforest._sources.onnx.attributes import ML_DOMAIN, Attributes, UnsupportedError, require
from fastforest._sources.onnx.leaves import collect_votes, lay_out
from fastforest._sources.onnx.merging import refuse_lossy_merges
from fastforest._sources.onnx.nodes import Nodes, read_indexed_nodes, read_keyed_nodes
from fastforest._sources.onnx.scores import (
    Precision,
    classifier_rules,
    read_labels,
    regressor_rules,
)
from fastforest._sources.onnx.splits import to_splits
from fastforest._sources.onnx.unfolding import unfold

_TREE_OPERATORS = ("TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor")
_PRECISIONS: dict[str, Precision] = {
    "float32": "float32",
    "float64": "float64",
    "int32": "float32",
    "int64": "float32",
}


class Operand(NamedTuple):
    """What is known of the tensor that an operator reads."""

    dtype: np.dtype[Any]
    width: int | None = None
    """If unknown, the forest takes as many features as its splits need."""
    was_float32: bool = False
    """The values were float32 before a cast widened them."""


def is_tree_operator(node: NodeProto) -> bool:
    return node.domain == ML_DOMAIN and node.op_type in _TREE_OPERATORS


def check_arity(node: NodeProto) -> None:
    n_outputs = 2 if node.op_type == "TreeEnsembleClassifier" else 1
    require(
        len(node.input) == 1 and node.input[0] and len(node.output) == n_outputs,
        f"{node.op_type} must have 1 input and {n_outputs} output(s)",
    )


def scores_dtype(node: NodeProto, operand: Operand) -> np.dtype[Any]:
    return operand.dtype if node.op_type == "TreeEnsemble" else np.dtype(np.float32)


def count_trees(node: NodeProto) -> int:
    """Return the number of an operator's trees, if they are numbered in order, as is usual."""
    for item in node.attribute:
        if item.name == "tree_roots":
            return max(len(item.ints), 1)
        if item.name == "nodes_treeids" and item.ints:
            return abs(int(item.ints[-1] - item.ints[0])) + 1
    return 1


def convert_operator(node: NodeProto, opset: int, operand: Operand) -> Plan:
    """Return the plan of an operator. `opset` is the model's version of ai.onnx.ml."""
    attributes = Attributes(node, opset)
    return convert_nodes(node, attributes, read_nodes(node, attributes, operand), operand)


def read_nodes(node: NodeProto, attributes: Attributes, operand: Operand) -> Nodes:
    """Return the nodes of an operator's trees."""
    is_indexed = node.op_type == "TreeEnsemble"
    dtype = _PRECISIONS.get(operand.dtype.name)
    if dtype is None or (is_indexed and operand.dtype != dtype):
        raise UnsupportedError(f"{node.op_type} on {operand.dtype} input is not supported")
    if is_indexed:
        return read_indexed_nodes(attributes, dtype)
    vote = "class" if node.op_type == "TreeEnsembleClassifier" else "target"
    return read_keyed_nodes(attributes, dtype, vote)


def convert_nodes(node: NodeProto, attributes: Attributes, nodes: Nodes, operand: Operand) -> Plan:
    """Return the plan of an operator whose trees have been read."""
    is_classifier = node.op_type == "TreeEnsembleClassifier"
    is_indexed, dtype = node.op_type == "TreeEnsemble", _PRECISIONS[operand.dtype.name]
    labels = read_labels(attributes) if is_classifier else None
    n_outputs = attributes.integer("n_targets", 0) if labels is None else len(labels)
    check_limit("outputs", n_outputs)
    require(n_outputs > 0, "n_targets is absent or not positive")
    voted = nodes.votes.outputs
    require(
        np.all((voted >= 0) & (voted < n_outputs)), "a weight's class or target is out of range"
    )

    refuse_lossy_merges(nodes, dtype)
    splits = to_splits(nodes)
    trees = unfold(splits.children, nodes.roots)
    ballot = collect_votes(nodes, trees, n_outputs)
    if labels is None:
        rules = regressor_rules(attributes, ballot, dtype, rounds=not is_indexed)
    else:
        rules = classifier_rules(attributes, ballot, dtype, labels, nodes.votes)
    values, tree_outputs = lay_out(rules.ballot, trees, rules.scoring.n_outputs, rules.blank)

    sources = trees.sources
    features = nodes.features[sources]
    value_rules = ValueRules(
        n_features=operand.width or int(features[trees.children[:, 0] >= 0].max(initial=0)) + 1,
        dtype="float32" if operand.was_float32 else dtype,
        category_rounding="trunc" if splits.truncates else "none",
    )
    conversion = Conversion(
        allow_empty=True, takes_frame_codes=splits.truncates, open_width=operand.width is None
    )
    source_trees = SourceTrees(
        starts=trees.starts,
        left=trees.children[:, 0],
        right=trees.children[:, 1],
        feature=features,
        threshold=splits.thresholds[sources],
        missing_left=splits.missing_left[sources],
        value=values,
        reading=splits.is_set[sources] * np.uint8(Reading.CATEGORY),
    )
    return build_plan(
        [source_trees],
        Schema(values=value_rules, conversion=conversion),
        rules.scoring,
        rules.task,
        tree_outputs=tree_outputs,
        node_ids=nodes.ids[sources],
        sets=splits.sets,
    )
