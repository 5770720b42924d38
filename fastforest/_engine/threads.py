"""How many threads a call gets, and on which thread its OpenMP region may start."""

import numbers
import os
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from fastforest._cores import available_cores

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

_PF_FORKNOEXEC = 0x40


class _Process:
    """What a forked child must not inherit."""

    def __init__(self, *, forked: bool) -> None:
        self.forked = forked
        self.claims: dict[object, int] = {}
        self.helper: ThreadPoolExecutor | None = None


def check_n_jobs(n_jobs: object) -> int | None:
    """`n_jobs` as a plain integer or None."""
    if n_jobs is None:
        return None
    if not isinstance(n_jobs, numbers.Integral) or isinstance(n_jobs, bool):
        raise TypeError(f"n_jobs must be an integer or None, not {n_jobs!r}")
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0: use 1 for one thread, or None for all cores")
    return int(n_jobs)


def thread_limit(openmp_limit: int, n_jobs: int | None = None) -> int:
    """The most threads that a call would use, if no other call were running."""
    return _narrow(min(openmp_limit, available_cores()), n_jobs)


def run_with_team(
    work: Callable[..., object],
    arguments: tuple[int, ...],
    openmp_limit: int,
    n_jobs: int | None,
    most: int | None,
) -> int:
    """Call `work(*arguments, n_threads)` with the cores that other calls leave; return how many."""
    process, claim, limit = _process, object(), thread_limit(openmp_limit)
    wanted = min(_narrow(limit, n_jobs), most or limit)
    try:
        # Claiming before counting needs no lock: two calls that race both take too few.
        process.claims[claim] = wanted
        spare = limit + wanted - sum(process.claims.copy().values())
        n_threads = process.claims[claim] = max(1, min(wanted, spare))
        if n_threads > 1 and process.forked and _is_first_thread():
            _run_on_helper(process, lambda: work(*arguments, n_threads))
        else:
            work(*arguments, n_threads)
    finally:
        process.claims.pop(claim, None)
    return n_threads


def _narrow(limit: int, n_jobs: int | None) -> int:
    if n_jobs is None:
        return limit
    return max(1, min(limit, n_jobs if n_jobs > 0 else available_cores() + 1 + n_jobs))


def _is_first_thread() -> bool:
    return sys.platform != "linux" or threading.get_native_id() == os.getpid()


def _run_on_helper(process: _Process, work: Callable[[], object]) -> None:
    """The thread that forked still believes in its parent's OpenMP team, and would wait for it."""
    if process.helper is None:
        from concurrent.futures import ThreadPoolExecutor

        process.helper = ThreadPoolExecutor(1, thread_name_prefix="fastforest")
    process.helper.submit(work).result()


def _was_forked_before_import() -> bool:
    """Another library may have started OpenMP and forked before our hook was there to see it."""
    try:
        with open("/proc/self/stat", "rb") as file:
            flags = int(file.read().rpartition(b")")[2].split()[6])
    except (OSError, IndexError, ValueError):
        flags = 0
    # No real flags means that this system cannot tell, so take the safe way.
    return bool(flags & _PF_FORKNOEXEC) if flags else hasattr(os, "fork")


def _forget_parent() -> None:
    global _process
    _process = _Process(forked=True)


_process = _Process(forked=_was_forked_before_import())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
