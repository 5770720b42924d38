"""`FrameReader`: reads whatever has named columns or keys."""

import sys
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs import containers, private
from fastforest._inputs.arrays import read_matrix
from fastforest._inputs.choice import DatesAsNumbersError
from fastforest._inputs.coders import Coder
from fastforest._inputs.column_types import ColumnType, Container, decode
from fastforest._inputs.columns import ArrowData, Columns
from fastforest._inputs.keys import Keys
from fastforest._inputs.names import match_columns, match_needed_columns
from fastforest._inputs.rows import Rows, Table, check_shape, rows_per_chunk, to_floats
from fastforest._model import Schema

if TYPE_CHECKING:
    from fastforest._inputs.reader import Reader

_T = TypeVar("_T")
# Up to this many rows, copying a column of floats beats making a view of it.
_FEW_ROWS = 1024
# How many cells of a column are looked at, where the model leaves open what it is.
_SAMPLE_ROWS = 1000
_MOST_REMEMBERED = 32


class _Layout(NamedTuple):
    """How the table is made from columns of certain types."""

    types: tuple[ColumnType, ...]
    features: tuple[int, ...]
    coders: tuple[Coder, ...]
    chunk_rows: int


class FrameReader:
    """Remembers what it worked out from names and types, since a service sees the same few."""

    def __init__(self, schema: Schema, needed: Collection[int]) -> None:
        self._schema, self._needed, self._keys = schema, needed, Keys(schema, needed)
        self._positions: dict[Hashable, Sequence[int | None] | None] = {}
        self._layouts: dict[Hashable, _Layout] = {}
        self._placed_readers: dict[Hashable, Reader] = {}

    def read(self, reader: "Reader", X: Any, by_value: bool) -> Rows | None:
        """Return the rows of `X`, or None if it is to be read as an array."""
        pandas, library = sys.modules.get("pandas"), containers.library_of(X)
        if pandas is not None and isinstance(X, pandas.DataFrame):
            return self._read_pandas(reader, X, "columns" if by_value else "pandas")
        if isinstance(X, list | tuple | np.ndarray):
            if isinstance(X, np.ndarray) and X.dtype.names is not None:
                return self._read_structured(reader, np.atleast_1d(X))
            if len(X) == 0 and self._schema.conversion.allow_empty:
                return self._read_records(reader, ())
            return self._read_records(reader, X) if len(X) and Keys.is_record(X[0]) else None
        if Keys.is_record(X):
            record = self._keys.as_dict(X, 0)
            if isinstance(X, Mapping) and self._holds_columns(record):
                return self._read_dict_of_columns(reader, record)
            return self._read_records(reader, [record])
        if type(X).__name__ == "LazyFrame":
            raise TypeError("X is a LazyFrame. Call its collect() first.")
        if library == "narwhals":
            return reader.read(X.to_native(), by_value=by_value)
        if library in ("xgboost", "catboost"):
            raise TypeError(
                f"X is a {type(X).__name__}. Pass the array, frame or sparse matrix that it came "
                "from."
            )
        if library != "pandas" and (isinstance(X, ArrowData) or containers.exports_arrow(X)):
            data = containers.import_arrow(X)
            if data.is_table:
                container: Container = "polars" if library == "polars" else "arrow"
                return self._read_arrow(reader, X, data, "columns" if by_value else container)
        elif hasattr(X, "columns"):
            self._check_other_frame(X)
        return None

    def read_matrix(self, reader: "Reader", matrix: NDArray[Any]) -> Rows:
        """Read an array whose columns need coders."""
        columns = Columns()
        columns.add_array(matrix.T)
        columns.get_names = lambda: self._keys.names
        return self._read_columns(reader, columns, "array")

    def _read_pandas(self, reader: "Reader", X: Any, container: Container) -> Rows:
        schema, positions = self._schema, None
        if schema.feature_names is not None:
            labels = tuple(private.labels_of(X))
            positions = self._match(labels, lambda: labels)
        arrays, places = private.blocks_of(X)
        if len(arrays) == 1 and positions is None and self._is_one_matrix(reader, arrays, places):
            check_shape(arrays[0].T.shape, schema)
            return read_matrix(arrays[0].T, schema.dtype)
        columns = containers.pandas_columns(arrays, places)
        try:
            return self._read_frame(
                reader, columns, container, positions, lambda: X.columns.tolist()
            )
        except DatesAsNumbersError:
            return self._read_with_times(
                X.iloc if positions is None else X.iloc[:, positions].iloc, len(X)
            )

    def _is_one_matrix(self, reader: "Reader", arrays: list[Any], places: list[Any]) -> bool:
        """Say whether the one block of a frame holds its columns in order, and needs no coder."""
        block, schema = arrays[0], self._schema
        return (
            reader.takes_matrices
            and not (schema.ordered_categories or schema.feature_categories)
            and type(block) is np.ndarray
            and block.ndim == 2
            and block.dtype.kind == "f"
            and places[0].tobytes() == np.arange(len(block), dtype=places[0].dtype).tobytes()
        )

    def _read_arrow(self, reader: "Reader", X: Any, data: ArrowData, container: Container) -> Rows:
        positions = None
        if self._schema.feature_names is not None:
            positions = self._match(data.packed_names, lambda: data.names)
        columns = Columns()
        columns.add_arrow_table(data)
        try:
            return self._read_frame(reader, columns, container, positions, lambda: data.names)
        except DatesAsNumbersError:
            if positions is not None or containers.replayable(X) is not X or X is data:
                raise
            return self._read_with_times(X, columns.n_rows)

    def _read_structured(self, reader: "Reader", X: NDArray[Any]) -> Rows:
        fields = {name: X[name] for name in X.dtype.names or ()}
        if self._schema.feature_names is None:
            check_shape((len(X), len(fields)), self._schema)
            return self._read_dict_of_columns(reader, dict(enumerate(fields.values())))
        return self._read_dict_of_columns(reader, fields)

    def _holds_columns(self, record: dict[Any, Any]) -> bool:
        """The first feature decides, so that a list under an ignored key changes nothing."""
        key = self._keys.search(record, next(iter(self._needed), 0))
        return key is not None and Keys.is_column(record[key])

    def _read_dict_of_columns(self, reader: "Reader", given: dict[Any, Any]) -> Rows:
        columns, keys = Columns(), {}
        for feature in self._needed:
            key = keys[feature] = self._keys.find(given, feature, None)
            try:
                containers.add_column(columns, given[key])
            except (TypeError, ValueError) as error:
                raise type(error)(f"Key {key!r} of X: {error}.") from None
        places = {feature: place for place, feature in enumerate(keys)}
        positions = [places.get(feature) for feature in range(self._schema.n_features)]
        return self._read_frame(reader, columns, "columns", positions, lambda: list(keys.values()))

    def _read_records(self, reader: "Reader", records: Any) -> Rows:
        def values_of(feature: int, stop: int | None = None) -> list[Any]:
            plain = [
                record if type(record) is dict else self._keys.as_dict(record, row)
                for row, record in enumerate(records[:stop])
            ]
            return [record.get(self._keys.search(record, feature)) for record in plain]

        try:
            matrix = reader.records.read(records)
        except (TypeError, ValueError):
            placed = self._placed_by(reader, partial(values_of, stop=_SAMPLE_ROWS), "records")
            if placed is reader:
                raise
            matrix = placed.records.read(records)
        n_rows, cells = len(matrix), partial(self._cells, values_of)
        return Rows(n_rows, lambda a, b: matrix[a:b], n_rows, False, matrix, "records", None, cells)

    def _read_frame(
        self,
        reader: "Reader",
        columns: Columns,
        container: Container,
        positions: Sequence[int | None] | None,
        get_names: Callable[[], Sequence[Any]],
    ) -> Rows:
        columns.get_names = get_names
        if positions is not None:
            columns.pick(positions)
            columns.get_names = lambda: [p if p is None else get_names()[p] for p in positions]
        check_shape((columns.n_rows, len(columns)), self._schema)
        if self._schema.ordered_categories and reader.choice.is_open:
            reader = self._placed_by(reader, lambda f: columns.values(f, _SAMPLE_ROWS), container)
        return self._read_columns(reader, columns, container)

    def _read_columns(self, reader: "Reader", columns: Columns, container: Container) -> Rows:
        n_rows, codes = columns.n_rows, columns.types
        key = (container, codes, reader.schema.category_features)
        layout = self._layouts.get(key) or _remember(
            self._layouts, key, _lay_out(reader, container, codes)
        )
        types, features, coders, chunk_rows = layout
        cells = partial(self._cells, lambda feature: columns.values(feature, n_rows))
        if n_rows <= _FEW_ROWS and n_rows * len(features) <= 2**19:
            matrix = columns.read(features, coders, 0, n_rows)
            return Rows(
                n_rows, lambda a, b: matrix[a:b], n_rows, False, matrix, container, types, cells
            )
        table = partial(columns.read_vectors, features, coders)
        return Rows(n_rows, table, chunk_rows, False, None, container, types, cells)

    def _match(
        self, key: Hashable, get_names: Callable[[], Sequence[Any]]
    ) -> Sequence[int | None] | None:
        try:
            return self._positions[key]
        except KeyError:
            pass
        positions = match_needed_columns(get_names(), self._schema, self._needed)
        return _remember(self._positions, key, positions)

    def _placed_by(
        self, reader: "Reader", values_of: Callable[[int], list[Any]], container: Container
    ) -> "Reader":
        """Return a reader for which the values show what the model leaves open."""
        schema = reader.choice.schema_placed_by(values_of, container)
        if schema is None:
            return reader
        key = schema.category_features
        return self._placed_readers.get(key) or _remember(
            self._placed_readers, key, type(reader)(schema, reader.used_features, reader.forest)
        )

    def _cells(self, values_of: Callable[[int], list[Any]]) -> NDArray[Any]:
        vectors = [values_of(feature) for feature in range(self._schema.n_features)]
        cells = np.full((max(map(len, vectors)), len(vectors)), None, object)
        for feature, values in enumerate(vectors):
            cells[: len(values), feature] = np.fromiter(values, object, len(values))
        return cells

    def _read_with_times(self, frame: Any, n_rows: int) -> Rows:
        """Whether a date becomes a number, and which, depends on the library and other columns."""
        dtype = self._schema.dtype

        def table(start: int, stop: int) -> Table:
            return to_floats(np.asarray(frame[start:stop], dtype), dtype)

        return Rows(n_rows, table, rows_per_chunk(self._schema.n_features))

    def _check_other_frame(self, X: Any) -> None:
        """Another library's frame is read as an array, which loses its names and categories."""
        schema = self._schema
        has_categories = schema.ordered_categories or schema.feature_categories
        if match_columns(list(X.columns), schema) is not None or has_categories:
            raise TypeError(
                f"This model cannot read a {type(X).__module__}.{type(X).__name__}. Convert it to "
                "a pandas, polars or pyarrow frame."
            )


def _lay_out(reader: "Reader", container: Container, codes: bytes) -> _Layout:
    types = tuple(map(decode, codes))
    chosen = reader.choose(container, types)
    features, coders = tuple(f for f, _ in chosen), tuple(coder for _, coder in chosen)
    return _Layout(types, features, coders, rows_per_chunk(len(chosen)))


def _remember(memory: dict[Hashable, _T], key: Hashable, value: _T) -> _T:
    if len(memory) >= _MOST_REMEMBERED:
        memory.clear()
    memory[key] = value
    return value
