"""`StepReader`: reads a user's data, and takes it through the steps of a plan."""

import math
import sys
import warnings
from collections.abc import Callable, Hashable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs import Reader, Rows, Table
from fastforest._inputs.coders import Categories, Coder, Numbers
from fastforest._inputs.column_types import ColumnType
from fastforest._inputs.column_types import Container as Given
from fastforest._inputs.containers import has_sparse_columns
from fastforest._inputs.features import Feature, dtype_of
from fastforest._inputs.hashing import Hasher
from fastforest._inputs.rows import READABLE, check_shape, rows_per_chunk
from fastforest._model import Schema
from fastforest._model.libraries import assumes_finite
from fastforest._model.steps import Container, Op, Steps
from fastforest._steps.linking import Linked, Read, link
from fastforest._steps.runner import RecordRunner, Runner
from fastforest._steps.sparse import SparseSteps
from fastforest._steps.types import code_of, resolve

_PROGRAMS: dict[str, Container] = {
    **dict.fromkeys(("records", "columns", "pandas"), "pandas"),
    **dict.fromkeys(("polars", "arrow"), "arrow"),
    "array": "array",
    "sparse": "sparse",
}
_MOST_RUNNERS = 32
_Types = tuple[ColumnType, ...] | None


class _HashOrMissing(Hasher):
    """Leaves it to the steps to fill in or refuse a missing value."""

    def read_object(self, value: Any) -> float:
        is_missing = value is None or (isinstance(value, float) and value != value)
        return math.nan if is_missing else super().read_object(value)


class StepReader(Reader):
    """Gives tables of the forest's features, and links a program for each set of dtypes."""

    def __init__(self, schema: Schema, steps: Steps) -> None:
        super().__init__(schema, np.arange(schema.n_features, dtype=np.int32))
        self._steps, self._categories = steps, dict(schema.feature_categories)
        self._runners: dict[Hashable, Runner] = {}
        self._sparse: dict[np.dtype[Any], SparseSteps] = {}
        self._coders: dict[Hashable, Coder] = {}
        self.takes_matrices = False
        self.needed = sorted(set(range(schema.n_features)) - set(steps.ignored_columns))

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """What a client has to send for each column that the steps do not drop."""
        names, steps = self.schema.feature_names or range(self.schema.n_features), self._steps
        encoded, hashed = set(steps.category_columns), steps.hashed_columns

        def describe(column: int) -> Feature:
            if column in encoded:
                known = self._categories.get(column, ())
                return Feature(names[column], "category", known, dtype_of(known))
            if steps.dtypes[column] == "object":
                dtype = "str" if column in hashed else "object"
                return Feature(names[column], "category", None, dtype)
            return Feature(names[column], "number", None, steps.dtypes[column])

        return tuple(map(describe, range(len(names))))

    @cached_property
    def try_records(self) -> Callable[[object], NDArray[np.float64] | None]:
        """Gives the features for a dict or a list of dicts, or None if `read` has to take over."""
        return RecordRunner(self.records, self._runner("records", None)).try_read

    def try_array(self, X: NDArray[Any]) -> NDArray[np.float64] | None:
        """Return the features of a small matrix of floats, or None if `read` has to take over."""
        runner, most_rows = self._array_runners.get(X.dtype, (None, 0))
        if (
            runner is None
            or X.ndim != 2
            or X.shape[1] != self.n_columns
            or not 0 < len(X) <= most_rows
        ):
            return None
        return runner.run(X, 0, True)

    @cached_property
    def _array_runners(self) -> dict[np.dtype[Any], tuple[Runner, int]]:
        dtypes = READABLE if "array" in self._steps.programs else ()
        runners = {dtype: self._uniform_runner("array", dtype) for dtype in dtypes}
        return {
            dtype: (runner, rows_per_chunk(runner.linked.n_outputs))
            for dtype, runner in runners.items()
            if all(read.op == Op.NUMBER for read in runner.linked.reads)
        }

    def choose(self, container: Given, types: _Types) -> list[tuple[int, Coder]]:
        reads = self._runner(container, types).linked.reads
        return [(read.column, self._coder(read, container, types)) for read in reads]

    def steps_for(
        self, container: Given, types: _Types
    ) -> Callable[[NDArray[np.float64]], NDArray[np.float64]]:
        return self._runner(container, types).run

    def read(self, X: Any, *, by_value: bool = False) -> Rows:
        if isinstance(X, Rows):
            return X
        if (sparse := sys.modules.get("scipy.sparse")) is not None and sparse.issparse(X):
            check_shape(X.shape, self.schema)
            if X.dtype not in self._sparse:
                runner = self._uniform_runner("sparse", X.dtype)
                self._sparse[X.dtype] = SparseSteps(runner, self.n_columns)
            return self._sparse[X.dtype].read(X)
        if self._steps.absent_is_missing and has_sparse_columns(X):
            raise TypeError(
                "X has sparse columns of pandas, which some steps turn into a sparse matrix, whose "
                "zeros this model takes for missing. Pass dense columns or a SciPy matrix, "
                "whichever it was trained on."
            )
        rows = super().read(X, by_value=by_value)
        runner = self._runner(rows.container, rows.types)
        chunk_rows = min(rows.chunk_rows, rows_per_chunk(runner.linked.n_outputs))
        if rows.matrix is not None and rows.n_rows <= chunk_rows:
            matrix = runner.run(rows.matrix)
            return rows._replace(table=lambda start, stop: matrix[start:stop], matrix=matrix)

        def table(start: int, stop: int) -> Table:
            return runner.run(rows.table(start, stop), start)

        return rows._replace(table=table, chunk_rows=chunk_rows, matrix=None)

    def _uniform_runner(self, container: str, dtype: np.dtype[Any]) -> Runner:
        return self._runner(container, (ColumnType(dtype.name),) * self.schema.n_features)

    def _runner(self, container: str, types: _Types) -> Runner:
        key = (container, types)
        if (runner := self._runners.get(key)) is None:
            linked = self._link(container, types)
            if len(self._runners) >= _MOST_RUNNERS:
                self._runners.clear()
            report = partial(self._report, linked)
            runner = self._runners[key] = Runner(linked, report, assumes_finite)
        return runner

    def _link(self, container: str, types: _Types) -> Linked:
        """Records, and columns that are given by value, have the dtypes of training.

        A column of float32 stays so, since a fitted step does not always show that it saw one.
        """
        program = self._steps.programs.get(_PROGRAMS[container])
        if program is None:
            error = TypeError if container == "sparse" else ValueError
            raise error(dict(self._steps.refusals)[_PROGRAMS[container]])
        if types is None or container == "columns":
            codes = [code_of(dtype) for dtype in self._steps.dtypes]
            for column, own in enumerate(types or ()):
                if own.dtype == "float32" and own.is_number:
                    codes[column] = code_of(np.float32)
        else:
            codes = [_code_of(own, container) for own in types]
        takes_unknown = self.schema.unseen_category == "missing"
        return link(program, resolve(program.type_rules, codes), takes_unknown=takes_unknown)

    def _coder(self, read: Read, container: Given, types: _Types) -> Coder:
        by_value = container in ("records", "columns") or types is None
        if read.op == Op.HASH:
            return _HashOrMissing()
        if read.op == Op.NUMBER:
            trained = self._steps.dtypes[read.column]
            if by_value and trained == "float32":
                return Numbers(trained, rounds_floats=True, parses_text=True)
            return Numbers("float32" if read.is_rounded else "float64", parses_text=True)
        # In scikit-learn's arrays, a null among objects is None, which is not NaN.
        own = None if types is None or by_value else types[read.column]
        keeps_none = (
            own is not None
            and (own.dtype == "object" if container == "pandas" else not own.is_number)
            and not (container == "pandas" and own.is_category)
        )
        key = (read.column, keeps_none, by_value)
        if key not in self._coders:
            self._coders[key] = self._category_coder(read.column, keeps_none, by_value)
        return self._coders[key]

    def _category_coder(self, column: int, keeps_none: bool, by_value: bool) -> Coder:
        rule, known = self.schema.unseen_category, self._categories.get(column, ())
        is_encoded, unseen = column in self._steps.category_columns, -1.0
        if is_encoded and rule == "missing":
            unseen = math.nan
        refuses = rule == "refuse" or (rule == "by_steps" and column in self._steps.strict_columns)
        codes = {v: code for code, v in enumerate(known) if v is not None or keeps_none or by_value}
        return Categories(
            codes,
            codes.values(),
            unseen=None if refuses and is_encoded else unseen,
            null=unseen if keeps_none else math.nan,
            checks_type=is_encoded and by_value,
        )

    def _report(self, linked: Linked, instruction: int, row: int) -> None:
        message, column = linked.messages[instruction], int(linked.columns[instruction])
        names = self.schema.feature_names
        name = f"column {column if names is None else names[column]!r}"
        if linked.instructions[instruction, 0] == Op.WARN_ABOVE:
            warnings.warn(f"{message} They are in {name}.", stacklevel=2)
        else:
            raise ValueError(message if column < 0 else f"{message} See {name}, row {row}.")


def _code_of(own: ColumnType, container: str) -> int:
    """Return the type that NumPy gets of a column. Arrow's integers become floats beside a null."""
    if not own.dtype.startswith(("float", "int", "uint", "bool")):
        return code_of(object)
    if container != "pandas" and own.has_nulls:
        return code_of(np.float64)
    return code_of(own.dtype, own.nullable or own.is_category)
