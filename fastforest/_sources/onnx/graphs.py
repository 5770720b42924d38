"""Questions about the graph around the tree operators."""

import copy
import functools
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, TypeProto, numpy_helper

from fastforest._sources.onnx.attributes import ML_DOMAIN, expect, read_tensor, require
from fastforest._sources.onnx.wire import count_messages

MOST_PARTS = 2**19
"""Nodes, attributes, tensors and so on. All the trees of one operator make about twenty."""

DTYPES: dict[int, np.dtype[Any]] = {
    TensorProto.BOOL: np.dtype(bool),
    TensorProto.DOUBLE: np.dtype(np.float64),
    TensorProto.FLOAT: np.dtype(np.float32),
    TensorProto.FLOAT16: np.dtype(np.float16),
    TensorProto.INT32: np.dtype(np.int32),
    TensorProto.INT64: np.dtype(np.int64),
    TensorProto.STRING: np.dtype(object),
}


def parse(content: bytes) -> ModelProto:
    """Return the model in `content`. Its parts are counted first, since each takes much room."""
    if len(content) > 2 * MOST_PARTS and count_messages(content, _message_kinds()) > MOST_PARTS:
        raise ValueError(
            f"it has more nodes, tensors and other parts than the limit of {MOST_PARTS:,}"
        )
    model = ModelProto()
    try:
        model.ParseFromString(content)
    except (DecodeError, UnicodeDecodeError):
        raise ValueError(
            "invalid model: it is cut short or damaged, perhaps by being copied as text"
        ) from None
    return model


@functools.cache
def _message_kinds() -> NDArray[np.int32]:
    """Return the table that `count_messages` needs, for a `ModelProto`."""
    kinds, fields = [ModelProto.DESCRIPTOR], {}
    for place, kind in enumerate(kinds):
        for field in filter(lambda field: field.message_type, kind.fields):
            if field.message_type not in kinds:
                kinds.append(field.message_type)
            fields[place, field.number] = kinds.index(field.message_type)
    table = np.full(np.max(list(fields), axis=0) + len(kinds), -1, np.int32)
    table[tuple(zip(*fields, strict=True))] = list(fields.values())
    return table


def dtype_of(value_type: TypeProto) -> np.dtype[Any] | None:
    """None unless it is a tensor of one of `DTYPES`."""
    return DTYPES.get(value_type.tensor_type.elem_type)


def width_of(value_type: TypeProto) -> int | None:
    """The length of a row, if the type fixes it."""
    dims = value_type.tensor_type.shape.dim
    return dims[-1].dim_value if len(dims) in (1, 2) and dims[-1].dim_value > 0 else None


def read_array(tensor: TensorProto) -> NDArray[Any]:
    """Return a tensor's values, unless they are in another file."""
    expect(not tensor.external_data)
    return numpy_helper.to_array(tensor)


def subgraphs_of(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def nested_nodes(graphs: Iterable[GraphProto]) -> Iterator[NodeProto]:
    """The nodes of `graphs`, and of every graph inside them."""
    pending = list(graphs)
    while pending:
        for node in pending.pop().node:
            pending.extend(subgraphs_of(node))
            yield node


def is_zip_map(node: NodeProto) -> bool:
    return _is_unary(node) and node.domain == ML_DOMAIN and node.op_type == "ZipMap"


def cast_target(node: NodeProto) -> np.dtype[Any] | None:
    """None unless `node` is a Cast to one of `DTYPES`."""
    if not (_is_standard(node, "Cast") and _is_unary(node)):
        return None
    return next((DTYPES.get(item.i) for item in node.attribute if item.name == "to"), None)


def _is_unary(node: NodeProto) -> bool:
    return len(node.input) == len(node.output) == 1


def _is_standard(node: NodeProto, op_type: str) -> bool:
    return node.op_type == op_type and node.domain in ("", "ai.onnx")


class Graph:
    """A model's main graph, whose nodes go by their index. It never changes the model."""

    def __init__(self, model: ModelProto) -> None:
        graph = model.graph
        require(graph.output, "it has no graph with outputs, or is cut short")
        self.model, self.nodes = model, list(graph.node)
        self.constants = {tensor.name: tensor for tensor in graph.initializer}
        self.sparse_constants = {tensor.values.name: tensor for tensor in graph.sparse_initializer}
        self.declared = {value.name: value for value in graph.input}
        self.inputs = [value for value in graph.input if not self.is_constant(value.name)]
        self.outputs = list(graph.output)
        self.ml_opset = max(
            (opset.version for opset in model.opset_import if opset.domain == ML_DOMAIN), default=0
        )
        self._producers: dict[str, int] = {}
        for index, node in enumerate(self.nodes):
            for name in filter(None, node.output):
                require(not self._has(name), f"the value {name!r} is defined twice")
                self._producers[name] = index
        self.reads = [self._reads(node) for node in self.nodes]
        """The values that each node reads, itself or through its subgraphs."""
        for names in (*self.reads, [value.name for value in self.outputs]):
            for name in names:
                require(self._has(name), f"the value {name!r} is never defined")

    def with_reads(self, reads: Mapping[int, list[str]]) -> "Graph":
        """Return a copy in which some nodes read other values."""
        twin = copy.copy(self)
        twin.reads = [reads.get(index, own) for index, own in enumerate(self.reads)]
        return twin

    def is_constant(self, name: str) -> bool:
        return name in self.constants or name in self.sparse_constants

    def constant(self, name: str) -> NDArray[Any]:
        """Return the value of a dense constant that no feed can replace."""
        expect(not self.can_be_fed(name))
        return read_array(self.constants[name])

    def producer(self, name: str) -> NodeProto | None:
        return self.nodes[self._producers[name]] if name in self._producers else None

    def producer_of(self, name: str) -> int | None:
        """Return the index of the node that computes a value, if one does."""
        return self._producers.get(name)

    def needed_for(self, names: Iterable[str], known: Container[str] = ()) -> list[int]:
        """The nodes that compute `names` from `known` values, each after those that it reads."""
        is_done: dict[int, bool] = {}
        order = []
        pending = [(name, False) for name in names]
        while pending:
            name, has_operands = pending.pop()
            index = self._producers.get(name)
            if index is None or name in known or is_done.get(index):
                continue
            if has_operands:
                order.append(index)
            else:
                require(index not in is_done, f"the value {name!r} depends on itself")
                pending += [(name, True), *((read, False) for read in self.reads[index])]
            is_done[index] = has_operands
        return order

    def passes_on(self, node: NodeProto) -> bool:
        """Whether `node` gives its first input as it is. onnxmltools may spell that as `x * 1`."""
        if _is_standard(node, "Identity"):
            return _is_unary(node)
        if not (_is_standard(node, "Mul") and len(node.input) == 2 and len(node.output) == 1):
            return False
        name = node.input[1]
        factor = self.constants.get(name)
        return (
            factor is not None
            and not self.can_be_fed(name)
            and factor.data_type == TensorProto.FLOAT
            and list(factor.dims) in ([], [1])
            and read_tensor(name, factor, np.float32).tolist() == [1]
        )

    def can_be_fed(self, constant: str) -> bool:
        """Before IR version 4, every constant had to be listed as an input."""
        return constant in self.declared and self.model.ir_version >= 4

    def _has(self, name: str) -> bool:
        return name in self._producers or name in self.declared or self.is_constant(name)

    def _reads(self, node: NodeProto) -> list[str]:
        graphs = list(subgraphs_of(node))
        if not graphs:
            return list(filter(None, node.input))
        inner = list(nested_nodes(graphs))
        graphs += [graph for nested in inner for graph in subgraphs_of(nested)]
        mentioned = {name for nested in inner for name in nested.input}
        mentioned |= {value.name for graph in graphs for value in graph.output}
        local = {name for nested in inner for name in nested.output}
        local |= {value.name for graph in graphs for value in (*graph.input, *graph.initializer)}
        # A name that one subgraph defines, another may still take from outside.
        outer = (mentioned - local) | (mentioned & self.declared.keys())
        return [*filter(None, node.input), *sorted(filter(self._has, outer))]
