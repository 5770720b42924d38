"""The DATA argument: a stream of rows that the model can take."""

import argparse
import contextlib
import io
import itertools
import os
import re
import sys
from collections.abc import Iterator

import pyarrow as pa

from fastforest._cli.data import json_source
from fastforest._cli.data.batch import Batch
from fastforest._cli.data.csv_source import CsvSource
from fastforest._cli.data.encodings import text_pieces
from fastforest._cli.data.features import FeatureReader
from fastforest._cli.data.parquet_folders import Part, parts_of
from fastforest._cli.data.source import Source
from fastforest._cli.messages import Notes
from fastforest._runtime import InputFeatures, Model


class Data(contextlib.ExitStack):
    """An open file or folder, to be used in a `with` statement. Every error names it."""

    def __init__(self, model: Model, options: argparse.Namespace, notes: Notes) -> None:
        super().__init__()
        self._name = "standard input" if options.data == "-" else options.data
        self.inputs = InputFeatures.of(model)
        self.file: io.BufferedReader | None = None
        """None for a folder."""
        with contextlib.ExitStack() as opened:
            if not os.path.isdir(options.data) or options.data == "-":
                self.file = opened.enter_context(_open(options.data))
            with self._naming_file():
                self.source = _open_source(self.file, self.inputs, options, notes)
                self._features = FeatureReader(model, self.inputs, self.source, options, notes)
            self.push(opened.pop_all())

    def __iter__(self) -> Iterator[Batch]:
        with self._naming_file():
            for block in self.source.blocks():
                yield Batch(self._features.read(block), block, self._name)

    @contextlib.contextmanager
    def _naming_file(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (OSError, ValueError, pa.ArrowException) as error:
            raise ValueError(f"{self._name}: {error}") from None


@contextlib.contextmanager
def _open(path: str) -> Iterator[io.BufferedReader]:
    if path == "-":
        yield sys.stdin.buffer  # type: ignore[misc]
        return
    # Given a file with a name, xopen would trust its extension over its content.
    with open(path, "rb") as named, open(named.fileno(), "rb", closefd=False) as file:
        yield file


def _open_source(
    file: io.BufferedReader | None, inputs: InputFeatures, options: argparse.Namespace, notes: Notes
) -> Source:
    """Return the reader of the format that the content shows."""
    if file is None or re.match(rb"PAR1[\x00-\x1f]", file.peek(5)):
        from fastforest._cli.data.parquet_source import ParquetSource

        if file is not None and (options.data == "-" or not file.seekable()):
            raise ValueError("Parquet cannot be read as a stream; give the path of the file")
        parts = parts_of(options.data) if file is None else [Part(options.data, "", {})]
        return ParquetSource(parts, inputs, options)
    pieces = text_pieces(file, options.encoding)
    opening = next(pieces, "")
    pieces = itertools.chain([opening], pieces)
    if json_source.OPENING.match(opening):
        return json_source.JsonSource(pieces, inputs, options)
    return CsvSource(pieces, inputs, options, notes)
