"""`InferenceSession`: onnxruntime's interface around the steps of a planned graph."""

import copy
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import onnx
from numpy import ndarray
from onnx.external_data_helper import ExternalDataInfo, uses_external_data

from fastforest._runtime import check_n_jobs
from fastforest._sources.files import check_size, read_whole
from fastforest._sources.onnx.graphs import Graph, dtype_of, nested_nodes, parse, subgraphs_of
from fastforest._sources.onnx.operators import count_trees, is_tree_operator
from fastforest.onnx._fallback import Runtime, bare_run
from fastforest.onnx._planning import Planner, plan_graph
from fastforest.onnx._steps import Stage, Step, Trees, TreesAfterColumns, Values
from fastforest.onnx._values import ModelMetadata, NodeArg, describe, describe_model, feed_checker

if TYPE_CHECKING:
    from fastforest._tuning import TuningResult

_MOST_PLANS = 64
_RUNTIME_OPTIONS = {"disabled_optimizers", "enable_fallback", "read_config_from_model"}
_CPU = "CPUExecutionProvider"

_Shortcut = tuple[str, Any, list[str], Callable[[Any], Any], str, list[Step]]
"""The input's name and dtype, the names of the outputs, and the steps."""


class InferenceSession:
    """Runs an ONNX model as `onnxruntime.InferenceSession` does, with faster tree operators.

    The scalers, imputers and encoders in front of them are compiled too, and the other nodes
    stay with onnxruntime. Threads can share a session.

    Parameters
    ----------
    model : path, bytes or onnx.ModelProto
        It is never changed, and later changes to it do not reach the session. As in
        onnxruntime, it may be passed as `path_or_bytes`.
    sess_options, providers, provider_options, **options
        Passed to onnxruntime, for the nodes that it runs.
    n_jobs : int, optional
        The most threads that a tree operator uses, as for `fastforest.load`.
    """

    def __init__(
        self,
        model: "str | os.PathLike[str] | bytes | onnx.ModelProto | None" = None,
        sess_options: Any = None,
        providers: Sequence[Any] | None = None,
        provider_options: Sequence[Any] | None = None,
        *,
        n_jobs: int | None = None,
        **options: Any,
    ) -> None:
        if model is None:
            model = options.pop("path_or_bytes", None)
        if unknown := options.keys() - _RUNTIME_OPTIONS:
            raise TypeError(f"InferenceSession got an unexpected keyword argument {min(unknown)!r}")
        self._runtime = Runtime(sess_options, providers, provider_options, **options)
        self._n_jobs = check_n_jobs(n_jobs)
        try:
            self._open(*_read_model(model))
        except ValueError as error:
            if not isinstance(model, str | os.PathLike):
                raise
            raise ValueError(f"cannot load {os.fsdecode(model)}: {error}") from None

    def _open(self, model: onnx.ModelProto, content: bytes | None) -> None:
        graph = Graph(model)
        planner = plan_graph(graph, self._runtime.open, self._n_jobs)
        self._steps = steps = planner.steps
        self._metadata = describe_model(model)
        self._all_names = tuple(value.name for value in graph.outputs)
        self._inputs = [describe(value.name, value.type) for value in graph.inputs]
        self._outputs = [_describe_output(value, planner) for value in graph.outputs]
        defaults = filter(graph.can_be_fed, filter(graph.is_constant, graph.declared))
        self._defaults = [describe(name, graph.declared[name].type) for name in defaults]
        self._required = frozenset(value.name for value in graph.inputs)
        self._allowed = self._required.union(filter(graph.can_be_fed, graph.declared))
        # onnxruntime checks what it reads.
        ours = {name for step in steps if not isinstance(step, Stage) for name in step.inputs}
        self._checks = [(v.name, feed_checker(v)) for v in graph.inputs if v.name in ours]
        self._plans: dict[tuple[str, ...], list[Step]] = {}
        self._shortcut = self._find_shortcut(graph)

        self._whole_rows = 0
        """Calls of up to this many rows go to onnxruntime as a whole."""
        kinds = set(map(type, steps))
        is_mixed = Stage in kinds and kinds & {Trees, TreesAfterColumns}
        if is_mixed and not (self._shortcut or planner.stacks):
            counts = list(map(count_trees, filter(is_tree_operator, graph.nodes)))
            self._whole_rows = self._runtime.most_rows_whole(counts)
        self._uncut = (content or model.SerializeToString()) if self._whole_rows else b""
        self._run_whole: Callable[[Sequence[str], Any, Any], list[Any]] | None = None

    def _try_whole(self, names: Sequence[str], feeds: Mapping[str, Any], run_options: Any) -> Any:
        """Return onnxruntime's outputs for a call too small to repay the steps, or else None."""
        shape = getattr(next(iter(feeds.values()), None), "shape", None)
        if not shape or shape[0] > self._whole_rows:
            return None
        try:
            if self._run_whole is None:
                self._run_whole = bare_run(self._runtime.open(self._uncut, one_thread=True))
        except ValueError:
            self._whole_rows = 0
            return None
        try:
            return self._run_whole(names, feeds, run_options)
        except Exception:
            # The steps raise the error in our own words.
            return None

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: Any = None,
    ) -> list[Any]:
        """Compute the named outputs, or all for None, from a value for each input."""
        # The plainest call is spelled out, since each Python call shows in the time of one row.
        if self._shortcut is not None and len(input_feed) == 1:
            name, dtype, outputs, try_native, target, rest = self._shortcut
            X = input_feed.get(name)
            is_plain = type(X) is ndarray and X.dtype is dtype
            if is_plain and (output_names is None or output_names == outputs):
                scores = try_native(X)
                if scores is not None:
                    if not rest and len(outputs) == 1:
                        return [scores]
                    values = {name: X, target: scores}
                    for step in rest:
                        step.run(values, run_options)
                    return list(map(values.__getitem__, outputs))
        names = tuple(output_names) if output_names else self._all_names
        if self._whole_rows and (whole := self._try_whole(names, input_feed, run_options)):
            return list(whole)
        values = self._read_feeds(input_feed)
        for step in self._plans.get(names) or self._plan(names):
            step.run(values, run_options)
        return list(map(values.__getitem__, names))

    def get_inputs(self) -> list[NodeArg]:
        """Return the `name`, `type` and `shape` of each input that must be fed."""
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        """Return the `name`, `type` and `shape` of each output."""
        return list(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Return the inputs that have a default."""
        return list(self._defaults)

    def get_modelmeta(self) -> ModelMetadata:
        """Return the model's producer, version, descriptions and `custom_metadata_map`."""
        return copy.deepcopy(self._metadata)

    def get_providers(self) -> list[str]:
        """Return the names of the execution providers in use. The trees run on the CPU."""
        return list(self.get_provider_options())

    def get_provider_options(self) -> dict[str, dict[str, Any]]:
        """Return the options of each execution provider in use, the preferred one first."""
        session = next((step.session for step in self._steps if isinstance(step, Stage)), None)
        if session is None:
            return {_CPU: {}}
        options = session.get_provider_options()
        return {name: options.get(name, {}) for name in session.get_providers()}

    def get_session_options(self) -> Any:
        """Return the `SessionOptions` that were given, or else the default ones."""
        import onnxruntime

        return self._runtime.sess_options or onnxruntime.SessionOptions()

    def tune(
        self, input_feed: Mapping[str, Any], params: Any = None, **options: Any
    ) -> "list[TuningResult]":
        """Tune each tree operator on the rows that reach it, as `fastforest.tune` does.

        Returns a result for each, in the order in which they run.
        """
        values = self._read_feeds(input_feed)
        for step in self._steps:
            step.run(values, None)
        operators = [step for step in self._steps if isinstance(step, Trees)]
        return [step.predictor.tune(step.rows(values), params, **options) for step in operators]

    def _find_shortcut(self, graph: Graph) -> _Shortcut | None:
        """For one forest that comes first, on any number of rows. The engine checks the width."""
        match self._steps, self._inputs:
            case [Trees() as trees, *rest], [NodeArg(shape=[None | str(), _]) as given]:
                if trees.try_native and not any(isinstance(step, Trees) for step in rest):
                    dtype, outputs = dtype_of(graph.inputs[0].type), list(self._all_names)
                    return given.name, dtype, outputs, trees.try_native, trees.target, rest
        return None

    def _read_feeds(self, feeds: Mapping[str, Any]) -> Values:
        values = {**feeds}
        if values.keys() != self._required:
            if missing := self._required - values.keys():
                raise ValueError(f"the feed lacks the inputs {sorted(missing)}")
            if unknown := values.keys() - self._allowed:
                raise ValueError(f"the model has no inputs {sorted(unknown, key=str)}")
        for name, check in self._checks:
            values[name] = check(values[name])
        return values

    def _plan(self, names: tuple[str, ...]) -> list[Step]:
        """The steps that `names` need."""
        if unknown := [name for name in names if name not in self._all_names]:
            raise ValueError(f"the model's outputs are {list(self._all_names)}, not {unknown}")
        needed, steps = set(names), []
        for step in reversed(self._steps):
            if not needed.isdisjoint(step.outputs):
                needed.update(step.inputs)
                steps.append(step)
        steps.reverse()
        if len(self._plans) < _MOST_PLANS:
            self._plans[names] = steps
        return steps


def _read_model(model: object) -> tuple[onnx.ModelProto, bytes | None]:
    """Return the model, and its bytes if all of them are at hand."""
    if isinstance(model, onnx.ModelProto):
        return model, None
    if isinstance(model, bytes):
        check_size(len(model))
        return parse(model), model
    if not isinstance(model, str | os.PathLike):
        raise TypeError(f"expected a path, bytes or an onnx.ModelProto, not {type(model).__name__}")
    with open(model, "rb") as file:
        content = read_whole(file)
    parsed = parse(content)
    # The key of a tensor's file. Looking for it is far quicker than visiting every tensor.
    if b"location" not in content:
        return parsed, content
    folder = os.path.dirname(os.path.abspath(model))
    try:
        check_size(sum(_external_sizes(parsed, folder)))
        onnx.load_external_data_for_model(parsed, folder)
    except (onnx.checker.ValidationError, OSError) as error:
        raise ValueError(f"its external data cannot be read: {error}") from None
    return parsed, None


def _external_sizes(model: onnx.ModelProto, folder: str) -> Iterator[int]:
    """Yield the bytes of each tensor that is kept in another file."""
    in_functions = [node for function in model.functions for node in function.node]
    graphs = [model.graph, *(inner for node in in_functions for inner in subgraphs_of(node))]
    nodes = [*in_functions, *nested_nodes(graphs)]
    graphs += [inner for node in nested_nodes(graphs) for inner in subgraphs_of(node)]
    tensors = [tensor for graph in graphs for tensor in graph.initializer]
    tensors += [t for node in nodes for item in node.attribute for t in (item.t, *item.tensors)]
    for tensor in filter(uses_external_data, tensors):
        stated = ExternalDataInfo(tensor)
        yield stated.length or os.path.getsize(os.path.join(folder, stated.location))


def _describe_output(declared: onnx.ValueInfoProto, planner: Planner) -> NodeArg:
    """The declared shape where there is one, and the type that is really given."""
    given = describe(declared.name, planner.types[declared.name])
    return NodeArg(given.name, given.type, describe(given.name, declared.type).shape or given.shape)
