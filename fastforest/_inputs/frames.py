"""`FrameReader`: reads whatever has named columns or keys."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs import containers
from fastforest._inputs.arrays import read_matrix
from fastforest._inputs.choice import DatesAsNumbersError
from fastforest._inputs.coders import Coder
from fastforest._inputs.column_types import ColumnType, Container, decode
from fastforest._inputs.columns import SHORT_ROWS, Columns, Gatherer, ShortFrames
from fastforest._inputs.keys import Keys
from fastforest._inputs.names import match_columns, match_needed_columns
from fastforest._inputs.rows import Rows, Table, check_shape, rows_per_chunk, to_floats
from fastforest._model import Schema
from fastforest._model.libraries import package_of

if TYPE_CHECKING:
    from fastforest._inputs.reader import Reader

_T = TypeVar("_T")
_Route = Callable[["FrameReader", "Reader", Any, bool], Rows | None]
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
        self._positions: dict[object, Sequence[int | None] | None] = {}
        self._layouts: dict[object, _Layout] = {}
        self._routes: dict[object, _Route] = {}
        self.short_frames = ShortFrames()
        self._placed_readers: dict[object, Reader] = {}

    def read(self, reader: "Reader", X: Any, by_value: bool) -> Rows | None:
        """Return the rows of `X`, or None if it is to be read as an array."""
        route = self._routes.get(type(X)) or _remember(
            self._routes, type(X), _route_for(X, self._schema)
        )
        return route(self, reader, X, by_value)

    def read_matrix(self, reader: "Reader", matrix: NDArray[Any]) -> Rows:
        """Read an array whose columns need coders."""
        columns = Columns()
        columns.add_array(matrix.T)
        columns.get_names = lambda: self._keys.names
        return self._read_columns(reader, columns, "array")

    def read_frame(
        self, reader: "Reader", X: Any, by_value: bool, gatherer: Gatherer, container: Container
    ) -> Rows | None:
        """Read a frame of pandas or polars, or whatever exports an Arrow table."""
        if (columns := gatherer.gather(X)) is None:
            return None
        schema, positions = self._schema, None
        own_types, is_short = columns.types, columns.n_rows <= SHORT_ROWS
        if schema.feature_names is not None:
            positions = self._match((container, columns.names_key), columns.get_names)
        if container == "pandas" and not is_short and positions is None:
            matrix = containers.as_float_matrix(X) if self._needs_no_coder(reader) else None
            if matrix is not None:
                check_shape(matrix.shape, schema)
                return read_matrix(matrix, schema.dtype)
        try:
            rows, is_by_type = self._read_named(
                reader, columns, "columns" if by_value else container, positions
            )
        except DatesAsNumbersError:
            if container == "pandas":
                picked = X if positions is None else X.iloc[:, positions]
                return self._read_with_times(picked.iloc, len(X))
            if positions is not None or not containers.is_in_memory(X):
                raise
            return self._read_with_times(X, columns.n_rows)
        if is_short and is_by_type and not by_value and containers.is_in_memory(X):
            types, features, coders, _ = self._layout(reader, container, columns.types)
            places = features if positions is None else tuple(positions[f] for f in features)
            layout = (places, coders, reader.steps_for(container, types))
            self.short_frames.remember(type(X), gatherer, columns.names_key, own_types, layout)
        return rows

    def read_sequence(self, reader: "Reader", X: Any, by_value: bool) -> Rows | None:
        """Read a structured array, or a sequence if it holds records."""
        if not isinstance(X, np.ndarray) or X.dtype.names is None:
            are_records = Keys.is_record(X[0]) if len(X) else self._schema.conversion.allow_empty
            return self._read_records(reader, X) if are_records else None
        fields: dict[Any, Any] = {name: np.atleast_1d(X[name]) for name in X.dtype.names}
        if self._schema.feature_names is None:
            check_shape((X.size, len(fields)), self._schema)
            fields = dict(enumerate(fields.values()))
        return self._read_dict_of_columns(reader, fields)

    def read_other(self, reader: "Reader", X: Any, by_value: bool) -> Rows | None:
        """Read one record or a dict of columns. Another library's frame is left as an array."""
        if Keys.is_record(X):
            record = self._keys.as_dict(X, 0)
            if isinstance(X, Mapping) and self._holds_columns(record):
                return self._read_dict_of_columns(reader, record)
            return self._read_records(reader, [record])
        if hasattr(X, "columns"):
            self._check_other_frame(X)
        return None

    def _needs_no_coder(self, reader: "Reader") -> bool:
        schema = self._schema
        return reader.takes_matrices and not (
            schema.ordered_categories or schema.feature_categories
        )

    def _holds_columns(self, record: dict[Any, Any]) -> bool:
        """Go by the first feature, so that a list under an ignored key changes nothing."""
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
        columns.get_names = lambda: list(keys.values())
        return self._read_named(reader, columns, "columns", positions)[0]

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
            placed = self._placed_by(reader, partial(values_of, stop=_SAMPLE_ROWS), "records", [])
            if placed is reader:
                raise
            matrix = placed.records.read(records)
        n_rows, cells = len(matrix), partial(self._cells, values_of)
        return Rows(n_rows, lambda a, b: matrix[a:b], n_rows, False, matrix, "records", None, cells)

    def _read_named(
        self,
        reader: "Reader",
        columns: Columns,
        container: Container,
        positions: Sequence[int | None] | None,
    ) -> tuple[Rows, bool]:
        """Return the rows, and whether their values had no say in how they were read."""
        if positions is not None:
            columns.pick(positions)
            get_names = columns.get_names
            columns.get_names = lambda: [p if p is None else get_names()[p] for p in positions]
        check_shape((columns.n_rows, len(columns)), self._schema)
        lists = self._schema.ordered_categories
        if not lists or len(categorical := _categorical(columns.types)) == len(lists):
            return self._read_columns(reader, columns, container), True
        if not reader.choice.is_open:
            with contextlib.suppress(TypeError, ValueError):
                return self._read_columns(reader, columns, container), True
        # The data may show more of where the lists belong than the model does.
        sample = partial(columns.values, stop=_SAMPLE_ROWS)
        reader = self._placed_by(reader, sample, container, list(categorical))
        return self._read_columns(reader, columns, container), False

    def _layout(self, reader: "Reader", container: Container, codes: bytes) -> _Layout:
        key = (container, codes, reader.schema.category_features)
        return self._layouts.get(key) or _remember(
            self._layouts, key, _lay_out(reader, container, codes)
        )

    def _read_columns(self, reader: "Reader", columns: Columns, container: Container) -> Rows:
        n_rows = columns.n_rows
        types, features, coders, chunk_rows = self._layout(reader, container, columns.types)
        cells = partial(self._cells, columns.values)
        if n_rows <= _FEW_ROWS and n_rows * len(features) <= 2**19:
            matrix = columns.read(features, coders, 0, n_rows)
            return Rows(
                n_rows, lambda a, b: matrix[a:b], n_rows, False, matrix, container, types, cells
            )
        table = partial(columns.read_vectors, features, coders)
        return Rows(n_rows, table, chunk_rows, False, None, container, types, cells)

    def _match(
        self, key: object, get_names: Callable[[], Sequence[Any]]
    ) -> Sequence[int | None] | None:
        try:
            return self._positions[key]
        except KeyError:
            pass
        positions = match_needed_columns(get_names(), self._schema, self._needed)
        return _remember(self._positions, key, positions)

    def _placed_by(
        self,
        reader: "Reader",
        values_of: Callable[[int], list[Any]],
        container: Container,
        categorical: list[int],
    ) -> "Reader":
        """Return a reader for which the values show what the model leaves open."""
        schema = reader.choice.schema_placed_by(values_of, container, categorical)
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
        """Let the library convert, since which number a date becomes depends on all the columns."""
        dtype = self._schema.dtype

        def table(start: int, stop: int) -> Table:
            return to_floats(np.asarray(frame[start:stop], dtype), dtype)

        return Rows(n_rows, table, rows_per_chunk(self._schema.n_features))

    def _check_other_frame(self, X: Any) -> None:
        """Refuse a frame that would lose names or categories that matter by becoming an array."""
        schema = self._schema
        has_categories = schema.ordered_categories or schema.feature_categories
        if match_columns(list(X.columns), schema) is not None or has_categories:
            raise TypeError(
                f"This model cannot read a {type(X).__module__}.{type(X).__name__}. Convert it to "
                "a pandas, polars or pyarrow frame."
            )


def _route_for(X: Any, schema: Schema) -> _Route:
    """Return the method that reads objects of the type of `X`."""
    library = package_of(type(X))
    if type(X).__name__ == "LazyFrame":
        raise TypeError("X is a LazyFrame. Call its collect() first.")
    if library in ("xgboost", "catboost"):
        raise TypeError(
            f"X is a {type(X).__name__}. Pass the array, frame or sparse matrix that it came from."
        )
    if library == "narwhals":
        # Not `reader.read`, in which a pipeline would run its steps a second time.
        return lambda self, reader, X, by_value: self.read(reader, X.to_native(), by_value)
    if (found := containers.gatherer_for(X, schema)) is not None:
        return partial(FrameReader.read_frame, gatherer=found[0], container=found[1])
    if isinstance(X, Iterator):
        raise TypeError(f"X must be a list of rows or records, not {type(X).__name__!r}.")
    is_sequence = isinstance(X, list | tuple | np.ndarray)
    return FrameReader.read_sequence if is_sequence else FrameReader.read_other


@lru_cache(maxsize=_MOST_REMEMBERED)
def _categorical(codes: bytes) -> tuple[int, ...]:
    return tuple(place for place, code in enumerate(codes) if decode(code).is_category)


def _lay_out(reader: "Reader", container: Container, codes: bytes) -> _Layout:
    types = tuple(map(decode, codes))
    chosen = reader.choose(container, types)
    features, coders = tuple(f for f, _ in chosen), tuple(coder for _, coder in chosen)
    return _Layout(types, features, coders, rows_per_chunk(len(chosen)))


def _remember(memory: dict[object, _T], key: object, value: _T) -> _T:
    if len(memory) >= _MOST_REMEMBERED:
        memory.clear()
    memory[key] = value
    return value
