"""Reads the chosen keys of a JSON Lines file, which has one object on each line."""

import argparse
import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from fastforest._cli.data import source
from fastforest._cli.data.columns import select
from fastforest._cli.data.csv_rows import lines_of
from fastforest._cli.data.encodings import STRAY_BYTE_ADVICE, mark_stray_bytes
from fastforest._cli.data.source import LONGEST_ROW, Block
from fastforest._cli.messages import quoted
from fastforest._runtime import InputFeatures

# An array, a comment or a Markdown fence is no JSON Lines, but gets its message here.
OPENING = re.compile(r'\s*+((#|//|```).*+\s*+)*+(\[\s*+)?\{\s*+["}]')

_ADVICE = "JSON Lines has one whole object on each line"
_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string()}


class JsonSource:
    """A JSON Lines file. The keys of its first record stand for a header."""

    def __init__(
        self, pieces: Iterator[str], inputs: InputFeatures, options: argparse.Namespace
    ) -> None:
        records = _records(pieces)
        first = next(records)
        keys = list(first[2])
        names = list(map(mark_stray_bytes, keys))
        features, kept = select(names, inputs, options.keep, by_name=options.header is not False)
        self._keys = [keys[position] for position in (*features, *kept)]
        self.feature_names = [names[position] for position in features]
        blocks = self._blocks(itertools.chain([first], records))
        # The first block gives the kept columns their types.
        first_block = next(blocks)
        self._all_blocks = itertools.chain([first_block], blocks)
        self.kept_fields = [
            pa.field(names[position], pa.string() if cells.type == pa.null() else cells.type)
            for position, cells in zip(kept, first_block.kept, strict=True)
        ]
        self.marked_categorical: list[int] = []
        self.expects_point = self.has_nulls = True
        self.n_rows: int | None = None

    def blocks(self) -> Iterator[Block]:
        """Yield the rows, in blocks that are never empty."""
        for block in self._all_blocks:
            kept = zip(block.kept, self.kept_fields, strict=True)
            yield block._replace(kept=[_as_kept(cells, field, block) for cells, field in kept])

    def _blocks(self, records: Iterator[tuple[int, int, dict[str, Any]]]) -> Iterator[Block]:
        rows, numbers, size = [], [], 0
        for number, length, record in records:
            try:
                rows.append([record[key] for key in self._keys])
            except KeyError as error:
                raise ValueError(
                    f"row {number} lacks the key {quoted(error.args[0])}; a missing value is "
                    "written as null"
                ) from None
            numbers.append(number)
            size += length
            if size >= source.BLOCK_BYTES:
                yield self._block(rows, numbers)
                rows, numbers, size = [], [], 0
        if rows:
            yield self._block(rows, numbers)

    def _block(self, rows: list[list[Any]], numbers: list[int]) -> Block:
        by_key = zip(self._keys, zip(*rows, strict=True), strict=True)
        columns = [_column(values, key, numbers) for key, values in by_key]
        n_features = len(self.feature_names)
        return Block(columns[:n_features], columns[n_features:], np.array(numbers))


def _records(pieces: Iterator[str]) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """Yield the number, the length and the object of each line that is not empty."""
    for number, line in _lines(pieces):
        try:
            record = json.loads(line)
        except RecursionError:
            raise ValueError(f"row {number} is nested deeper than Python's limit") from None
        except json.JSONDecodeError as error:
            raise ValueError(
                f"row {number} is not valid JSON at character {error.pos + 1}: "
                f"{quoted(line.strip())}; {_ADVICE}"
            ) from None
        except ValueError:
            raise ValueError(f"row {number} has an integer past Python's limit of digits") from None
        if not isinstance(record, dict):
            raise ValueError(f"row {number} is not an object: {quoted(line.strip())}; {_ADVICE}")
        yield number, len(line), record


def _lines(pieces: Iterator[str]) -> Iterator[tuple[int, str]]:
    n_read, unfinished, size = 0, [], 0
    for piece in itertools.chain(pieces, [None]):
        unfinished.append(piece or "")
        size += len(unfinished[-1])
        if piece is None or "\n" in piece or "\r" in piece:
            lines = lines_of("".join(unfinished)).readlines()
            # The last line may go on in the next piece.
            unfinished = [] if piece is None or piece.endswith("\n") else [lines.pop()]
            yield from itertools.compress(enumerate(lines, n_read + 1), map(str.strip, lines))
            n_read, size = n_read + len(lines), sum(map(len, unfinished))
        if size > LONGEST_ROW:
            raise ValueError(f"row {n_read + 1} is longer than the limit of 32 MB; {_ADVICE}")


def _column(values: tuple[Any, ...], key: str, numbers: list[int]) -> Any:
    """Return the values as an array of the type that they share, or else as text."""
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pa.nulls(len(values))
    if kinds == {int, float}:
        kinds = {float}
    if len(kinds) == 1 and (kind := _TYPES.get(kinds.pop())):
        with contextlib.suppress(OverflowError, ValueError):
            return pa.array(values, kind)
    texts = [
        value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for value in values
    ]
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError as error:
        number = numbers[texts.index(error.object)]
        raise ValueError(f"row {number}, column {quoted(key)}: {STRAY_BYTE_ADVICE}") from None


def _as_kept(cells: Any, field: Any, block: Block) -> Any:
    """Return the cells in the type of the first block, if that leaves their values as they are."""
    if cells.type in (field.type, pa.null()) or field.type == pa.string():
        return cells.cast(field.type)
    if {cells.type, field.type} == {pa.int64(), pa.float64()}:
        with contextlib.suppress(pa.ArrowInvalid):
            return cells.cast(field.type)
    raise ValueError(
        f"cannot keep {quoted(field.name)}: its first values have the type {field.type}, but "
        f"those from {block.place(0)} to {block.place(-1)} have the type {cells.type}"
    )
