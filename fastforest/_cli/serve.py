"""`fastforest serve`: answer HTTP requests with a model."""

import argparse
import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from fastforest._cli.files import open_model
from fastforest._cores import available_cores
from fastforest._serving import Address, serve, serve_mapped
from fastforest._storage import OPENING


def run(options: argparse.Namespace) -> int:
    """Serve until a signal comes, and return the exit status."""
    name, address = options.name or Path(options.model).stem, Address(options.host, options.port)
    if options.workers == 1:
        serve(open_model(options, options.jobs), name, address)
        return 0
    settings = {
        "n_jobs": options.jobs or max(1, available_cores() // options.workers),
        "unseen_categories": options.unseen_categories,
    }
    with _file_to_map(options) as path:
        serve_mapped(path, name, address, options.workers, **settings)
    return 0


@contextlib.contextmanager
def _file_to_map(options: argparse.Namespace) -> Iterator[str]:
    """Yield the model as a checked file of our own format, converting it once if it is not one."""
    if _is_saved_file(options.model):
        open_model(options)
        yield options.model
        return
    with tempfile.TemporaryDirectory(prefix="fastforest-") as folder:
        open_model(options).save(path := os.path.join(folder, "model.ff"))
        yield path


def _is_saved_file(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return re.match(OPENING, file.read(256)) is not None
