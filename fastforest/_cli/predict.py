"""`fastforest predict`: streams a file of rows through a model."""

import argparse
import contextlib
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

import pyarrow as pa

from fastforest._cli.data import Data
from fastforest._cli.explanations import ExplanationColumns
from fastforest._cli.files import check_output, is_same_file, open_model
from fastforest._cli.messages import Notes, listed
from fastforest._cli.writers import encode, format_of
from fastforest._predictor import Predictor, model_of
from fastforest._runtime import AnswerColumns, obstacle_to_probabilities
from fastforest._storage.atomic import write_atomically

_ANSWER_CELLS = 2**19
_HELD_BYTES = 2**22


def run(options: argparse.Namespace) -> int:
    path, notes = options.output, Notes()
    # Replacing the file behind /dev/stdout would lose what the shell had put in it.
    if path == "-" or (path and is_same_file(path, sys.stdout)):
        path = None
    source = sys.stdin if options.data == "-" else options.data
    check_output(sys.stdout if path is None else path, data=source, model=options.model)
    form = options.format or format_of(options.output)
    predictor = open_model(options, options.jobs)
    with Data(model_of(predictor), options, notes) as data:
        output = _Output(predictor, data, options, form)
        # Closing takes the progress bar away before an error is shown.
        with contextlib.closing(output.tables()) as tables:
            _write(encode(tables, output.schema, form, None if options.verbatim else notes), path)
    notes.warn()
    return 0


class _Output:
    """The table to write: the kept columns, the answers, and their explanations."""

    def __init__(
        self, predictor: Predictor, data: Data, options: argparse.Namespace, form: str
    ) -> None:
        model, self._data, self._explain = model_of(predictor), data, None
        if options.proba and (obstacle := obstacle_to_probabilities(model)):
            raise ValueError(f"--proba {obstacle}")
        self._answer = AnswerColumns(
            model, predictions=not options.proba, probabilities=options.proba
        )
        columns = [(name, pa.array(column)) for name, column in self._answer.example.items()]
        n_cells = 0
        if options.shap or options.reasons:
            in_file = dict(zip(data.inputs.needed, data.source.feature_names, strict=True))
            names = data.inputs.names or [
                in_file.get(index, str(index + 1)) for index in range(data.inputs.n_features)
            ]
            self._explain = ExplanationColumns(
                predictor, names, shap=options.shap, n_reasons=options.reasons
            )
            columns += self._explain.example
            n_cells = self._explain.cells_per_row
        kept = data.source.kept_fields
        self.schema = pa.schema([*kept, *((name, column.type) for name, column in columns)])
        self._step = max(1, _ANSWER_CELLS // max(len(self.schema), n_cells))
        if clashes := sorted({field.name for field in kept}.intersection(dict(columns))):
            raise ValueError(
                f"cannot keep {listed(clashes)}: the answers have a column of that name"
            )
        repeated = [name for name, count in Counter(self.schema.names).items() if count > 1]
        if repeated and form == "jsonl":
            raise ValueError(f"JSON Lines cannot hold several columns named {listed(repeated)}")

    def tables(self) -> Generator[Any, None, None]:
        """Yield the table in parts of bounded size."""
        with _progress(self._data) as advance:
            for batch in self._data:
                for start in range(0, len(batch), self._step):
                    part = batch[start : start + self._step]
                    yield pa.table([*part.kept, *part.score(self._columns)], schema=self.schema)
                advance(len(batch))

    def _columns(self, X: Any) -> list[Any]:
        columns = list(map(pa.array, self._answer(X).values()))
        if self._explain is not None:
            columns += [column for _, column in self._explain(X)]
        return columns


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
    """Yield the parts only once all are made, since a pipe cannot take back what it was given."""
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
def _progress(data: Data) -> Iterator[Callable[[int], None]]:
    """Show a bar on a terminal. It counts bytes where the rows are unknown and the size is not."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from tqdm import tqdm

    n_rows = data.source.n_rows
    file = data.file if n_rows is None and data.file and data.file.seekable() else None
    total, unit = (os.fstat(file.fileno()).st_size, "B") if file else (n_rows, " rows")
    with tqdm(total=total, unit=unit, unit_scale=True, leave=False) as bar:

        def advance(n_done: int) -> None:
            bar.update(file.tell() - bar.n if file else n_done)

        yield advance
