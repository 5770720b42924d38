"""Compiles the nodes in front of a tree operator, where each feature comes from one input cell."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, helper

from fastforest._model import Plan
from fastforest._model.steps import Op
from fastforest._sources.onnx.attributes import ML_DOMAIN, UnsupportedError, expect
from fastforest._sources.onnx.graphs import Graph, cast_target, dtype_of, width_of
from fastforest._steps.attaching import attach
from fastforest._steps.builder import Builder, Node, Traced
from fastforest._steps.feeds import FeedReader

_ARITHMETIC = {"Add": Op.ADD, "Sub": Op.SUBTRACT, "Mul": Op.MULTIPLY, "Div": Op.DIVIDE}
_MOST_CELLS = 2**17
_LARGEST_KEY = 2.0**53
_FLOAT32, _INT64 = np.dtype(np.float32), np.dtype(np.int64)


class InputColumn(NamedTuple):
    """One way to read one column of one of the graph's inputs."""

    name: str
    position: int
    dtype: str = "float64"
    """What its integers are rounded to."""
    categories: tuple[Any, ...] | None = None
    """If given, it is read as each value's place among these."""


class Tensor(NamedTuple):
    """One row of a value. Fed text and integers stay `InputColumn`s until they are read."""

    dtype: np.dtype[Any]
    cells: NDArray[np.object_]
    """Nodes, with a first axis of length 1."""
    only_keys: bool = False
    """It holds floats that were cast to integers, which is defined only for those in range."""


class ColumnTracer:
    """Follows the nodes that compute `name` from the graph's inputs, or raises UnsupportedError."""

    def __init__(self, graph: Graph, name: str) -> None:
        self._graph, self._builder = graph, Builder()
        self._columns: dict[InputColumn, int] = {}
        self._tensors: dict[str, Tensor] = {}
        self._n_cells = 0
        for index in graph.needed_for([name]):
            node = graph.nodes[index]
            try:
                result = self._tensors[node.output[0]] = self._trace(node)
            except (IndexError, KeyError, TypeError, ValueError) as error:
                # Attributes or shapes that do not fit. onnxruntime has the words for that.
                raise UnsupportedError(f"{node.op_type}: {error}") from None
            self._count(result.cells.size)
        self.result = self._tensor(name)
        expect(self.result.dtype.kind == "f" and self.result.cells.ndim == 2)

    def attach_to(self, plan: Plan) -> tuple[Plan, FeedReader]:
        """Return a plan that reads only the features it needs, and the reader that gives them."""
        features = self.result.cells[0].tolist()
        traces: Any = {"array": Traced(self._builder, features)}
        (forest,), programs, _ = attach(plan.forests, traces, [0] * len(features))
        schema = replace(plan.schema, values=forest.inputs)
        inputs = {
            name: x.cells.size for name, x in self._tensors.items() if name in self._graph.declared
        }
        reader = FeedReader(programs["array"], list(self._columns), inputs)
        return replace(plan, schema=schema, forests=(forest,)), reader

    def _trace(self, node: NodeProto) -> Tensor:
        is_ml, kind = node.domain == ML_DOMAIN, node.op_type
        expect(len(node.output) == 1 and (is_ml or node.domain in ("", "ai.onnx")))
        options = {item.name: helper.get_attribute_value(item) for item in node.attribute}
        if not is_ml and kind in _ARITHMETIC:
            expect(not options)
            return self._combine(_ARITHMETIC[kind], *map(self._operand, node.input))
        if not is_ml and kind == "Concat":
            parts = list(map(self._tensor, node.input))
            expect(options["axis"] % parts[0].cells.ndim and len({p.dtype for p in parts}) == 1)
            self._count(sum(part.cells.size for part in parts))
            cells = np.concatenate([part.cells for part in parts], options["axis"])
            return Tensor(parts[0].dtype, cells, any(part.only_keys for part in parts))
        x, constants = self._tensor(node.input[0]), list(map(self._graph.constant, node.input[1:]))
        if not is_ml and kind == "Cast":
            return self._cast(x, cast_target(node))
        if is_ml and kind != "ArrayFeatureExtractor":
            methods: dict[str, Callable[..., Tensor]] = {
                "Scaler": self._scale,
                "Imputer": self._impute,
                "OneHotEncoder": self._one_hot,
                "LabelEncoder": self._label,
            }
            return methods[kind](x, **options)
        self._count(x.cells.size * max((c.size for c in constants), default=1) // x.cells.shape[-1])
        return x._replace(cells=_rearranged(kind, x.cells, *constants, **options))

    def _tensor(self, name: str) -> Tensor:
        if name not in self._tensors:
            expect(name in self._graph.declared and not self._graph.is_constant(name))
            declared = self._graph.declared[name].type
            dtype, width = dtype_of(declared), width_of(declared)
            if dtype is None or width is None or len(declared.tensor_type.shape.dim) != 2:
                raise UnsupportedError("an input is not a matrix of a fixed width")
            expect(dtype.kind in "iO" or dtype in (np.float32, np.float64))
            self._count(width)
            cells = np.empty((1, width), object)
            for position in range(width):
                column = InputColumn(name, position)
                cells[0, position] = self._number(column) if dtype.kind == "f" else column
            self._tensors[name] = Tensor(dtype, cells)
        return self._tensors[name]

    def _operand(self, name: str) -> Tensor:
        if name not in self._graph.constants:
            return self._tensor(name)
        values = self._graph.constant(name)
        return Tensor(values.dtype, values.astype(np.float64).astype(object))

    def _count(self, n_cells: int) -> None:
        self._n_cells += n_cells
        expect(self._n_cells <= _MOST_CELLS)

    def _number(self, column: InputColumn) -> Node:
        return self._builder.number(self._columns.setdefault(column, len(self._columns)))

    def _apply(self, op: Op, dtype: np.dtype[Any], *operands: Any) -> NDArray[np.object_]:
        """Return the nodes of `op` for each cell of the operands, which are broadcast."""
        self._count(np.broadcast(*operands).size)
        apply = partial(self._builder.apply, op, type=self._builder.types.fixed(dtype))
        return np.asarray(np.frompyfunc(apply, len(operands), 1)(*operands))

    def _combine(self, op: Op, a: Tensor, b: Tensor) -> Tensor:
        expect(a.dtype == b.dtype and a.dtype in (np.float32, np.float64))
        rank = max(a.cells.ndim, b.cells.ndim)
        # Rows must meet rows, and a constant must be the same for each.
        has_rows = [x.cells.size > 0 and isinstance(x.cells.flat[0], int) for x in (a, b)]
        expect(
            any(has_rows)
            and all(x.cells.ndim == rank for x, r in zip((a, b), has_rows, strict=True) if r)
        )
        cells = self._apply(op, a.dtype, a.cells, b.cells)
        expect(len(cells) == 1)
        return Tensor(a.dtype, cells)

    def _cast(self, x: Tensor, dtype: np.dtype[Any] | None) -> Tensor:
        if x.dtype == dtype or (x.dtype.kind == "i" and dtype == _INT64):
            return x._replace(dtype=np.dtype(dtype))
        expect(x.dtype.kind != "O" and not x.only_keys)
        if dtype == _INT64:
            # onnxruntime gives a number that is no key for NaN and for what is out of range.
            cells = x.cells
            for op, bound in ((Op.FILL, 2.0**62), (Op.AT_MOST, 2.0**62), (Op.AT_LEAST, -(2.0**62))):
                cells = self._apply(op, np.dtype(np.float64), cells, bound)
            return Tensor(_INT64, self._apply(Op.CAST, _INT64, cells), only_keys=True)
        if dtype is None or dtype not in (np.float32, np.float64):
            raise UnsupportedError("a cast to this type")

        def as_node(cell: Any) -> Node:
            return cell if isinstance(cell, int) else self._number(cell._replace(dtype=dtype.name))

        return Tensor(dtype, self._apply(Op.CAST, dtype, np.frompyfunc(as_node, 1, 1)(x.cells)))

    def _scale(self, x: Tensor, *, offset: list[float], scale: list[float]) -> Tensor:
        expect(x.dtype.kind == "f" and x.cells.ndim == 2 and len(offset) == len(scale))
        expect(len(offset) in (1, x.cells.size))
        centred = self._apply(Op.SUBTRACT, x.dtype, x.cells, np.array(offset, object))
        return Tensor(
            _FLOAT32, self._apply(Op.MULTIPLY, _FLOAT32, centred, np.array(scale, object))
        )

    def _impute(
        self, x: Tensor, *, imputed_value_floats: list[float], replaced_value_float: float
    ) -> Tensor:
        fills = np.array(imputed_value_floats, object)
        expect(x.dtype == _FLOAT32 and x.cells.ndim == 2 and len(fills) in (1, x.cells.size))
        if math.isnan(replaced_value_float):
            return Tensor(x.dtype, self._apply(Op.FILL, x.dtype, x.cells, fills))
        is_missing = self._apply(Op.EQUAL, np.dtype(np.float64), x.cells, replaced_value_float)
        return Tensor(x.dtype, self._apply(Op.WHERE, x.dtype, is_missing, fills, x.cells))

    def _codes(self, x: Tensor, texts: Any, integers: Any) -> tuple[list[Node], int]:
        """Return a node for each cell's place among the keys, or -1, and the number of keys."""
        is_text = x.dtype.kind == "O"
        expect((is_text or x.dtype == _INT64) and not (integers if is_text else texts))
        keys = tuple(text.decode() for text in texts) if is_text else tuple(integers)
        expect(0 < len(keys) == len(set(keys)))
        builder, codes = self._builder, []
        for cell in x.cells.ravel().tolist():
            if isinstance(cell, int):
                expect(max(map(abs, keys)) < _LARGEST_KEY)
                place = builder.apply(Op.FIND, cell, table=sorted(keys))
                codes.append(builder.look_up(place, [-1, -1, *np.argsort(keys)]))
            else:
                column = cell._replace(categories=keys)
                codes.append(builder.code(self._columns.setdefault(column, len(self._columns))))
        return codes, len(keys)

    def _one_hot(
        self, x: Tensor, *, cats_strings: Any = (), cats_int64s: Any = (), zeros: int = 1
    ) -> Tensor:
        builder, (codes, count) = self._builder, self._codes(x, cats_strings, cats_int64s)
        self._count(len(codes) * count)
        for code in codes if not zeros else ():
            is_unknown = builder.apply(Op.EQUAL, code, -1.0)
            builder.refuse_above(is_unknown, 0.0, "Unknown Category and zeros = 0.")
        cells = [builder.indicator(code, place) for code in codes for place in range(count)]
        return Tensor(_FLOAT32, np.array(cells, object).reshape(*x.cells.shape, count))

    def _label(
        self,
        x: Tensor,
        *,
        keys_strings: Any = (),
        keys_int64s: Any = (),
        values_int64s: Any = (),
        values_floats: Any = (),
        default_int64: int = -1,
        default_float: float = -0.0,
    ) -> Tensor:
        codes, count = self._codes(x, keys_strings, keys_int64s)
        values, default = (
            (values_floats, default_float) if values_floats else (values_int64s, default_int64)
        )
        expect(len(values) == count and not (values_floats and values_int64s))
        expect(values_floats or max(map(abs, [default, *values])) < _LARGEST_KEY)
        cells = [self._builder.look_up(code, [default, default, *values]) for code in codes]
        dtype = _FLOAT32 if values_floats else _INT64
        return Tensor(dtype, np.array(cells, object).reshape(x.cells.shape))


def _rearranged(
    kind: str,
    cells: NDArray[Any],
    places: Any = None,
    *,
    axis: int | None = None,
    allowzero: int = 0,
) -> NDArray[Any]:
    """Return the cells after an operator that only picks or moves them within a row."""
    if kind == "Identity":
        return cells
    if kind == "Flatten" and axis in (None, 1):
        return cells.reshape(1, -1)
    if kind == "Reshape":
        first, *rest = places.tolist()
        expect(first == -1 or (first == 0 and not allowzero))
        return cells.reshape(1, *rest)
    if kind == "ArrayFeatureExtractor":
        expect(places.size and places.min() >= 0)
        return np.asarray(cells.take(places.ravel(), -1))
    expect(kind == "Gather" and (axis or 0) % cells.ndim and places.ndim == 1)
    return np.asarray(cells.take(places, axis))
