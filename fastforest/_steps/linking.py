"""Turns a program into the instructions for one combination of dtypes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model.steps import CHECKS, DTYPES, READS, UNKNOWN, Op, Program
from fastforest._steps.types import code_of

_TABLES, _SCRATCH, _OUTPUT = range(3)
_Place = tuple[int, int]
_NOWHERE = (_TABLES, 0)
_FLOAT32, _FLOAT64, _OBJECT = map(code_of, (np.float32, np.float64, object))
_UFUNCS: dict[int, np.ufunc] = {
    Op.LOG: np.log,
    Op.LOG1P: np.log1p,
    Op.EXPM1: np.expm1,
    Op.POWER: np.power,
}
_EQUAL_EACH = 129
_WITH_TABLE = (Op.LOOKUP, Op.FIND, Op.BIN, Op.INTERPOLATE)


class Read(NamedTuple):
    """A column of the table that a `Runner` takes."""

    column: int
    op: int
    is_rounded: bool = False
    """All that is done with it is to round it to float32, which integers must get in one step."""


class Linked(NamedTuple):
    """What a `Runner` runs. See `Instruction` in operations.hpp."""

    instructions: NDArray[np.int32]
    columns: NDArray[np.int64]
    """The user's column that each instruction works on, ascending. It is -1 for constants."""
    tables: NDArray[np.float64]
    ufuncs: list[tuple[int, np.ufunc, np.dtype[Any]]]
    reads: list[Read]
    n_registers: int
    n_outputs: int
    messages: dict[int, str]
    """By instruction, that of each check."""


def link(program: Program, type_codes: Sequence[int], *, takes_unknown: bool = False) -> Linked:
    """Link `program`, given the code of each of its type rules.

    With `takes_unknown`, encoders that would refuse an unknown category encode it as missing.
    """
    graph = _Graph(program, type_codes)
    if takes_unknown:
        texts = {node: program.messages[graph.arguments[node]] for node in graph.checks}
        graph.checks = [node for node, text in texts.items() if not text.startswith(UNKNOWN)]
    outputs = [graph.same_as[node] for node in program.outputs.tolist()]
    order = graph.order([*graph.checks, *outputs])
    last_use = {operand: node for node in order for operand in graph.operands[node]}
    reads, starts = graph.reads(order, outputs), program.table_starts.tolist()
    positions = {node: position for position, node in enumerate(reads)}
    places = {node: (_TABLES, starts[-1] + i) for i, node in enumerate(graph.constants)}
    targets: dict[int, list[_Place]] = {}
    for feature, node in enumerate(outputs):
        targets.setdefault(node, []).append((_OUTPUT, feature))

    rows: list[tuple[int, ...]] = []
    values = [*graph.constants.values()]
    free: list[_Place] = []
    columns: list[int] = []
    ufuncs, messages, n_registers = [], {}, 0
    for node in order:
        op, dtype, argument = graph.ops[node], graph.dtypes[node], graph.arguments[node]
        copies, table = targets.get(node, []), (0, 0)
        if op in CHECKS:
            messages[len(rows)] = program.messages[argument]
            places[node], dtype = _NOWHERE, _FLOAT64
        elif node not in places:
            n_registers += not (copies or free)
            places[node] = (
                copies.pop() if copies else free.pop() if free else (_SCRATCH, n_registers - 1)
            )
        if op in READS:
            op, table = Op.NUMBER, (positions[node], 0)
        elif op in _WITH_TABLE:
            table = (starts[argument], starts[argument + 1] - starts[argument])
        elif op in _UFUNCS:
            dtype = dtype if DTYPES[dtype].kind == "f" else _FLOAT64
            ufuncs.append((len(rows), _UFUNCS[op], DTYPES[dtype]))
        operands = [places[operand] for operand in graph.operands[node]]
        against = graph.constants.get(graph.operands[node][1]) if op == Op.EQUAL else None
        if against is not None and places[node][0] == _OUTPUT:
            # The columns of a one-hot group become one instruction.
            first, count = starts[-1] + len(values), 0
            if rows and _continues(rows[-1], places[node], operands[0]):
                _, _, first, count, *_ = rows.pop()
            values.append(against)
            out = (_OUTPUT, places[node][1] - count)
            rows.append(_instruction(_EQUAL_EACH, _FLOAT64, (first, count + 1), out, operands[:1]))
        elif node not in graph.constants:
            rows.append(_instruction(op, dtype, table, places[node], operands))
        rows += [_instruction(Op.CAST, _FLOAT64, (0, 0), to, [places[node]]) for to in copies]
        columns += [graph.columns[node]] * (len(rows) - len(columns))
        for operand in set(graph.operands[node]):
            # What belongs to no column is kept, so that each column can be run alone.
            is_done = last_use[operand] == node and graph.columns[operand] >= 0
            if is_done and places[operand][0] == _SCRATCH:
                free.append(places[operand])
    return Linked(
        instructions=np.array(rows, np.int32),
        columns=np.array(columns, np.int64),
        tables=np.concatenate([program.table_values, [*values, 0.0]]),
        ufuncs=ufuncs,
        reads=list(reads.values()),
        n_registers=n_registers,
        n_outputs=len(outputs),
        messages=messages,
    )


def _instruction(
    op: int, dtype: int, table: tuple[int, int], out: _Place, operands: list[_Place]
) -> tuple[int, ...]:
    a, b, c = [*operands, _NOWHERE, _NOWHERE, _NOWHERE][:3]
    return (op, dtype, *table, *out, *a, *b, *c)


def _continues(last: tuple[int, ...], out: _Place, operand: _Place) -> bool:
    """Say whether a test of `operand` into `out` can join the instruction before it."""
    op, _, _, count, _, first_out, *operands = last
    return op == _EQUAL_EACH and first_out + count == out[1] and tuple(operands[:2]) == operand


class _Graph:
    """A program without what the types have settled: constants, idle casts and idle checks."""

    def __init__(self, program: Program, type_codes: Sequence[int]) -> None:
        codes = np.array(type_codes)[program.types]
        dtypes = codes % len(DTYPES)
        self.dtypes: list[int] = np.where(dtypes == _OBJECT, _FLOAT64, dtypes).tolist()
        self.ops: list[int] = program.operations.tolist()
        self.arguments: list[int] = program.arguments.tolist()
        self.constants = _constants(program, codes, self.dtypes)
        self.same_as = list(range(len(self.ops)))
        self.operands: list[list[int]] = []
        self.columns: list[int] = []
        self.checks: list[int] = []
        for node, listed in enumerate(program.operands.tolist()):
            op, operands = self.ops[node], [self.same_as[i] for i in listed if i >= 0]
            column = max([self.columns[i] for i in operands], default=-1)
            self.columns.append(self.arguments[node] if op in READS else column)
            if op == Op.WHERE and operands[0] in self.constants:
                op, operands = Op.CAST, [operands[1 if self.constants[operands[0]] else 2]]
            if op in CHECKS and not self._always_passes(op, *operands):
                self.checks.append(node)
            if op in CHECKS or (op == Op.CAST and self.dtypes[node] == _FLOAT64):
                self.same_as[node] = operands[0]
            self.ops[node] = op
            self.operands.append(operands)

    def _always_passes(self, op: int, value: int, setting: int) -> bool:
        limit = self.constants.get(setting, math.nan)
        if op == Op.REFUSE_NAN:
            return limit == 0
        return limit == math.inf or abs(self.constants.get(value, math.nan)) <= limit

    def order(self, roots: list[int]) -> list[int]:
        """Return the nodes that `roots` need, column by column, so that few are alive at once."""
        needed = set(roots)
        for node in reversed(range(len(self.ops))):
            if node in needed:
                needed.update(self.operands[node])
        return sorted(needed, key=lambda node: (self.columns[node], node))

    def reads(self, order: list[int], outputs: list[int]) -> dict[int, Read]:
        """Return the read of each node that is one."""
        unrounded = set(outputs)
        for node in order:
            op = self.ops[node]
            if op not in CHECKS and (op != Op.CAST or self.dtypes[node] != _FLOAT32):
                unrounded.update(self.operands[node])
        rounded = {self.operands[n][0] for n in order if self.ops[n] == Op.CAST} - unrounded
        return {
            node: Read(self.arguments[node], self.ops[node], node in rounded)
            for node in order
            if self.ops[node] in READS
        }


def _constants(program: Program, codes: NDArray[Any], dtypes: list[int]) -> dict[int, float]:
    """Return the value of each node that is the same in every row."""
    is_constant = program.operations == Op.CONSTANT
    nodes = np.flatnonzero(is_constant | (program.operations == Op.BY_TYPE))
    places = program.table_starts[program.arguments[nodes]] + np.where(is_constant, 0, codes)[nodes]
    values, rounding = program.table_values[places], np.where(is_constant, dtypes, _FLOAT64)[nodes]
    with np.errstate(all="ignore"):
        for code in set(rounding.tolist()):
            values[rounding == code] = values[rounding == code].astype(DTYPES[code])
    return dict(zip(nodes.tolist(), values.tolist(), strict=True))
