"""`Builder`: records operations on columns, and gives the `Program` that some results need."""

import functools
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastforest._inputs.hashing import hash_values
from fastforest._model.ragged import starts_of
from fastforest._model.steps import TYPES, Op, Program, ValueType
from fastforest._steps.types import Type, Types

Node = int
"""The place of an operation among those recorded."""
LARGEST = sys.float_info.max
_TESTS = (Op.IS_NAN, Op.IS_STORED, Op.EQUAL, Op.GREATER)


class Operation(NamedTuple):
    op: Op
    operands: tuple[Node, ...]
    argument: int
    type: Type


class Traced(NamedTuple):
    """The steps for one kind of container, and the node of each feature of the forest."""

    builder: "Builder"
    features: Sequence[Node]


@functools.lru_cache(maxsize=256)
def _tabulate(codes: frozenset[int], function: Callable[[ValueType], float]) -> list[float]:
    """Return the result for each code, or only one if all that can occur agree."""
    values = {code: float(function(TYPES[code])) for code in codes}
    distinct = set(values.values())
    return [*distinct] if len(distinct) == 1 else [values.get(c, 0.0) for c in range(len(TYPES))]


class Builder:
    """Records each distinct operation once, and leaves out the checks that cannot fail.

    An operand is a node, which is an `int`, or a float64 constant, which is a `float`.
    """

    def __init__(self) -> None:
        self.types = Types()
        self.operations: list[Operation] = []
        self.indicators: dict[Node, tuple[Node, int]] = {}
        """The nodes that say whether a code has one value, with that code's node and that value."""
        self._nodes: dict[Operation, Node] = {}
        self._constants: dict[object, Node] = {}
        self._tables: dict[bytes, int] = {}
        self._table_values: list[NDArray[np.float64]] = []
        self._messages: dict[str, int] = {}
        self._checks: list[Node] = []
        # What is known of each node, given that the checks pass.
        self._bounds: list[float] = []
        self._may_be_nan: list[bool] = []

    def number(self, column: int) -> Node:
        """Return one of the user's columns, read as numbers."""
        return self._add(Operation(Op.NUMBER, (), column, self.types.float64), math.inf, True)

    def code(self, column: int) -> Node:
        """Return each value's place among a column's categories: -1 if unseen, NaN if missing."""
        return self._add(Operation(Op.CODE, (), column, self.types.float64), LARGEST, True)

    def hash(self, column: int) -> Node:
        """Return the hash that CatBoost has for each value of a column, or NaN if it is missing."""
        return self._add(Operation(Op.HASH, (), column, self.types.float64), LARGEST, True)

    @staticmethod
    def hashes_of(values: Sequence[object]) -> list[float]:
        """Return that hash for each of some texts or integers."""
        hashes: list[float] = hash_values(np.array(values, object)).tolist()
        return hashes

    def values_of(self, node: Node) -> list[float] | None:
        """Return all the values that a lookup or a test can give, or None for another node."""
        op, _, table, _ = self.operations[node]
        if op == Op.LOOKUP:
            return sorted({value for value in self._table_values[table].tolist() if value == value})
        return [0.0, 1.0] if op in _TESTS else None

    def constant(self, value: float, type: Type = 0) -> Node:
        """Return `value`, rounded to `type`. Type 0 is float64."""
        value = float(value)
        key = (value.hex(), type)
        if key not in self._constants:
            operation = Operation(Op.CONSTANT, (), self._table([value]), type)
            bound = abs(value) if value == value else 0.0
            self._constants[key] = self._add(operation, bound, value != value)
        return self._constants[key]

    def by_type(self, type: Type, function: Callable[[ValueType], float]) -> Node:
        """Return a constant that depends on what `type` turns out to be."""
        if (type, function) not in self._constants:
            values = _tabulate(self.types.possible[type], function)
            if len(values) == 1:
                node = self.constant(values[0])
            else:
                node = self._add(
                    Operation(Op.BY_TYPE, (), self._table(values), type), math.inf, True
                )
            self._constants[type, function] = node
        return self._constants[type, function]

    def apply(
        self, op: Op, *operands: Node | float, type: Type = 0, table: ArrayLike | None = None
    ) -> Node:
        """Return the result of an operation, rounded to `type`."""
        nodes = tuple([x if isinstance(x, int) else self.constant(x) for x in operands])
        if op == Op.WHERE and (condition := self.value_of(nodes[0])) is not None:
            op, nodes = Op.CAST, (nodes[1 if condition else 2],)
        if op == Op.CAST and self._is_exact(nodes[0], type):
            return nodes[0]
        if op == Op.FILL and not self._may_be_nan[nodes[0]]:
            return nodes[0]
        argument = 0 if table is None else self._table(table)
        return self._add(Operation(op, nodes, argument, type), *self._range(op, nodes, argument))

    def look_up(self, code: Node, results: ArrayLike) -> Node:
        """Return `results[0]` for a missing value, `[1]` for an unseen one, else `[2 + code]`."""
        inner = self.operations[code]
        if inner.op == Op.LOOKUP and inner.type == 0:
            codes, table = self._table_values[inner.argument], np.asarray(results)
            is_listed = (codes >= 0) & (codes < len(table) - 2)
            places = np.where(is_listed, codes + 2, ~np.isnan(codes)).astype(np.intp)
            code, results = inner.operands[0], table[places]
        return self.apply(Op.LOOKUP, code, table=results)

    def indicator(self, code: Node, value: int) -> Node:
        """Return 1 where `code`, a small integer, equals `value`, and 0 elsewhere."""
        node = self._add(Operation(Op.EQUAL, (code, self.constant(value)), 0, 0), 1.0, False)
        self.indicators[node] = (code, value)
        return node

    def refuse_above(self, node: Node, limit: Node | float, message: str) -> None:
        """Refuse a row in which the magnitude of `node` is above `limit`."""
        known = limit if isinstance(limit, float) else self.value_of(limit)
        if self._bounds[node] > (known or 0.0):
            self._check(Op.REFUSE_ABOVE, node, limit, message)
            self._bounds[node] = self._bounds[node] if known is None else known

    def refuse_infinity(self, node: Node, message: str, *, when: Node | float = 1.0) -> None:
        """Refuse a row in which `node` is infinite, unless the constant `when` is 0."""
        if self._bounds[node] > LARGEST:
            self.refuse_above(node, self.apply(Op.WHERE, when, LARGEST, math.inf), message)

    def refuse_nan(self, node: Node, message: str, *, when: Node | float = 1.0) -> None:
        """Refuse a row in which `node` is NaN, unless the constant `when` is 0."""
        known = when if isinstance(when, float) else self.value_of(when)
        if self._may_be_nan[node] and known != 0:
            self._check(Op.REFUSE_NAN, node, when, message)
            self._may_be_nan[node] = known is None

    def warn_if(self, node: Node, message: str) -> None:
        """Warn if `node` is not 0 in some row."""
        self._check(Op.WARN_ABOVE, node, 0.0, message)

    def value_of(self, node: Node) -> float | None:
        """Return the value of a float64 constant, or None for any other node."""
        op, _, table, type = self.operations[node]
        return float(self._table_values[table][0]) if op == Op.CONSTANT and type == 0 else None

    def finish(
        self, outputs: Sequence[Node], *, instead: Mapping[Node, Node] | None = None
    ) -> Program:
        """Return the program for `outputs` and the checks.

        With `instead`, it has no checks, and some nodes stand in for others.
        """
        needed = {*outputs, *(self._checks if instead is None else ())}
        operations = self.operations.copy()
        for node, other in (instead or {}).items():
            operations[node] = operations[other]
        for node in reversed(range(len(operations))):
            if node in needed:
                needed.update(operations[node].operands)
        places = {node: place for place, node in enumerate(sorted(needed))}
        tables: dict[int, int] = {}
        rows = []
        for node in places:
            op, operands, argument, type = operations[node]
            if op in (Op.CONSTANT, Op.BY_TYPE) or Op.LOOKUP <= op <= Op.INTERPOLATE:
                argument = tables.setdefault(argument, len(tables))
            rows.append((op, argument, type, *[places[i] for i in operands], -1, -1, -1)[:6])
        fields = np.array(rows, np.int32).reshape(-1, 6)
        values = [self._table_values[table] for table in tables]
        return Program(
            operations=fields[:, 0].astype(np.uint8),
            arguments=fields[:, 1].copy(),
            types=fields[:, 2].copy(),
            operands=fields[:, 3:].copy(),
            table_starts=starts_of([len(table) for table in values]),
            table_values=np.concatenate([np.empty(0), *values]),
            outputs=np.array([places[node] for node in outputs], np.int32),
            type_rules=tuple(self.types.rules),
            messages=tuple(self._messages),
        )

    def _check(self, op: Op, node: Node, setting: Node | float, message: str) -> None:
        operands = (node, setting if isinstance(setting, int) else self.constant(setting))
        argument = self._messages.setdefault(message, len(self._messages))
        self._checks.append(self._add(Operation(op, operands, argument, 0), math.inf, True))

    def _table(self, values: ArrayLike) -> int:
        array = np.array(values, np.float64)
        index = self._tables.setdefault(array.tobytes(), len(self._tables))
        if index == len(self._table_values):
            self._table_values.append(array)
        return index

    def _add(self, operation: Operation, bound: float, may_be_nan: bool) -> Node:
        node = self._nodes.setdefault(operation, len(self.operations))
        if node == len(self.operations):
            self.operations.append(operation)
            self._bounds.append(self.types.rounded_bound(operation.type, bound))
            self._may_be_nan.append(may_be_nan)
        return node

    def _is_exact(self, node: Node, type: Type) -> bool:
        """Say whether rounding `node` to `type` can change nothing."""
        op, _, _, own = self.operations[node]
        return type in (0, own) or op in _TESTS

    def _range(self, op: Op, operands: tuple[Node, ...], table: int) -> tuple[float, bool]:
        """Return a bound on the magnitude of a result, and whether it may be NaN."""
        bounds, nans = [self._bounds[i] for i in operands], [self._may_be_nan[i] for i in operands]
        if op in _TESTS:
            return 1.0, False
        if op in (Op.LOOKUP, Op.INTERPOLATE):
            values = self._table_values[table]
            has_nan = bool(np.isnan(values).any()) or (op == Op.INTERPOLATE and nans[0])
            return float(np.fmax.reduce(np.abs(values), initial=0)) * (
                1 + (op != Op.LOOKUP)
            ), has_nan
        if op in (Op.FIND, Op.BIN):
            return len(self._table_values[table]) + 1.0, op == Op.FIND and nans[0]
        if op == Op.WHERE:
            return max(bounds[1:]), any(nans[1:])
        if op in (Op.CAST, Op.ABS, Op.AT_LEAST, Op.AT_MOST, Op.FILL):
            return max(bounds), nans[-1] if op == Op.FILL else any(nans)
        if op in (Op.ADD, Op.SUBTRACT):
            return sum(bounds), any(nans) or min(bounds) == math.inf
        last = self.operations[operands[-1]]
        if op in (Op.MULTIPLY, Op.DIVIDE) and last.op == Op.CONSTANT:
            size = abs(float(self._table_values[last.argument][0]))
            if self.types.is_ordinary(last.type, size):
                return 2 * bounds[0] * (size if op == Op.MULTIPLY else 1 / size), nans[0]
        return math.inf, True
