"""`Reader`: tells what kind of container it was given, and reads it for one model."""

import sys
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.arrays import check_array, read_numbers
from fastforest._inputs.column_types import ColumnType, Container
from fastforest._inputs.rows import Rows, Table, check_shape, rows_per_chunk
from fastforest._model import Forest, Schema, SparseTable

if TYPE_CHECKING:
    from fastforest._inputs.choice import Choice
    from fastforest._inputs.coders import Coder
    from fastforest._inputs.features import Feature
    from fastforest._inputs.frames import FrameReader
    from fastforest._inputs.records import RecordReader

_SEQUENCES = (np.ndarray, list, tuple)


class Reader:
    """Reads the data of one model. `used_features` are those that can change an answer.

    The splits of `forest` show which features some of the schema's categories belong to.
    """

    def __init__(
        self, schema: Schema, used_features: NDArray[np.int32], forest: Forest | None = None
    ) -> None:
        self.schema, self.used_features, self.forest = schema, used_features, forest
        self.n_columns, self.column_names = schema.n_features, schema.feature_names
        """Of the user's data, which differ from the schema's only behind uncompiled steps."""
        self.needed: Collection[int] = range(schema.n_features)
        """The features that must be present, where columns are picked by name."""
        if schema.conversion.columns_by_name and "" in (names := schema.feature_names or ()):
            # The source has forgotten these features, down to their names.
            self.needed = sorted({*used_features.tolist(), *(f for f in self.needed if names[f])})
        checks_numbers = (
            schema.unseen_category == "refuse" and not schema.conversion.arrays_hold_codes
        )
        self.takes_matrices = not (schema.codes_arrays or checks_numbers)
        """Whether the engine can read a matrix of floats as it is."""

    def choose(
        self, container: Container, types: tuple[ColumnType, ...] | None
    ) -> "list[tuple[int, Coder]]":
        """Return the feature and the coder of each column of the table. Records have no types."""
        chosen, needed = list(enumerate(self.choice.coders(container, types))), set(self.needed)
        # Nothing reads the column of a feature that is not needed, so any other may fill it.
        filler = chosen[min(needed, default=0)]
        return [pair if pair[0] in needed else filler for pair in chosen]

    @cached_property
    def features(self) -> "tuple[Feature, ...]":
        """What a client has to send for each feature."""
        from fastforest._inputs.features import describe_features

        return describe_features(self.choice)

    @cached_property
    def choice(self) -> "Choice":
        """The source's rules for choosing coders."""
        from fastforest._inputs.choice import Choice

        return Choice(self.schema, self.forest)

    @cached_property
    def records(self) -> "RecordReader":
        """The native reader of records."""
        from fastforest._inputs.keys import Keys
        from fastforest._inputs.records import RecordReader

        chosen = self.choose("records", None)
        features, coders = [feature for feature, _ in chosen], [coder for _, coder in chosen]
        return RecordReader(Keys(self.schema, self.needed), features, coders)

    @cached_property
    def try_records(self) -> Callable[[object], NDArray[np.float64] | None]:
        """Gives the table for a dict or a list of dicts, or None if `read` has to take over."""
        return self.records.try_read

    @cached_property
    def try_frame(self) -> Callable[[object], NDArray[np.float64] | None]:
        """Gives the table for a short frame like one that `read` has taken, and otherwise None."""
        return self._frames.short_frames.try_read

    def try_sparse(self, X: object, most_rows: int) -> SparseTable | None:
        """Return the table for a few sparse rows, if `takes_matrices`, or None for other data."""
        return self._read_short_matrix(X, most_rows) if _is_sparse(X) else None

    @cached_property
    def _read_short_matrix(self) -> Callable[[Any, int], SparseTable | None]:
        from fastforest._inputs.sparse import short_matrix_reader

        return short_matrix_reader(self.schema)

    def steps_for(
        self, container: Container, types: tuple[ColumnType, ...] | None
    ) -> Callable[[NDArray[np.float64]], NDArray[np.float64]] | None:
        """Return what makes the forest's features of the columns that `choose` gives, if any."""
        return None

    def try_array(self, X: NDArray[Any]) -> NDArray[Any] | None:
        """Return the table for an array, where `takes_matrices` is false but no coder is needed."""
        return None

    @cached_property
    def _frames(self) -> "FrameReader":
        from fastforest._inputs.frames import FrameReader

        return FrameReader(self.schema, self.needed)

    def read(self, X: Any, *, by_value: bool = False) -> Rows:
        """Check `X` as the source would. The engine itself looks for refused NaN and infinity.

        With `by_value`, a number in a frame is never taken for the code of a category.
        """
        if isinstance(X, Rows):
            return X
        if self.schema.conversion.open_width:
            X = _leading_columns(X, self.schema.n_features)
        if not (isinstance(X, _SEQUENCES) and _is_matrix(X)):
            if _is_sparse(X):
                if self.schema.hashed_features:
                    return self._read_densely(X)
                from fastforest._inputs.sparse import read_sparse

                return read_sparse(X, self.schema, self.used_features)
            if (rows := self._frames.read(self, X, by_value)) is not None:
                return rows
        array = check_array(X, self.schema, not self.takes_matrices)
        looks_up = array.dtype == object and not self.schema.conversion.arrays_hold_codes
        if looks_up or not self.takes_matrices:
            return self._frames.read_matrix(self, array)
        return read_numbers(array, X, self.schema)

    def _read_densely(self, X: Any) -> Rows:
        """Read a sparse matrix whose absent entries need a coder too."""
        check_shape(X.shape, self.schema)
        rows = X.tocsr(copy=True)
        rows.check_format()

        def table(start: int, stop: int) -> Table:
            return self.read(rows[start:stop].toarray()).table(0, stop - start)

        return Rows(X.shape[0], table, rows_per_chunk(self.schema.n_features))


def _leading_columns(X: Any, width: int) -> Any:
    """Return an array, frame or sparse matrix without its columns past the first `width`."""
    if isinstance(X, list | tuple) and _is_matrix(X):
        X = np.asarray(X)
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) != 2 or shape[1] <= width:
        return X
    if hasattr(X, "num_columns"):
        return X.select(range(width))
    return (X.tocsr() if hasattr(X, "tocsr") else getattr(X, "iloc", X))[:, :width]


def _is_matrix(X: Any) -> bool:
    """Say whether an array, a list or a tuple surely holds no records."""
    if not isinstance(X, np.ndarray):
        return len(X) > 0 and isinstance(X[0], _SEQUENCES)
    if X.ndim == 1 and X.dtype == object and len(X):
        return not isinstance(X[0], Mapping)
    return X.dtype.names is None or X.ndim > 1


def _is_sparse(X: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))
