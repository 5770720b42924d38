"""Reads the chosen columns of a Parquet file, or of a folder of them."""

import argparse
import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from fastforest._cli.data.columns import select
from fastforest._cli.data.parquet_folders import Part, partition_type
from fastforest._cli.data.source import Block
from fastforest._cli.messages import listed
from fastforest._runtime import InputFeatures

BLOCK_CELLS = 2**20


class ParquetSource:
    """Parquet files that make one table. The first one names the columns."""

    def __init__(
        self, parts: list[Part], inputs: InputFeatures, options: argparse.Namespace
    ) -> None:
        self._parts = parts
        with _opened(parts[0]) as file:
            own = file.schema_arrow
        pandas = own.pandas_metadata or {}
        names = [*own.names, *(key for key in parts[0].keys if key not in own.names)]
        # Neither an index nor a partition has a place among the columns.
        ignored = [
            position
            for position, name in enumerate(names)
            if name in pandas.get("index_columns", ()) or position >= len(own)
        ]
        by_name = options.header is not False
        features, kept = select(names, inputs, options.keep, by_name=by_name, ignored=ignored)
        self.feature_names = [names[position] for position in features]
        self._kept_names = [names[position] for position in kept]
        self._names = list(dict.fromkeys([*self.feature_names, *self._kept_names]))
        if len(set(self.feature_names)) < len(features):
            raise ValueError("several columns have the same name; rename them")
        # Parquet itself remembers only categories of text.
        categorical = {field.name for field in own if pa.types.is_dictionary(field.type)} | {
            column.get("field_name")
            for column in pandas.get("columns", ())
            if column.get("pandas_type") == "categorical"
        }
        self.marked_categorical = [
            feature for feature, name in enumerate(self.feature_names) if name in categorical
        ]
        self.expects_point = self.has_nulls = True
        n_rows, self.kept_fields = self._survey()
        self.n_rows: int | None = n_rows

    def blocks(self) -> Iterator[Block]:
        """Yield the rows, in blocks that are never empty."""
        size = max(1, min(2**16, BLOCK_CELLS // len(self._names)))
        for part in self._parts:
            with _opened(part) as file:
                stored, n_read = set(file.schema_arrow.names), 0
                names = [name for name in self._names if name in stored]
                for batch in file.iter_batches(size, columns=names, use_threads=False):
                    if len(batch):
                        yield self._block(batch, part, n_read)
                    n_read += len(batch)

    def _survey(self) -> tuple[int, list[Any]]:
        """Return the number of rows, and the kept fields in types that fit every file."""
        n_rows, fields = 0, {name: [] for name in self._kept_names}  # type: ignore[var-annotated]
        for part in self._parts:
            with _opened(part) as file:
                own, n_rows = file.schema_arrow, n_rows + file.metadata.num_rows
                known = {*own.names, *part.keys}
                if absent := [name for name in self._names if name not in known]:
                    raise ValueError(f"it lacks {listed(absent)}, which {self._parts[0].name} has")
            for name in set(fields).intersection(own.names):
                fields[name].append(own.field(name))
        return n_rows, [
            _common_field(found) if found else pa.field(name, partition_type(self._parts, name))
            for name, found in fields.items()
        ]

    def _block(self, batch: Any, part: Part, n_before: int) -> Block:
        columns = {
            key: pa.repeat(pa.scalar(text, pa.string()), len(batch))
            for key, text in part.keys.items()
        } | dict(zip(batch.schema.names, batch.columns, strict=True))
        return Block(
            [columns[name] for name in self.feature_names],
            [_cast(columns[field.name], field.type) for field in self.kept_fields],
            np.arange(1, len(batch) + 1) + n_before,
            part.name,
        )


@contextlib.contextmanager
def _opened(part: Part) -> Iterator[Any]:
    """Open one file. An error names it if it is in a folder."""
    try:
        # Arrow's own file needs no Python on Arrow's threads, and a buffer lets it read a huge
        # row group a page at a time.
        with pa.OSFile(part.path) as file:
            yield pyarrow.parquet.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
    except MemoryError:
        raise
    except (OSError, ValueError, pa.ArrowException) as error:
        raise ValueError(f"{part.name}: {error}" if part.name else str(error)) from None


def _common_field(fields: list[Any]) -> Any:
    if all(field.equals(fields[0]) for field in fields):
        return fields[0]
    name = fields[0].name
    kinds = dict.fromkeys(
        field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        for field in fields
    )
    schemas = [pa.schema([(name, kind)]) for kind in kinds]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0)
    except pa.ArrowException:
        raise ValueError(
            f"cannot keep {listed([name])}: the files give it the types {listed(list(kinds))}"
        ) from None


def _cast(cells: Any, kind: Any) -> Any:
    return cells if cells.type == kind else cells.cast(kind)
