"""How many threads a call gets: all the calls in a process share one budget."""

import numbers
import os
import threading
from collections.abc import Callable
from os import getpid
from time import monotonic

from fastforest._cores import available_cores, quota_cores
from fastforest._engine.forks import StandIn, was_forked

# Counting the cores takes microseconds, which would show in a short call.
_RECOUNT_SECONDS = 0.1


class _Caller(threading.local):
    """What is known of the calling thread, whose CPU affinity is its own."""

    cores = 1
    recount_at = -1.0


class _Process:
    """What a forked child must not inherit."""

    def __init__(self, *, forked: bool) -> None:
        self.pid = getpid()
        self.claims: dict[object, int] = {}
        self.caller = _Caller()
        self.stand_in = StandIn() if forked else None


def check_n_jobs(n_jobs: object) -> int | None:
    """Return `n_jobs` as a plain integer or None."""
    if n_jobs is None:
        return None
    if not isinstance(n_jobs, numbers.Integral) or isinstance(n_jobs, bool):
        raise TypeError(f"n_jobs must be an integer or None, not {n_jobs!r}")
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0: use 1 for one thread, or None for all cores")
    return int(n_jobs)


def thread_limit(openmp_limit: int, n_jobs: int | None = None) -> int:
    """Return the most threads that a call would use, if no other call were running."""
    cores = _count_cores()
    return min(openmp_limit, cores, cores if n_jobs is None else _asked_for(n_jobs, cores))


def run_with_team(
    work: Callable[..., object],
    arguments: tuple[int, ...],
    openmp_limit: int,
    n_jobs: int | None,
    most: int | None,
) -> int:
    """Call `work(*arguments, n_threads)` with the cores that other calls leave; return how many.

    Calls of some tens of microseconds come through here, so the usual path avoids even `min`.
    """
    # A server written in C, such as uWSGI, forks without running Python's hooks.
    process = _process if _process.pid == getpid() else _forget_parent()
    caller, claims, claim = process.caller, process.claims, object()
    if monotonic() > caller.recount_at:
        caller.cores, caller.recount_at = _count_cores(), monotonic() + _RECOUNT_SECONDS
    cores = caller.cores
    n_threads = budget = cores if cores < openmp_limit else openmp_limit
    if n_jobs is not None and (asked := _asked_for(n_jobs, cores)) < n_threads:
        n_threads = asked
    if most is not None and most < n_threads:
        n_threads = most
    try:
        # Claiming before counting needs no lock: two calls that race both take too few.
        claims[claim] = n_threads
        if len(claims) > 1:
            spare = budget + n_threads - sum(claims.copy().values())
            n_threads = claims[claim] = max(1, min(n_threads, spare))
        stand_in = process.stand_in
        if stand_in and n_threads > 1 and stand_in.forking_thread == threading.get_native_id():
            stand_in.run(work, arguments, n_threads)
        else:
            work(*arguments, n_threads)
    finally:
        claims.pop(claim, None)
    return n_threads


def _asked_for(n_jobs: int, cores: int) -> int:
    return n_jobs if n_jobs > 0 else max(1, cores + 1 + n_jobs)


def _count_cores() -> int:
    if not _OPENMP_PINS_THREADS:
        return available_cores()
    # This thread is then pinned to one core, and OpenMP's own limit stands for the affinity.
    cores = os.cpu_count() or 1
    return min(cores, quota_cores() or cores)


def _openmp_pins_threads() -> bool:
    binding = os.environ.get("OMP_PROC_BIND", "").strip().lower()
    has_places = os.environ.get("OMP_PLACES") or os.environ.get("GOMP_CPU_AFFINITY")
    return binding != "false" and bool(binding or has_places)


def _forget_parent() -> _Process:
    global _process
    quota_cores.cache_clear()
    _process = _Process(forked=True)
    return _process


_OPENMP_PINS_THREADS = _openmp_pins_threads()
_process = _Process(forked=was_forked())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
