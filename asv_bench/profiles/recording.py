"""Has py-spy sample this process, only while it predicts, so that no import is in the picture."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.common.measures import median_seconds
from benchmarks.common.recipes import Rows
from benchmarks.common.runtimes import Call

RATE = 100
"""Samples per second."""
_PR_SET_PTRACER = 0x59616D61
_WHY_REFUSED = (
    "py-spy reads this process through ptrace. A container may forbid that (Docker allows it with "
    "--cap-add SYS_PTRACE), as does a kernel.yama.ptrace_scope of 2 or 3, and a process that is "
    "under a debugger already cannot be traced again."
)


class CannotProfile(Exception):
    pass


def record(call: Call, batches: Iterator[Rows], seconds: float, by_line: bool, svg: Path) -> int:
    """Write the flame graph of `seconds` of calls, and return how many calls there were."""
    # The clock is read about once a millisecond, or it would show beside the shortest calls.
    run = max(1, int(1e-3 / median_seconds(call, batches, budget=0.02)))
    svg.unlink(missing_ok=True)
    with _start_py_spy(by_line, svg) as spy:
        assert spy.stdout is not None
        said, n_calls = "", 0
        try:
            # py-spy takes no sample of a process that waits, as this one does here.
            for line in spy.stdout:
                if "Sampling process" in line:
                    n_calls = _keep_calling(call, batches, run, seconds)
                    break
                said += line
        finally:
            spy.send_signal(signal.SIGINT)
            said += spy.stdout.read()
    if not svg.exists() or spy.returncode:
        advice = "Try more --seconds." if n_calls else _WHY_REFUSED
        raise CannotProfile(f"py-spy failed: {' '.join(said.split())}\n{advice}")
    return n_calls


def _keep_calling(call: Call, batches: Iterator[Rows], run: int, seconds: float) -> int:
    n_calls, stop = 0, time.perf_counter() + seconds
    while time.perf_counter() < stop:
        for _ in range(run):
            call(next(batches))
        n_calls += run
    return n_calls


def _start_py_spy(by_line: bool, svg: Path) -> subprocess.Popen[str]:
    if sys.platform != "linux":
        raise CannotProfile("the profiles need Linux; on macOS py-spy has no --native")
    program = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    if program is None:
        raise CannotProfile("py-spy is not installed")
    # Under Yama's usual setting a process must consent to being traced by its own children.
    ctypes.CDLL(None).prctl(_PR_SET_PTRACER, *map(ctypes.c_ulong, (os.getpid(), 0, 0, 0)))
    command = [program, "record", "--native", f"--rate={RATE}", f"--pid={os.getpid()}"]
    command += [f"--output={svg}", *([] if by_line else ["--function"])]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
