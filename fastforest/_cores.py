"""How many cores this process may use, and how much memory."""

import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    """The cores left by CPU affinity and by the container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, quota_cores() or cores or 1)


def run_on_all_cores(
    work: Callable[[Item], Result], items: Sequence[Item], *, parallel: bool = True
) -> list[Result]:
    """Map `work`, which should release the GIL, over `items`. Plain threads are safe to fork."""
    n_threads = min(len(items), available_cores()) if parallel else 1
    if n_threads <= 1:
        return [work(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(work, items))


@functools.cache
def quota_cores(root: str = "/") -> int | None:
    """The tightest CPU quota of this process's control groups (v1 or v2), rounded up."""
    quotas = []
    for folder in _control_group_folders(root, "cpu"):
        words = _read(folder, "cpu.max").split() or [
            _read(folder, "cpu.cfs_quota_us"),
            _read(folder, "cpu.cfs_period_us"),
        ]
        if len(words) == 2 and all(word.isdecimal() and int(word) for word in words):
            quotas.append(math.ceil(int(words[0]) / int(words[1])))
    return min(quotas, default=None)


def memory_bytes(root: str = "/") -> int | None:
    """Return the machine's memory or the tightest limit of a control group, if either is known."""
    limits = [
        int(limit)
        for folder in _control_group_folders(root, "memory")
        for name in ("memory.max", "memory.limit_in_bytes")
        if (limit := _read(folder, name)).isdecimal()
    ]
    if "SC_PHYS_PAGES" in getattr(os, "sysconf_names", ()):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min(limits, default=None)


def _control_group_folders(root: str, controller: str) -> Iterator[str]:
    """Each group with its ancestors: a limit on any of them applies."""
    for line in _read(root, "proc/self/cgroup").splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if controllers and controller not in controllers.split(","):
            continue
        parts = [part for part in path.split("/") if part]
        for mount in {controllers, controller} if controllers else {""}:
            for depth in range(len(parts) + 1):
                yield os.path.join(root, "sys/fs/cgroup", mount, *parts[:depth])


def _read(folder: str, name: str) -> str:
    try:
        with open(os.path.join(folder, name), encoding="utf-8", errors="replace") as file:
            return file.read().strip()
    except OSError:
        return ""
