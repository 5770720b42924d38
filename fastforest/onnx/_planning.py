"""Cuts a graph into steps: tree operators, the glue around them, and stages for onnxruntime."""

import contextlib
import warnings
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import ModelProto, NodeProto, TypeProto, helper

from fastforest._model import Plan
from fastforest._predictor import Predictor
from fastforest._runtime import Model
from fastforest._sources.onnx.attributes import Attributes, UnsupportedError
from fastforest._sources.onnx.graphs import (
    Graph,
    cast_target,
    dtype_of,
    is_zip_map,
    nested_nodes,
    subgraphs_of,
    width_of,
)
from fastforest._sources.onnx.operators import (
    Operand,
    check_arity,
    convert_operator,
    is_tree_operator,
    scores_dtype,
)
from fastforest._sources.onnx.scores import read_labels
from fastforest.onnx._fallback import RuntimeLogarithm
from fastforest.onnx._maps import ZipMap
from fastforest.onnx._steps import Function, Stage, Step, operator_steps, trees_step
from fastforest.onnx._values import read_type, tensor_type

if TYPE_CHECKING:
    from fastforest._sources.onnx.columns import ColumnTracer
    from fastforest._sources.onnx.stacks import Stack
    from fastforest._steps.feeds import FeedReader

MOST_OPERATORS = 2**14


def plan_graph(graph: Graph, open_session: Callable[[bytes], Any], n_jobs: int | None) -> "Planner":
    """Return the planned graph, with its stacks of lone trees as forests if they all convert."""
    _warn_of_nested_operators(graph)
    if (count := sum(map(is_tree_operator, graph.nodes))) > MOST_OPERATORS:
        raise ValueError(f"it has {count:,} tree operators; the limit is {MOST_OPERATORS:,}")
    if count > 1:
        from fastforest._sources.onnx.stacks import find_stacks

        # The operators of a stack that is refused go one by one, and raise any error themselves.
        with contextlib.suppress(ValueError):
            if stacks := find_stacks(graph):
                shortened = graph.with_reads({i: [stack.source] for i, stack in stacks.items()})
                return Planner(shortened, open_session, n_jobs, stacks, graph)
    return Planner(graph, open_session, n_jobs, {}, graph)


class Planner:
    """Fills `steps` in the order in which they run. Each node goes in the first that needs it.

    In `graph`, the nodes of `stacks` read what their trees do. In `whole`, they are as given.
    """

    def __init__(
        self,
        graph: Graph,
        open_session: Callable[[bytes], Any],
        n_jobs: int | None,
        stacks: "Mapping[int, Stack]",
        whole: Graph,
    ) -> None:
        self._graph, self._open_session, self._n_jobs = graph, open_session, n_jobs
        self.stacks, self._whole = stacks, whole
        self._results = {value.name: value for value in graph.outputs}
        order = graph.needed_for(self._results)
        self._readers: defaultdict[str, set[int]] = defaultdict(set)
        """The unplaced nodes that read each value."""
        for index in order:
            for name in graph.reads[index]:
                self._readers[name].add(index)
        self.steps: list[Step] = []
        self.types: dict[str, TypeProto] = {value.name: value.type for value in graph.inputs}
        """The values that are fed, or that the steps so far give."""

        for ready in _rounds_of_operators(graph, order, stacks):
            tracers = {index: _try_tracing(graph, graph.reads[index][0]) for index in ready}
            self._provide(name for i in ready if tracers[i] is None for name in graph.reads[i])
            for index in ready:
                take = self._take_stack if index in stacks else self._take_operator
                take(index, tracers[index])
        # A ZipMap comes last, since it is quicker here than at the end of a stage.
        self._provide(self._before_zip_map(name) for name in self._results)
        self._provide(self._results)

    def _before_zip_map(self, name: str) -> str:
        node = self._graph.producer(name)
        return node.input[0] if node is not None and is_zip_map(node) and node.input[0] else name

    def _place(self, indices: list[int]) -> None:
        for index in indices:
            for name in self._graph.reads[index]:
                self._readers[name].discard(index)

    def _operand(self, index: int, tracer: "ColumnTracer | None") -> Operand:
        if tracer is not None:
            return Operand(tracer.result.dtype, tracer.result.cells.size)
        given = self.types.get(self._graph.reads[index][0], TypeProto())
        if (dtype := dtype_of(given)) is None:
            raise UnsupportedError("its input is not a tensor of a supported type")
        return Operand(dtype, width_of(given))

    def _prepare(
        self, index: int, tracer: "ColumnTracer | None", plan: Plan
    ) -> "tuple[Model, str | FeedReader]":
        """Place a node that has become `plan`. Return its model, and what gives its features."""
        source: str | FeedReader = self._graph.reads[index][0]
        if tracer is not None:
            plan, source = tracer.attach_to(plan)
        self._place([index])
        return Model(plan, self._n_jobs, defers_tables=True), source

    def _take_stack(self, index: int, tracer: "ColumnTracer | None") -> None:
        from fastforest._sources.onnx.stacks import convert_stack

        stack, operand = self.stacks[index], self._operand(index, tracer)
        plan, finish = convert_stack(self._whole, stack, operand, RuntimeLogarithm())
        model, source = self._prepare(index, tracer, plan)
        target, example = self._graph.nodes[index].output[0], model.scorer("prediction").example
        scores = f"\0scores {target}" if finish else target
        self.steps.append(trees_step(Predictor(model), source, scores))
        if finish:
            self.steps.append(Function(finish, scores, target))
        self.types[target] = tensor_type((finish(example) if finish else example).dtype)

    def _take_operator(self, index: int, tracer: "ColumnTracer | None") -> None:
        node = self._graph.nodes[index]
        try:
            operand = self._operand(index, tracer)
            plan = convert_operator(node, self._graph.ml_opset, operand)
        except UnsupportedError as error:
            _warn(f"{node.op_type} {node.name!r} stays with onnxruntime: {error}", 7)
            return
        (model, source), dtype = self._prepare(index, tracer, plan), scores_dtype(node, operand)
        targets = [self._skip_copies(node.output[-1], dtype)]
        self.types[targets[0]] = tensor_type(
            dtype, [None, *model.scorer("prediction").example.shape[1:]]
        )
        for labels in plan.task.classes:
            targets.insert(0, self._skip_copies(node.output[0], labels.dtype))
            self.types[targets[0]] = tensor_type(labels.dtype, [None])
        self.steps += operator_steps(Predictor(model), source, targets, dtype)

    def _skip_copies(self, name: str, dtype: np.dtype[Any]) -> str:
        """Drop the nodes that only hand a value on, and return the name that it ends up with."""
        graph = self._graph
        while name not in self._results:
            readers = list(self._readers[name])
            if len(readers) != 1:
                break
            node = graph.nodes[readers[0]]
            cast = cast_target(node)
            if not (graph.passes_on(node) or (cast is not None and cast == dtype)):
                break
            self._place(readers)
            name = node.output[0]
        return name

    def _provide(self, wanted: Iterable[str]) -> None:
        names = [name for name in dict.fromkeys(wanted) if name not in self.types]
        needed = self._graph.needed_for(names, self.types)
        self._place(needed)
        rest = [index for index in needed if not self._take_glue(self._graph.nodes[index])]
        constants = list(filter(self._graph.is_constant, names))
        if rest or constants:
            self._add_stage(sorted(rest), constants)

    def _take_glue(self, node: NodeProto) -> bool:
        """Do in Python a node that is not worth a call to onnxruntime, if its input is at hand."""
        if not node.input or node.input[0] not in self.types:
            return False
        source, given = node.input[0], self.types[node.input[0]]
        dtype = dtype_of(given)
        if dtype is None or (dtype.kind == "O" and source in self._graph.declared):
            return False
        function: Callable[[Any], Any]
        cast = dtype if self._graph.passes_on(node) else cast_target(node)
        if cast is not None and (cast == dtype or (cast.kind != "O" and np.can_cast(dtype, cast))):
            # A result must not share its memory with a feed or with another result.
            copies = node.output[0] in self._results
            function = lambda value: value.astype(cast, copy=copies)  # noqa: E731
            made = tensor_type(cast)
            if given.tensor_type.HasField("shape"):
                made.tensor_type.shape.CopyFrom(given.tensor_type.shape)
        elif is_zip_map(node) and dtype == np.float32:
            keys = read_labels(Attributes(node, 1))
            if len(set(keys)) != len(keys) or width_of(given) not in (None, len(keys)):
                return False
            function = ZipMap(keys.tolist())
            key_type = "string" if keys.dtype == object else "int64"
            made = read_type(f"seq(map({key_type},tensor(float)))")
        else:
            return False
        self.steps.append(Function(function, source, node.output[0]))
        self.types[node.output[0]] = made
        return True

    def _add_stage(self, indices: list[int], constants: list[str]) -> None:
        """`constants` are wanted as they are."""
        graph = self._graph
        made = [name for index in indices for name in graph.nodes[index].output]
        outputs = constants + [
            name for name in made if self._readers[name] or name in self._results
        ]
        read = {name for index in indices for name in graph.reads[index]}
        model = self._stage_model(indices, sorted(read.union(constants).difference(made)), outputs)
        session = self._open_session(model.SerializeToString())
        self.steps.append(Stage(session, [value.name for value in model.graph.input], outputs))
        for output in session.get_outputs():
            self.types[output.name] = read_type(output.type)

    def _stage_model(self, indices: list[int], read: list[str], outputs: list[str]) -> ModelProto:
        graph, whole = self._graph, self._graph.model
        model = ModelProto(
            ir_version=whole.ir_version, opset_import=whole.opset_import, functions=whole.functions
        )
        part = model.graph
        part.name = whole.graph.name or "stage"
        part.node.extend(graph.nodes[index] for index in indices)
        for name in read:
            if name in graph.constants:
                part.initializer.append(graph.constants[name])
            elif name in graph.sparse_constants:
                part.sparse_initializer.append(graph.sparse_constants[name])
            if name in graph.declared:
                if not graph.is_constant(name) or graph.can_be_fed(name):
                    part.input.append(graph.declared[name])
            elif not graph.is_constant(name):
                part.input.append(helper.make_value_info(name, self.types[name]))
        part.output.extend(
            self._results.get(name) or helper.make_empty_tensor_value_info(name) for name in outputs
        )
        # From this version on, a constant need not be an input too.
        model.ir_version = max(model.ir_version, 4)
        return model


def _try_tracing(graph: Graph, name: str) -> "ColumnTracer | None":
    """Return the compiled nodes in front of an operator, or None if there is nothing to compile."""
    if graph.producer(name) is None:
        return None
    from fastforest._sources.onnx.columns import ColumnTracer

    try:
        return ColumnTracer(graph, name)
    except UnsupportedError:
        return None


def _rounds_of_operators(graph: Graph, order: list[int], stacks: Container[int]) -> list[list[int]]:
    """Return the tree operators in groups, each of which depends only on the groups before it."""
    rounds: defaultdict[int, list[int]] = defaultdict(list)
    done_after: dict[int | None, int] = {None: 0}
    for index in order:
        earlier = (done_after[graph.producer_of(name)] for name in graph.reads[index])
        done_after[index] = max(earlier, default=0)
        if is_operator := is_tree_operator(graph.nodes[index]):
            check_arity(graph.nodes[index])
        if is_operator or index in stacks:
            rounds[done_after[index]].append(index)
            done_after[index] += 1
    return [sorted(rounds[number]) for number in sorted(rounds)]


def _warn_of_nested_operators(graph: Graph) -> None:
    in_functions = [node for function in graph.model.functions for node in function.node]
    subgraphs = [inner for node in (*graph.nodes, *in_functions) for inner in subgraphs_of(node)]
    if count := sum(map(is_tree_operator, (*in_functions, *nested_nodes(subgraphs)))):
        _warn(f"{count} tree operator(s) inside a subgraph or function stay with onnxruntime", 6)


def _warn(message: str, depth: int) -> None:
    # Points at the caller of InferenceSession.
    warnings.warn(message, stacklevel=depth)
