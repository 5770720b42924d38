"""One engine in a process of its own, so that no two share a heap or a pool of threads."""

import contextlib
import multiprocessing
import os
import resource
import signal
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Self

import numpy as np
from benchmarks.common import measures, runtimes, workloads
from numpy.typing import NDArray

from race.tasks import TASKS

# The server only imports, and so has started no OpenMP team when it forks.
_CONTEXT = multiprocessing.get_context("forkserver")


def preload(*modules: str) -> None:
    """Spare each engine's process these imports. Call it before the first `Runner`."""
    _CONTEXT.set_forkserver_preload(["race.runner", "lightgbm", *modules])


preload()


class DroppedOut(Exception):
    """The engine is missing, refused the model, crashed or took too long."""


@dataclass(frozen=True)
class Entry:
    task: str
    engine: str
    workload: str
    threads: int


class Runner:
    """The race's handle on the process. Each `ask_*` is answered by one `reply`."""

    def __init__(self, entry: Entry, patience: float) -> None:
        """Returns once the engine has converted or compiled the model."""
        self._patience = patience
        self._pipe, far_end = _CONTEXT.Pipe()
        self._process = _CONTEXT.Process(target=_serve, args=(far_end, entry))
        self._process.start()
        far_end.close()
        try:
            self.reply()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def ask_share_wrong(self, sizes: list[int], expected: NDArray[Any]) -> Self:
        """The share of rows that differ from `expected`; for us, at the worst of these sizes."""
        return self._ask("share_wrong", sizes, expected)

    def ask_seconds(self, size: int, budget: float = 0.1) -> Self:
        """The median time of a call."""
        return self._ask("seconds", size, budget)

    def reply(self) -> float:
        if not self._pipe.poll(self._patience):
            raise DroppedOut(f"no answer in {self._patience:g} s")
        try:
            reply: float | DroppedOut = self._pipe.recv()
        except (EOFError, ConnectionError):
            raise DroppedOut("crashed") from None
        if isinstance(reply, DroppedOut):
            raise reply
        return reply

    def close(self) -> None:
        if self._process.pid and self._process.is_alive():
            # The group holds the compilers that the engine has started.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
        self._process.join()
        self._pipe.close()

    def _ask(self, *request: object) -> Self:
        with contextlib.suppress(ConnectionError):  # `reply` reports the crash
            self._pipe.send(request)
        return self


class _Engine:
    def __init__(self, entry: Entry) -> None:
        self._entry, self._task = entry, TASKS[entry.task]
        self._workload = workloads.load(entry.workload)
        self._call, self._X = runtimes.start(
            entry.engine, self._workload, entry.threads, self._task.engines
        )

    def share_wrong(self, sizes: list[int], expected: NDArray[Any]) -> float:
        tolerance = self._task.our_tolerance(self._workload, expected)
        if not runtimes.is_ours(self._entry.engine):
            if self._workload.is_classifier and expected.shape[1] == 2:
                expected = expected[:, 1:]  # some peers give only the second probability
            # A peer's errors are only reported, which is worth one call and no more.
            sizes, tolerance = [len(expected)], 1e-3 * (1 + np.abs(expected))
        errors = (measures.differences(self._call, self._X, size, expected) for size in sizes)
        return max(float(1 - np.all(error <= tolerance, axis=1).mean()) for error in errors)

    def seconds(self, size: int, budget: float) -> float:
        return measures.median_seconds(self._call, measures.fresh_batches(self._X, size), budget)


def _serve(pipe: Connection, entry: Entry) -> None:
    os.setpgid(0, 0)
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    # Some peers need memory that is exponential in depth; they must not take the machine down.
    half_of_memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (half_of_memory, half_of_memory))
    try:
        engine = _Engine(entry)
        pipe.send(0.0)
        while True:
            method, *arguments = pipe.recv()
            pipe.send(getattr(engine, method)(*arguments))
    except workloads.Unavailable as reason:
        pipe.send(DroppedOut(str(reason)))
    except Exception as error:  # peers refuse models with errors of every kind
        pipe.send(DroppedOut(f"{type(error).__name__}: {' '.join(str(error).split())[:120]}"))
