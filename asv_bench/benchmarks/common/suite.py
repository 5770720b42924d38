"""What the asv classes share."""

import contextlib
import os
from collections.abc import Iterable
from functools import cache
from typing import TypeVar

from . import measures, runtimes, workloads

_T = TypeVar("_T")

# asv calls `setup` again before each sample.
load = cache(workloads.load)


def choices(full: Iterable[_T], quick: Iterable[_T]) -> list[_T]:
    """A parameter's values. The quick pass checks only that every benchmark still runs."""
    return list(quick if os.environ.get("FASTFOREST_BENCH_QUICK") else full)


def fit_ahead(names: Iterable[str]) -> None:
    """For `setup_cache`, so that fitting counts towards no benchmark's time-out or memory."""
    for name in names:
        with contextlib.suppress(workloads.Unavailable):
            workloads.load(name)


class FreshCalls:
    """Gives each call rows that the last thousands of calls did not have."""

    def prepare(self, call: runtimes.Call, X: runtimes.Rows, n_rows: int) -> None:
        self._call, self._batches = call, measures.fresh_batches(X, n_rows)

    def call(self) -> None:
        self._call(next(self._batches))
