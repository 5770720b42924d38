"""Works out, for every leaf of a lone tree, the values that a graph computes from its outputs."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, helper

from fastforest._sources.onnx.attributes import ML_DOMAIN, expect
from fastforest._sources.onnx.graphs import Graph, cast_target, read_array

_MOST_CELLS = 2**26
# NumPy gives the same bits for these, since IEEE 754 defines their results.
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Max": np.maximum,
    "Equal": np.equal,
    "Greater": np.greater,
    "Less": np.less,
    "Where": np.where,
}
_OTHERS = ("ArgMax", "Cast", "ConstantOfShape", "Identity", "Log", "Reshape", "Shape")


class Table(NamedTuple):
    """A value with a row for each leaf, or with one row if it is the same for all."""

    rows: NDArray[Any]
    is_nested: bool = False
    """In the graph, it has an axis of length 1 in front of the rows."""


def can_tabulate(node: NodeProto) -> bool:
    """Say whether `LeafTables` knows a node's operator."""
    if node.domain == ML_DOMAIN:
        return node.op_type == "LabelEncoder" and len(node.output) == 1
    is_known = node.op_type in _ELEMENTWISE or node.op_type in _OTHERS
    return is_known and node.domain in ("", "ai.onnx") and len(node.output) == 1


class LeafTables:
    """Adds to `tables`. It raises a ValueError unless a node works row by row, on finite numbers.

    `log` stands in for the one operator whose bits are not defined.
    """

    def __init__(
        self, graph: Graph, tables: dict[str, Table], log: Callable[[NDArray[Any]], NDArray[Any]]
    ) -> None:
        self._graph, self.tables, self._log = graph, tables, log
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._constants: dict[str, NDArray[Any]] = {}
        self._n_cells = 0

    def add(self, node: NodeProto) -> None:
        """Work out the output of `node`."""
        kind, names = node.op_type, list(node.input)
        options = {item.name: helper.get_attribute_value(item) for item in node.attribute}
        if kind == "Shape":
            expect(not options)
            self._shapes[node.output[0]] = self._rows(names[0]).shape[1:]
            return
        if kind in _ELEMENTWISE:
            table = Table(self._combine(kind, names, **options))
        elif kind == "ConstantOfShape":
            shape, value = self._shapes[names[0]], read_array(options["value"])
            expect(np.isfinite(value).all())
            table = Table(np.full((1, *shape), value.item(), value.dtype))
        elif kind == "Reshape":
            table = _reshaped(self.tables[names[0]].rows, self._constant(names[1]), **options)
        else:
            table = Table(self._apply(node, self._rows(names[0]), options))
        self._n_cells += table.rows.size
        expect(self._n_cells <= _MOST_CELLS and table.rows.dtype.kind in "bif")
        self.tables[node.output[0]] = table

    def _rows(self, name: str) -> NDArray[Any]:
        expect(not self.tables[name].is_nested)
        return self.tables[name].rows

    def _constant(self, name: str) -> NDArray[Any]:
        if name not in self._constants:
            self._constants[name] = values = self._graph.constant(name)
            expect(np.isfinite(values).all())
        return self._constants[name]

    def _combine(self, kind: str, names: list[str]) -> NDArray[Any]:
        operands = [self._rows(n) if n in self.tables else self._constant(n) for n in names]
        rank, (*_, a, b) = max(x.ndim for x in operands), operands
        # Rows must meet rows, and a constant must be the same for each.
        for name, x in zip(names, operands, strict=True):
            expect(x.ndim == rank if name in self.tables else x.ndim < rank or len(x) == 1)
        expect(len(names) == 2 + (kind == "Where") and a.dtype == b.dtype != np.float16)
        expect(np.broadcast(*operands).size <= _MOST_CELLS)
        if kind == "Div":
            # onnxruntime rewrites a product with 1 / x.
            expect(a.dtype.kind == "f" and names[0] in self.tables)
        if kind == "Max":
            expect(not ((a == b) & (np.signbit(a) != np.signbit(b))).any())
        result = np.asarray(_ELEMENTWISE[kind](*operands))
        if kind == "Where":
            # onnxruntime drops the sign of some zeros.
            expect(not ((result == 0) & np.signbit(result)).any())
        return result

    def _apply(self, node: NodeProto, rows: NDArray[Any], options: dict[str, Any]) -> NDArray[Any]:
        match node.op_type:
            case "ArgMax":
                return _arg_max(rows, **options)
            case "LabelEncoder":
                return _encoded(rows, **options)
            case "Cast":
                dtype = cast_target(node)
                expect(dtype is not None and dtype != np.float16 and rows.dtype.kind in "bif")
                return rows.astype(dtype)
            case "Log":
                expect(rows.dtype == np.float32 and rows.size == len(rows) > 1 and rows.min() > 0)
                return self._log(rows.ravel()).reshape(rows.shape)
        return rows


def _reshaped(rows: NDArray[Any], shape: NDArray[Any], *, allowzero: int = 0) -> Table:
    sizes = shape.tolist()
    is_nested = sizes[0] == 1
    first, *rest = sizes[is_nested:]
    expect(first == -1 and min(rest, default=1) > 0 and math.prod(rest) == rows[0].size)
    return Table(rows.reshape(len(rows), *rest), is_nested)


def _arg_max(rows: NDArray[Any], *, axis: int = 0, keepdims: int = 1) -> NDArray[Any]:
    expect(axis % rows.ndim)
    return np.asarray(rows.argmax(axis, keepdims=bool(keepdims)), np.int64)


def _encoded(
    rows: NDArray[Any],
    *,
    keys_int64s: list[int],
    values_floats: list[float],
    default_float: float = -0.0,
) -> NDArray[Any]:
    known = dict(zip(keys_int64s, values_floats, strict=True))
    values = np.array([known.get(key, default_float) for key in rows.ravel().tolist()], np.float32)
    expect(rows.dtype == np.int64 and len(known) == len(keys_int64s) and np.isfinite(values).all())
    return values.reshape(rows.shape)
