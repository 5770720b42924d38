"""The symbolic tables that steps are traced on, and scikit-learn's checks of a step's input."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from fastforest._model.steps import Container, Op, ValueType
from fastforest._steps.builder import Builder, Node
from fastforest._steps.types import Type

_T = TypeVar("_T")
FLOATS = ("float64", "float32", "float16")


class NotCompiledError(Exception):
    """A step does something that a program cannot reproduce."""

    step = ""
    """The path and class of the innermost such step."""
    position = 0
    """The place in the pipeline of the outermost."""


class ContainerRefusedError(Exception):
    """The pipeline refuses this kind of container, whatever it holds."""


class Column(NamedTuple):
    """One column between two steps."""

    source: int
    """The user's column that it is computed from."""
    node: Node
    """Its values as numbers, which are 0 where a sparse matrix stores none."""
    type: Type
    stored: Node | None = None
    """In a sparse matrix, what is not 0 where an entry is stored."""
    fills: tuple[tuple[Any, Any], ...] | None = None
    """While it still holds the user's own values: which were imputed so far, and with what."""

    def with_values(self, node: Node, type: Type) -> "Column":
        """Return the column that a numeric step makes of this one."""
        return Column(self.source, node, type, self.stored)


class Table(NamedTuple):
    columns: Sequence[Column]
    container: Container
    is_whole: bool = False
    """It has all the columns that the user gave, in the order that they were given in."""

    @property
    def is_frame(self) -> bool:
        return self.container in ("pandas", "arrow")


class Findings:
    """What the traces of a pipeline find out about the user's columns."""

    def __init__(self) -> None:
        self.categories: dict[int, dict[Any, int]] = {}
        """By column, the code of each value that some step looks for."""
        self.dtypes: dict[int, str] = {}
        self.encoded: set[int] = set()
        self.strict: set[int] = set()
        self.numeric: set[int] = set()
        self.picked: set[int] = set()
        """The columns that a ColumnTransformer picks by name."""
        self.needs_order = False
        self.names: dict[str, None] = {}
        self._results: dict[int, Any] = {}

    def once(self, step: Any, examine: Callable[[Any], _T]) -> _T:
        """Return `examine(step)`, which all traces share."""
        if id(step) not in self._results:
            self._results[id(step)] = examine(step)
        result: _T = self._results[id(step)]
        return result

    def dtype_of(self, column: int) -> str:
        """Return a column's dtype in training. One that is only tested for gaps may hold text."""
        return self.dtypes.get(column, "float64" if column in self.numeric else "object")


class Trace:
    """The state of tracing a pipeline for one kind of container."""

    def __init__(self, findings: Findings) -> None:
        self.findings, self.builder = findings, Builder()
        self.types = self.builder.types
        self.step = ""
        """The class name of the step that is being traced, for messages."""
        self._by_array = False

    def start(self, container: Container, n_columns: int) -> Table:
        """Return the user's data."""
        builder, columns = self.builder, []
        self._by_array = container in ("array", "sparse")
        for source in range(n_columns):
            node, type = builder.number(source), self.own_type(source)
            if container == "sparse":
                columns.append(Column(source, node, type, builder.apply(Op.IS_STORED, node)))
            else:
                columns.append(Column(source, node, type, None, ()))
        return Table(columns, container, is_whole=True)

    def own_type(self, source: int) -> Type:
        """Return the type that one of the user's columns arrives in."""
        return self.types.column(0 if self._by_array else source)

    def as_array(self, table: Table, floats: Sequence[str] = (), sparse: bool = True) -> Table:
        """Return the array that `check_array` makes, of the first of `floats` unless it is one."""
        if table.container == "sparse" and not sparse:
            raise ContainerRefusedError(
                f"Sparse data was passed to {self.step}, but dense data is required."
            )
        self.findings.needs_order |= table.is_whole
        type = self.types.common(column.type for column in table.columns)
        container: Container = "sparse" if table.container == "sparse" else "array"
        if not floats:
            return Table([column._replace(type=type) for column in table.columns], container)
        # Only pandas tells scikit-learn the dtypes of a frame.
        type = self.types.fixed(floats[0]) if table.container == "arrow" else type
        type = self.types.mapped(type, _one_of, tuple(floats))
        rounding = self.types.fixed(floats[0])
        columns = [
            column.with_values(
                self.builder.apply(Op.CAST, self.numbers(column), type=rounding), type
            )
            for column in table.columns
        ]
        return Table(columns, container)

    def numbers(self, column: Column) -> Node:
        """Return the values of a column that a step computes with."""
        if any(isinstance(fill, str) for _, fill in column.fills or ()):
            raise NotCompiledError("it takes imputed text for numbers")
        self.findings.numeric.add(column.source)
        return column.node

    def check_finite(self, columns: Iterable[Column], *, allow_nan: bool) -> None:
        """Refuse infinity, and perhaps NaN, in the columns that are floats."""
        builder = self.builder
        infinity = f"Input X contains infinity or a value too large. {self.step} accepts neither."
        nan = f"Input X contains NaN. {self.step} does not accept missing values."
        for column in columns:
            is_float = builder.by_type(column.type, _is_float)
            builder.refuse_infinity(column.node, infinity, when=is_float)
            if not allow_nan:
                builder.refuse_nan(column.node, nan, when=is_float)

    def as_floats(
        self,
        table: Table,
        floats: Sequence[str] = FLOATS,
        *,
        allow_nan: bool = True,
        sparse: bool = True,
    ) -> Table:
        """Return the input of a numeric step, converted and checked."""
        table = self.as_array(table, floats, sparse)
        self.check_finite(table.columns, allow_nan=allow_nan)
        return table

    def as_numbers(self, table: Table, *, sparse: bool = True) -> Table:
        """Return the input of a step that takes finite numbers of any dtype."""
        table = self.as_array(table, sparse=sparse)
        type = self.numeric_type(table.columns[0].type)
        columns = [column.with_values(self.numbers(column), type) for column in table.columns]
        self.check_finite(columns, allow_nan=False)
        return table._replace(columns=columns)

    def numeric_type(self, type: Type) -> Type:
        """Return the type of an array once its objects are converted to numbers."""
        return self.types.mapped(type, _numeric)

    def scalar(self, value: Any, beside: Type) -> Node:
        """Return a scalar, rounded as NumPy rounds it for an operation with an array."""
        return self.builder.constant(value, self.type_with(value, beside))

    def type_with(self, scalar: Any, beside: Type) -> Type:
        """Return the type that NumPy computes in for an array and a scalar."""
        return self.types.mapped(beside, _promoted, type(scalar))

    def note_dtype(self, columns: Iterable[Column], dtype: DTypeLike) -> None:
        """Note that a step was fitted on `dtype`, if that shows what the user's columns were."""
        if np.dtype(dtype) == np.float32:
            for column in columns:
                if len(self.types.possible[column.type]) > 1:
                    self.findings.dtypes.setdefault(column.source, "float32")


def _one_of(own: ValueType, dtypes: tuple[str, ...]) -> DTypeLike:
    return own.dtype if own.dtype.name in dtypes and not own.nullable else dtypes[0]


def _numeric(own: ValueType) -> DTypeLike:
    return np.float64 if own.dtype.kind == "O" else own.dtype


def _is_float(own: ValueType) -> bool:
    return own.dtype.kind == "f"


def _promoted(own: ValueType, kind: type) -> ValueType:
    return ValueType((np.zeros(1, own.dtype) * kind(1)).dtype, own.nullable)
