"""Runs Python in a process of its own, for what would hang or change the one that tests."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import fastforest

_TIME_OUT = 120


def run_python(*arguments, **environment):
    """Return what it prints. A failure or a hang, also of a process that it forks, fails."""
    folders = [Path(fastforest.__file__).parents[1], Path(__file__).parents[1]]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    with subprocess.Popen(
        [sys.executable, "-P", *map(str, arguments)],
        env=inherited
        | {"PYTHONPATH": os.pathsep.join(map(str, folders)), "OMP_WAIT_POLICY": "passive"}
        | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            output, errors = process.communicate(timeout=_TIME_OUT)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            pytest.fail(f"still running after {_TIME_OUT} s:\n{process.communicate()[1]}")
    assert process.returncode == 0, errors
    return output
