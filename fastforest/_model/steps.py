"""`Steps`: what happens to the user's columns before the trees read them, as validated data.

A `Program` is a list of nodes. Each applies one operation, cell by cell, to earlier nodes, and
rounds the result to its type. Values are held as float64, which loses nothing: a sum, product,
quotient or square root that is rounded to float64 and then to a narrower type is the one that
the narrower type gives. A node's type follows from the dtypes of the columns that a call brings,
by the program's type rules. docs/file-format.md defines the operations and the rules.
"""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from fastforest._model.checks import check_array, check_indices, check_starts, require
from fastforest._model.immutable import Immutable
from fastforest._model.limits import check_limit

Container = Literal["array", "pandas", "arrow", "sparse"]
"""What holds the user's data. Polars counts as Arrow, and records as pandas."""
CONTAINERS: tuple[Container, ...] = get_args(Container)


class Op(IntEnum):
    """The operations, by their number of operands. Files and operations.hpp use these numbers."""

    NUMBER = 0
    CODE = 1
    CONSTANT = 2
    BY_TYPE = 3
    HASH = 4

    CAST = 16
    ABS = 17
    IS_NAN = 18
    IS_STORED = 19
    SQRT = 20
    LOG = 21
    LOG1P = 22
    EXPM1 = 23
    PROBIT = 24
    LOOKUP = 25
    FIND = 26
    BIN = 27
    INTERPOLATE = 28

    ADD = 64
    SUBTRACT = 65
    MULTIPLY = 66
    DIVIDE = 67
    AT_LEAST = 68
    AT_MOST = 69
    EQUAL = 70
    GREATER = 71
    FILL = 72
    POWER = 73
    BOX_COX = 74
    REFUSE_ABOVE = 75
    REFUSE_NAN = 76
    WARN_ABOVE = 77

    WHERE = 128


READS = (Op.NUMBER, Op.CODE, Op.HASH)
CHECKS = (Op.REFUSE_ABOVE, Op.REFUSE_NAN, Op.WARN_ABOVE)
UNKNOWN = "Found unknown categories during transform, which"
"""Starts the message of each check that is left out when unseen categories count as missing."""
_FIRST_OF_ARITY = (Op.CAST, Op.ADD, Op.WHERE)


class ValueType(NamedTuple):
    """The type of a column. `nullable` marks pandas' nullable and categorical dtypes."""

    dtype: np.dtype[Any]
    nullable: bool = False


DTYPES = tuple(
    map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "O"])
)
TYPES = tuple(ValueType(dtype, nullable) for nullable in (False, True) for dtype in DTYPES)
"""A type's code is its place here."""
_SHORTEST_TABLE = {Op.BY_TYPE: len(TYPES), Op.LOOKUP: 2, Op.FIND: 0, Op.BIN: 0, Op.INTERPOLATE: 2}

TypeRule = tuple[str, tuple[int, ...]]
"""One of ("column", (column,)), ("fixed", (code,)), ("mapped", (rule, *a code for each code)),
("common", rules) and ("interleaved", rules). Rules refer to earlier ones."""


class Program(Immutable, kw_only=True, repr=False):
    """The nodes that turn one kind of container into the features of a forest."""

    operations: NDArray[np.uint8]
    operands: NDArray[np.int32]
    """Shape (n_nodes, 3). Those that an operation does not take are -1."""
    arguments: NDArray[np.int32]
    """A column for a read, a message for a check, and otherwise a table. A constant has one."""
    types: NDArray[np.int32]
    """Each node's type rule."""
    table_starts: NDArray[np.int64]
    table_values: NDArray[np.float64]
    outputs: NDArray[np.int32]
    """The node of each feature."""
    type_rules: tuple[TypeRule, ...]
    messages: tuple[str, ...]

    def check(self, n_columns: int, n_outputs: int) -> None:
        """Raise a ValueError unless the program can be run without bounds checks."""
        check_array("operations", self.operations, np.uint8, None)
        ops, n_nodes = self.operations, len(self.operations)
        check_limit("operations in its steps", n_nodes)
        check_array("operands", self.operands, np.int32, n_nodes, 3)
        check_array("arguments", self.arguments, np.int32, n_nodes)
        check_array("types", self.types, np.int32, n_nodes)
        check_array("table_values", self.table_values, np.float64, None)
        check_starts("table_starts", self.table_starts, None, len(self.table_values))
        check_array("outputs", self.outputs, np.int32, n_outputs)
        require(np.isin(ops, list(Op)).all(), "a step has an unknown operation")
        is_earlier = (self.operands >= 0) & (self.operands < np.arange(n_nodes)[:, None])
        is_taken = ops[:, None] >= _FIRST_OF_ARITY
        require(
            np.where(is_taken, is_earlier, self.operands == -1).all(),
            "an operation's operands are not earlier nodes",
        )
        check_indices("an output of its steps", self.outputs, n_nodes)
        check_indices("an operation's type", self.types, len(self.type_rules))
        check_indices("a step's column", self.arguments[np.isin(ops, READS)], n_columns)
        check_indices("a step's message", self.arguments[np.isin(ops, CHECKS)], len(self.messages))
        sizes = np.diff(self.table_starts)
        for op, shortest in {Op.CONSTANT: 1, **_SHORTEST_TABLE}.items():
            tables = self.arguments[ops == op]
            check_indices("an operation's table", tables, len(sizes))
            require(np.all(sizes[tables] >= shortest), f"a table of {op.name} is too short")
        for index, rule in enumerate(self.type_rules):
            require(_is_valid(rule, index, n_columns), f"type rule {index} is not valid")
        for array in vars(self).values():
            if isinstance(array, np.ndarray):
                array.flags.writeable = False


def _is_valid(rule: TypeRule, index: int, n_columns: int) -> bool:
    kind, items = rule
    stops = {
        "column": [n_columns],
        "fixed": [len(TYPES)],
        "mapped": [index] + [len(TYPES)] * len(TYPES),
        "common": [index] * len(items),
        "interleaved": [index] * len(items),
    }.get(kind, [])
    fits = (0 <= item < stop for item, stop in zip(items, stops, strict=False))
    return 0 < len(items) == len(stops) and all(fits)


class Steps(Immutable, kw_only=True, repr=False):
    """The column steps in front of one forest."""

    programs: Mapping[Container, Program]
    refusals: tuple[tuple[str, str], ...] = ()
    """Pairs of a container that has no program, and the reason why the source refuses it."""
    players: NDArray[np.int32]
    """For each feature of the forest, the user's column that it is computed from."""
    dtypes: tuple[str, ...]
    """Each column's dtype in training, as far as the steps recorded it. Records are given these."""
    ignored_columns: tuple[int, ...] = ()
    """The columns that are dropped unread, and may be absent."""
    strict_columns: tuple[int, ...] = ()
    """The columns in which an unseen category is an error."""
    category_columns: tuple[int, ...] = ()
    """The columns that a step encodes. Others have categories only to mark missing values."""
    names: tuple[str, ...] = ()
    """The steps that were compiled."""
    absent_is_missing: bool = False
    """Whether the model tells a zero that a sparse matrix lacks from one in an array."""

    @property
    def hashed_columns(self) -> set[int]:
        """The columns whose values reach CatBoost, which hashes them."""
        reads = (own.arguments[own.operations == Op.HASH] for own in self.programs.values())
        return {column for columns in reads for column in columns.tolist()}

    def check(self, n_columns: int, n_features: int) -> None:
        """Raise a ValueError unless the steps lead from that many columns to that many features."""
        covered = [*self.programs, *(container for container, _ in self.refusals)]
        require(
            self.programs and sorted(covered) == sorted(CONTAINERS),
            "its steps need a program or a refusal for each kind of container",
        )
        for program in self.programs.values():
            program.check(n_columns, n_features)
        check_array("players", self.players, np.int32, n_features)
        listed = (self.ignored_columns, self.strict_columns, self.category_columns)
        for columns in (self.players, *listed):
            check_indices("a step's column", np.asarray(columns), n_columns)
        self.players.flags.writeable = False
        require(
            len(self.dtypes) == n_columns and set(self.dtypes) <= {d.name for d in DTYPES},
            "its steps need one known dtype per column",
        )
