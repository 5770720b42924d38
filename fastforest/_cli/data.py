"""The DATA argument: a stream of rows that the model can take."""

import argparse
import contextlib
import io
import sys
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastforest._cli.features import FeatureReader
from fastforest._cli.messages import Notes
from fastforest._cli.sources import open_source
from fastforest._model import Plan


@contextlib.contextmanager
def open_data(path: str) -> Iterator[io.BufferedReader]:
    if path == "-":
        yield cast(io.BufferedReader, sys.stdin.buffer)
    else:
        with open(path, "rb") as file:
            yield file


class Data:
    """Every error names the file."""

    def __init__(
        self, file: io.BufferedReader, plan: Plan, options: argparse.Namespace, notes: Notes
    ) -> None:
        self._name = "standard input" if options.data == "-" else options.data
        with self._naming_file():
            self.source = open_source(file, plan.schema, options, notes)
            self._features = FeatureReader(plan, self.source, options, notes)

    def __iter__(self) -> Iterator[tuple[NDArray[np.float64], list[Any]]]:
        """Yield a matrix of features and the kept columns, for each block of rows."""
        with self._naming_file():
            for block in self.source.blocks():
                yield self._features.read(block), block.kept

    @contextlib.contextmanager
    def _naming_file(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (OSError, ValueError, pa.ArrowException) as error:
            raise ValueError(f"{self._name}: {error}") from None
