"""`fastforest tune`: times the engine's settings on the first rows of a file."""

import argparse
import re
import sys

import numpy as np

from fastforest._cli.data import Data, open_data
from fastforest._cli.features import model_input
from fastforest._cli.files import check_model_extension, check_output, is_same_file, open_model
from fastforest._cli.messages import Notes, counted, say
from fastforest._predictor import model_of
from fastforest._storage import OPENING

_MOST_ROWS = 100_000
_MOST_CELLS = 2**23


def run(options: argparse.Namespace) -> int:
    notes = Notes()
    with open_data(options.data) as file:
        if options.output is not None:
            check_output(options.output, data=file)
            if not _updates_own_file(options):
                check_output(options.output, model=options.model)
                check_model_extension(options.output)
        predictor = open_model(options, options.jobs)
        rules = model_of(predictor).schema
        largest = max(options.batch_sizes or [1])
        wanted = max(largest, min(_MOST_ROWS, _MOST_CELLS // rules.n_features))
        matrices, n_rows = [], 0
        for matrix, _ in Data(file, model_of(predictor).plan, options, notes):
            matrices.append(matrix[: wanted - n_rows])
            n_rows += len(matrices[-1])
            if n_rows == wanted:
                break
    if n_rows < largest:
        raise ValueError(f"tuning needs {counted(largest, 'row')}, but the data have {n_rows:,}")
    notes.warn()
    # Row by row is how the arrays of most callers lie in memory.
    X = model_input(np.ascontiguousarray(np.concatenate(matrices)), rules)
    result = predictor.tune(
        X, batch_sizes=options.batch_sizes, budget=options.budget, verbose=sys.stderr.isatty()
    )
    if options.output is not None:
        predictor.save(options.output)
    print(result.summary(), flush=True)
    if options.output is None and result.applied:
        say("warning", "the settings were not saved; pass -o to write the tuned model")
    return 0


def _updates_own_file(options: argparse.Namespace) -> bool:
    """A fastforest file loses nothing by being tuned in place."""
    if not is_same_file(options.output, options.model):
        return False
    with open(options.model, "rb") as file:
        return re.match(OPENING, file.read(256)) is not None
