"""`fastforest predict`: streams a file of rows through a model."""

import argparse
import contextlib
import io
import os
import sys
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from fastforest._cli.answers import answers
from fastforest._cli.data import Data, open_data
from fastforest._cli.files import check_output, is_same_file, open_model
from fastforest._cli.messages import Notes, listed
from fastforest._cli.writers import encode
from fastforest._predictor import Predictor, model_of
from fastforest._storage import write_atomically

_ANSWER_CELLS = 2**19
_HELD_BYTES = 2**22


def run(options: argparse.Namespace) -> int:
    path, notes = options.output, Notes()
    # Replacing the file behind /dev/stdout would lose what the shell had put in it.
    if path == "-" or (path and is_same_file(path, sys.stdout)):
        path = None
    with open_data(options.data) as file:
        check_output(sys.stdout if path is None else path, data=file, model=options.model)
        predictor = open_model(options, options.jobs)
        data = Data(file, model_of(predictor).plan, options, notes)
        schema = _schema(predictor, data, options.proba)
        tables = _tables(predictor, data, schema, options.proba, file)
        # Closing takes the progress bar away before an error is shown.
        with contextlib.closing(tables):
            _write(encode(tables, schema, options.output, options.verbatim, notes), path)
    notes.warn()
    return 0


def _schema(predictor: Predictor, data: Data, proba: bool) -> Any:
    """Found by scoring a row of zeros, so that a file without rows gets the same columns."""
    columns = answers(predictor, np.zeros((1, model_of(predictor).schema.n_features)), proba)
    kept = data.source.kept_fields
    if clashes := [field.name for field in kept if field.name in columns]:
        raise ValueError(f"cannot keep {listed(clashes)}: the answers have a column of that name")
    return pa.schema([*kept, *((name, column.type) for name, column in columns.items())])


def _tables(
    predictor: Predictor, data: Data, schema: Any, proba: bool, file: io.BufferedReader
) -> Generator[Any, None, None]:
    step = max(1, _ANSWER_CELLS // len(schema))
    with _progress(file, data.source.n_rows) as advance:
        for matrix, kept in data:
            for start in range(0, len(matrix), step):
                rows = slice(start, start + step)
                columns = answers(predictor, matrix[rows], proba).values()
                yield pa.table([*(column[rows] for column in kept), *columns], schema=schema)
            advance(len(matrix))


def _write(parts: Iterable[bytes], path: str | None) -> None:
    if path is not None:
        is_replaced = os.path.isfile(path) or not os.path.exists(path)
        write_atomically(path, parts if is_replaced else _held_back(parts))
        return
    for part in _held_back(parts):
        # Under `python -u` the stream is raw, and may take only some of the bytes.
        left = memoryview(part)
        while left:
            left = left[sys.stdout.buffer.write(left) :]


def _held_back(parts: Iterable[bytes]) -> Iterator[bytes]:
    """A pipe cannot take back what it was given, so it gets nothing until all has gone well."""
    with tempfile.SpooledTemporaryFile(_HELD_BYTES) as held:
        for part in parts:
            try:
                held.write(part)
                held.flush()
            except OSError as error:
                raise ValueError(
                    f"cannot hold the output in {tempfile.gettempdir()}: {error.strerror}; pass "
                    "-o, or set TMPDIR"
                ) from None
        held.seek(0)
        while part := held.read(_HELD_BYTES):
            yield part


@contextlib.contextmanager
def _progress(file: io.BufferedReader, n_rows: int | None) -> Iterator[Callable[[int], None]]:
    """Counts bytes where the number of rows is unknown and the size is not."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from tqdm import tqdm

    by_bytes = n_rows is None and file.seekable()
    total, unit = (os.fstat(file.fileno()).st_size, "B") if by_bytes else (n_rows, " rows")
    with tqdm(total=total, unit=unit, unit_scale=True, leave=False) as bar:

        def advance(n_done: int) -> None:
            bar.update(file.tell() - bar.n if by_bytes else n_done)

        yield advance
