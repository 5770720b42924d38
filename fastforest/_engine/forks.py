"""Lets a forked process use OpenMP.

The thread that forked still believes in its parent's team, and would wait for it for ever. A
thread started after the fork gets a team of its own, so the parallel regions run on one of those.
"""

import os
import sys

# Bound now, since gevent replaces these with look-alikes after gunicorn has forked.
from _queue import SimpleQueue
from _thread import LockType, allocate_lock, get_native_id, start_new_thread
from collections.abc import Callable
from typing import NamedTuple

_PF_FORKNOEXEC = 0x40


class _Job(NamedTuple):
    work: Callable[..., object]
    arguments: tuple[int, ...]
    n_threads: int
    outcome: list[BaseException | None]
    done: LockType


class StandIn:
    """A thread that runs parallel regions for the one that forked. It starts on first use."""

    def __init__(self) -> None:
        # On Linux that thread has the id of the process. Elsewhere it is the one that is here.
        self.forking_thread = os.getpid() if sys.platform == "linux" else get_native_id()
        self._jobs: SimpleQueue[_Job] | None = None

    def run(self, work: Callable[..., object], arguments: tuple[int, ...], n_threads: int) -> None:
        """Call `work(*arguments, n_threads)`; where no thread can be had, call it here with 1."""
        jobs = None if sys.is_finalizing() else self._jobs or self._start()
        if jobs is None:
            work(*arguments, 1)
            return
        outcome: list[BaseException | None] = []
        done = allocate_lock()
        done.acquire()
        jobs.put(_Job(work, arguments, n_threads, outcome, done))
        try:
            done.acquire()
        finally:
            # After Ctrl-C, too, nothing may go on writing to the caller's array.
            if not outcome:
                done.acquire()
        if error := outcome.pop():
            raise error

    def _start(self) -> SimpleQueue[_Job] | None:
        jobs: SimpleQueue[_Job] = SimpleQueue()
        try:
            start_new_thread(self._serve, (jobs,))
        except RuntimeError:
            return None
        self._jobs = jobs
        return jobs

    def _serve(self, jobs: SimpleQueue[_Job]) -> None:
        # A green thread runs on the very thread that it should stand in for.
        is_real = get_native_id() != self.forking_thread
        while True:
            _carry_out(jobs.get(), is_real)


def _carry_out(job: _Job, with_team: bool) -> None:
    try:
        job.work(*job.arguments, job.n_threads if with_team else 1)
    except BaseException as error:
        job.outcome.append(error)
    else:
        job.outcome.append(None)
    job.done.release()


def start_openmp(first_call: Callable[[], object]) -> None:
    """Start OpenMP by `first_call`, in such a way that LLVM's runtime recovers from a fork.

    Importing scikit-learn sets KMP_INIT_AT_FORK=FALSE, to avoid a fault of Intel's runtime 2019.5.
    LLVM's reads that when it starts, and a forked child then waits at exit for its parent's team.
    """
    setting = os.environ.pop("KMP_INIT_AT_FORK", None)
    try:
        first_call()
    finally:
        if setting is not None:
            os.environ["KMP_INIT_AT_FORK"] = setting


def was_forked() -> bool:
    """Return whether this process is a fork, perhaps of one that had started OpenMP."""
    if sys.platform != "linux":
        # LLVM's OpenMP, the usual one elsewhere, recovers from a fork by itself.
        return False
    try:
        with open("/proc/self/stat", "rb") as file:
            flags = int(file.read().rpartition(b")")[2].split()[6])
    except (OSError, IndexError, ValueError):
        flags = 0
    # No flags at all means that this system cannot tell, so take the safe way.
    return not flags or bool(flags & _PF_FORKNOEXEC)
