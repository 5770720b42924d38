"""`fastforest tune`: times the engine's settings on the first rows of a file."""

import argparse
import re
import sys
from typing import Any

import numpy as np
import pyarrow as pa

from fastforest._cli.data import Data
from fastforest._cli.data.batch import Batch
from fastforest._cli.files import check_model_extension, check_output, is_same_file, open_model
from fastforest._cli.messages import Notes, counted, say
from fastforest._predictor import model_of
from fastforest._runtime import InputFeatures
from fastforest._storage import OPENING

_MOST_ROWS = 100_000
_MOST_CELLS = 2**23


def run(options: argparse.Namespace) -> int:
    notes = Notes()
    if options.output is not None:
        check_output(options.output, data=sys.stdin if options.data == "-" else options.data)
        if not _updates_own_file(options):
            check_output(options.output, model=options.model)
            check_model_extension(options.output)
    predictor = open_model(options, options.jobs)
    model, largest = model_of(predictor), max(options.batch_sizes or [1])
    wanted = max(largest, min(_MOST_ROWS, _MOST_CELLS // model.schema.n_features))
    parts, n_rows = [], 0
    with Data(model, options, notes) as data:
        for batch in data:
            parts.append(batch[: wanted - n_rows])
            n_rows += len(parts[-1])
            if n_rows == wanted:
                break
    if n_rows < largest:
        raise ValueError(f"tuning needs {counted(largest, 'row')}, but the data have {n_rows:,}")
    notes.warn()
    X = _joined(parts, data.inputs)
    result = predictor.tune(
        X, batch_sizes=options.batch_sizes, budget=options.budget, verbose=sys.stderr.isatty()
    )
    if options.output is not None:
        predictor.save(options.output)
    print(result.summary(), flush=True)
    if options.output is None and result.applied:
        say("warning", "the settings were not saved; pass -o to write the tuned model")
    return 0


def _joined(parts: list[Batch], inputs: InputFeatures) -> Any:
    """Return the rows as a matrix, which most callers have, or else as columns by value."""
    tables = [
        pa.table(
            {
                str(own.name): part.columns.get(own.name, pa.nulls(len(part)))
                for own in inputs.features
            }
        )
        for part in parts
    ]
    table = pa.concat_tables(tables, promote_options="permissive")
    if all(pa.types.is_floating(kind) for kind in table.schema.types):
        return np.column_stack([column.to_numpy() for column in table.columns])
    return dict(zip(table.column_names, table.columns, strict=True))


def _updates_own_file(options: argparse.Namespace) -> bool:
    """Return whether a fastforest file is tuned in place, by which it loses nothing."""
    if not is_same_file(options.output, options.model):
        return False
    with open(options.model, "rb") as file:
        return re.match(OPENING, file.read(256)) is not None
