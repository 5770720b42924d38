"""Lets a forked process use OpenMP.

The thread that forked still believes in its parent's team, and would wait for it for ever. A
thread started after the fork gets a team of its own, so the parallel regions run on one of those.
"""

import os
import sys

# Bound now, since gevent replaces these with look-alikes after gunicorn has forked.
from _thread import LockType, allocate_lock, get_native_id, start_new_thread
from collections.abc import Callable
from queue import SimpleQueue
from typing import NamedTuple

_PF_FORKNOEXEC = 0x40


class _Errand(NamedTuple):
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
        self._errands: SimpleQueue[_Errand] | None = None

    def run(self, work: Callable[..., object], arguments: tuple[int, ...], n_threads: int) -> None:
        """Call `work(*arguments, n_threads)`; where no thread can be had, call it here with 1."""
        errands = None if sys.is_finalizing() else self._errands or self._start()
        if errands is None:
            work(*arguments, 1)
            return
        outcome: list[BaseException | None] = []
        done = allocate_lock()
        done.acquire()
        errands.put(_Errand(work, arguments, n_threads, outcome, done))
        try:
            done.acquire()
        finally:
            # After Ctrl-C, too, nothing may go on writing to the caller's array.
            if not outcome:
                done.acquire()
        if error := outcome.pop():
            raise error

    def _start(self) -> SimpleQueue[_Errand] | None:
        errands: SimpleQueue[_Errand] = SimpleQueue()
        try:
            start_new_thread(self._serve, (errands,))
        except RuntimeError:
            return None
        self._errands = errands
        return errands

    def _serve(self, errands: SimpleQueue[_Errand]) -> None:
        # A green thread runs on the very thread that it should stand in for.
        is_real = get_native_id() != self.forking_thread
        while True:
            _carry_out(errands.get(), is_real)


def _carry_out(errand: _Errand, with_team: bool) -> None:
    try:
        errand.work(*errand.arguments, errand.n_threads if with_team else 1)
    except BaseException as error:
        errand.outcome.append(error)
    else:
        errand.outcome.append(None)
    errand.done.release()


def was_forked() -> bool:
    """Whether this process is a fork. Another library may have started OpenMP before our import."""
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
