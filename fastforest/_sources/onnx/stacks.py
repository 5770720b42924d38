"""Makes one forest of the sum, mean or concatenation of operators that each hold a lone tree.

Converters write bagging, AdaBoost and isolation forests that way. All that lies between a tree and
that node depends only on the leaf, so it becomes the leaf's value.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, helper

from fastforest._engine.driver.links import Linker
from fastforest._model import Plan, Scoring, Task
from fastforest._sources.onnx.attributes import JoinedAttributes, expect
from fastforest._sources.onnx.graphs import Graph
from fastforest._sources.onnx.leaf_tables import LeafTables, Table, can_tabulate
from fastforest._sources.onnx.nodes import Mode
from fastforest._sources.onnx.operators import (
    Operand,
    check_arity,
    convert_nodes,
    count_trees,
    is_tree_operator,
    read_nodes,
)

_Aggregate = Literal["sum", "mean"]
_FEWEST_TREES = 4
_SHARED = -1
"""Owns the values that no tree can change."""


class Logarithm(Protocol):
    """onnxruntime's `Log`. It gives other bits for the items that its vectors leave over."""

    def __call__(self, values: NDArray[Any]) -> NDArray[Any]:
        """Take the first half of `values` through the vectors, and the second as left over."""

    def count_left_over(self, n_items: int) -> int:
        """Return how many items at the end of a call are left over."""


class Stack(NamedTuple):
    node: NodeProto
    """The `Sum` or `Concat` that has an input from each tree."""
    source: str
    """The value that all the trees read."""
    operators: list[NodeProto]
    columns: list[NDArray[Any] | None]
    """Those of `source` that a `Gather` picks for each tree, if one does."""
    is_averaged: bool = False
    """The stack ends after `node`, with a `ReduceMean` over the first axis."""


class Converted(NamedTuple):
    plan: Plan
    finish: Callable[[NDArray[Any]], NDArray[Any]] | None
    """Makes the stack's output of the plan's scores, unless they are that already."""


def find_stacks(graph: Graph) -> dict[int, Stack]:
    """Return what look like stacks, by the index of the node that ends each."""
    owners: dict[str, int] = dict.fromkeys(graph.constants, _SHARED)
    stacks: dict[int, Stack] = {}
    for index in graph.needed_for(value.name for value in graph.outputs):
        node, found = graph.nodes[index], [owners.get(name) for name in graph.reads[index]]
        trees = [owner for owner in found if owner is not None and owner != _SHARED]
        if is_tree_operator(node):
            if node.op_type != "TreeEnsemble" and count_trees(node) == 1:
                check_arity(node)
                owners.update(dict.fromkeys(node.output, index))
        elif None not in found and len(set(trees)) <= 1 and can_tabulate(node):
            owners[node.output[0]] = trees[0] if trees and node.op_type != "Shape" else _SHARED
        elif _is(node, "Sum", "Concat") and len(set(trees)) == len(found) >= _FEWEST_TREES:
            operators = [graph.nodes[tree] for tree in trees]
            sources, columns = zip(*(_source_of(graph, op) for op in operators), strict=True)
            if len(set(sources)) == len({op.op_type for op in operators}) == 1:
                stacks[index] = Stack(node, sources[0], operators, list(columns))
        elif _is(node, "ReduceMean") and _drops_first_axis(graph, node):
            stack = stacks.get(graph.producer_of(node.input[0]))  # type: ignore[arg-type]
            if stack and stack.node.op_type == "Concat" and not stack.is_averaged:
                stacks[index] = stack._replace(is_averaged=True)
    return stacks


def _is(node: NodeProto, *op_types: str) -> bool:
    is_standard = node.op_type in op_types and node.domain in ("", "ai.onnx")
    return is_standard and len(node.output) == 1 and len(node.input) > 0


def _drops_first_axis(graph: Graph, node: NodeProto) -> bool:
    options = {item.name: helper.get_attribute_value(item) for item in node.attribute}
    if len(node.input) == 2 and node.input[1] in graph.constants:
        options["axes"] = graph.constant(node.input[1]).tolist()
    return options == {"axes": [0], "keepdims": 0}


def _source_of(graph: Graph, operator: NodeProto) -> tuple[str, NDArray[Any] | None]:
    node = graph.producer(operator.input[0])
    if node is not None and _is(node, "Gather"):
        picks_columns = [(item.name, item.i) for item in node.attribute] == [("axis", 1)]
        if picks_columns and len(node.input) == 2 and node.input[1] in graph.constants:
            return node.input[0], graph.constant(node.input[1])
    return operator.input[0], None


def convert_stack(graph: Graph, stack: Stack, operand: Operand, log: Logarithm) -> Converted:
    """Return the plan for a stack, or raise a ValueError if its operators must stay apart."""
    try:
        with np.errstate(all="raise"):
            plan = _join_trees(graph, stack, operand)
            tables, n_copies = _tabulate(graph, stack, plan, log)
            is_nested = tables[0].is_nested
            if stack.node.op_type == "Sum":
                expect(not is_nested)
                return _added(plan, tables, n_copies, log, "sum")
            expect([(a.name, a.i) for a in stack.node.attribute] == [("axis", 1 - is_nested)])
            if stack.is_averaged:
                expect(is_nested)
                return _added(plan, tables, n_copies, log, "mean")
            expect(n_copies == 1)
            return _concatenated(plan, tables)
    except (FloatingPointError, IndexError, KeyError, TypeError) as error:
        raise ValueError(error) from None


def _join_trees(graph: Graph, stack: Stack, operand: Operand) -> Plan:
    """Return a plan of all the trees, in which each has the rules that it would have alone."""
    first = stack.operators[0]
    attributes = JoinedAttributes(stack.operators, graph.ml_opset)
    expect(operand.dtype == np.float32 and not len(attributes.reals("base_values", np.float32)))
    nodes = read_nodes(first, attributes, operand)
    by_tree = np.split(nodes.features, nodes.roots[1:])
    for features, columns in zip(by_tree, stack.columns, strict=True):
        if columns is not None:
            expect(columns.ndim == 1 and min(features.min(), columns.min()) >= 0)
            expect(operand.width is None or columns.max() < operand.width)
            features[:] = columns[features]

    # An operator's rules depend on which outputs get votes, and on the signs of a class's.
    votes, n_voted = nodes.votes, len(set(nodes.votes.outputs.tolist()))
    n_votes = np.bincount(votes.nodes, minlength=len(nodes.modes))
    expect(np.array_equal(n_votes, n_voted * (nodes.modes == Mode.LEAF)))
    expect(first.op_type == "TreeEnsembleRegressor" or votes.weights.min() >= 0)
    plan = convert_nodes(first, attributes, nodes, operand)
    scoring, values = plan.forest.scoring, plan.forest.leaf_values
    expect(scoring.aggregate == "sum" and scoring.base is None)
    expect(values.shape[1] == scoring.n_outputs)
    return plan


def _tabulate(graph: Graph, stack: Stack, plan: Plan, log: Logarithm) -> tuple[list[Table], int]:
    """Return a table for each input of the stack's node, and how many times it lists the leaves."""
    forest = plan.forest
    outputs = [Linker(forest.scoring)(forest.leaf_values)]
    expect(np.isfinite(outputs[0]).all())
    outputs[:0] = [own.take(plan.task.winners(forest.leaf_values)) for own in plan.task.classes]
    known = {name for operator in stack.operators for name in operator.output}
    between = [graph.nodes[index] for index in graph.needed_for(stack.node.input, known)]
    n_copies = 1 + any(node.op_type == "Log" for node in between)

    starts, tables = forest.leaf_starts.tolist(), LeafTables(graph, {}, log)
    for operator, start, stop in zip(stack.operators, starts, starts[1:], strict=False):
        for name, values in zip(operator.output, outputs, strict=True):
            tables.tables[name] = Table(np.concatenate([values[start:stop]] * n_copies))
    for node in between:
        expect(can_tabulate(node))
        tables.add(node)
    found = [tables.tables[name] for name in stack.node.input]
    expect([len(rows) for rows, _ in found] == (n_copies * np.diff(starts)).tolist())
    expect(len({(rows.dtype, rows.shape[1:], is_nested) for rows, is_nested in found}) == 1)
    return found, n_copies


def _added(
    plan: Plan, tables: list[Table], n_copies: int, log: Logarithm, aggregate: _Aggregate
) -> Converted:
    """Each copy of the leaves has outputs of its own. onnxruntime too adds in order."""
    row_shape, width = tables[0].rows.shape[1:], tables[0].rows[0].size
    values = np.concatenate([np.hstack([*rows.reshape(n_copies, -1, width)]) for rows, _ in tables])
    # Only negative zeros add up to one, and whether they do differs within onnxruntime.
    expect(values.dtype == np.float32 and not all(map(_has_negative_zero, tables)))

    def finish(sums: NDArray[Any]) -> NDArray[Any]:
        if n_copies > 1:
            start = len(sums) - log.count_left_over(len(sums))
            sums = np.concatenate([sums[:start, :width], sums[start:, width:]])
        return sums.reshape(len(sums), *row_shape)

    plan = _with_leaves(plan, values, np.zeros(len(tables), np.int32), aggregate)
    return Converted(plan, None if n_copies == len(row_shape) == 1 else finish)


def _has_negative_zero(table: Table) -> bool:
    return bool(np.signbit(table.rows[table.rows == 0]).any())


def _concatenated(plan: Plan, tables: list[Table]) -> Converted:
    """Each tree has an output of its own, which is the number of its leaf in the forest."""
    table, is_nested = np.concatenate([rows for rows, _ in tables]), tables[0].is_nested
    expect(len(table) <= 2**24 and table.dtype.kind != "O")
    row_shape = () if is_nested else (len(tables) * table.shape[1], *table.shape[2:])

    def finish(leaves: NDArray[Any]) -> NDArray[Any]:
        if is_nested:
            return np.asarray(table.take(leaves.T.astype(np.intp, order="C"), 0))
        return np.asarray(table.take(leaves.astype(np.intp), 0)).reshape(len(leaves), *row_shape)

    numbers = np.arange(len(table), dtype=np.float32)[:, None]
    outputs = np.arange(len(tables), dtype=np.int32)
    return Converted(_with_leaves(plan, numbers, outputs, "sum"), finish)


def _with_leaves(
    plan: Plan, values: NDArray[Any], tree_outputs: NDArray[np.int32], aggregate: _Aggregate
) -> Plan:
    n_outputs = int(tree_outputs[-1]) + values.shape[1]
    scoring = Scoring(
        n_outputs=n_outputs, dtype="float32", aggregate=aggregate, keep_output_axis=True
    )
    forest = replace(plan.forest, scoring=scoring, leaf_values=values, tree_outputs=tree_outputs)
    return replace(plan, forests=(forest,), task=Task())
