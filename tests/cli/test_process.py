"""The command as a process: pipes, signals, a terminal and memory."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

import pytest

import fastforest

pytest.importorskip("pyarrow")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")

PREDICT = [sys.executable, "-m", "fastforest", "predict", "model.ff"]
HEADER, ROW = b"age,annual income,score,note\n", b"30,52000.5,0.25," + b"x" * 47 + b"\n"
MEGABYTE = ROW * 2**14


@pytest.fixture(autouse=True)
def model_in_folder(named, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fastforest.load(named).save("model.ff")


def test_a_closed_pipe_ends_quietly():
    Path("data.csv").write_bytes(HEADER + MEGABYTE)
    with subprocess.Popen([*PREDICT, "data.csv"], stdout=PIPE, stderr=PIPE) as process:
        assert process.stdout.readline() == b"prediction\n"
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_leaves_no_output(name):
    number = getattr(signal, name)
    with subprocess.Popen(
        [*PREDICT, "-", "-o", "out.csv"],
        stdin=PIPE,
        stderr=PIPE,
        # A test run in the background passes on a SIGINT that is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(HEADER + MEGABYTE * 9)
        process.stdin.flush()
        while len(os.listdir()) < 2 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(number)
        error = process.communicate()[1]
    assert error == (b"fastforest: error: interrupted\n" if name == "SIGINT" else b"")
    assert process.returncode == 128 + number
    assert os.listdir() == ["model.ff"]


def test_appending_to_the_input_is_refused():
    Path("data.csv").write_bytes(HEADER + ROW)
    with open("data.csv", "ab") as file:
        done = subprocess.run([*PREDICT, "data.csv"], stdout=file, stderr=PIPE)
    assert b"the output is the data file itself" in done.stderr
    assert Path("data.csv").read_bytes() == HEADER + ROW


def test_a_terminal_gets_a_progress_bar():
    pytest.importorskip("tqdm")
    import termios

    Path("data.csv").write_bytes(HEADER + ROW)
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    done = subprocess.run([*PREDICT, "data.csv"], stdout=PIPE, stderr=terminal, check=True)
    os.set_blocking(screen, False)
    shown = b""
    with contextlib.suppress(BlockingIOError):
        shown = os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)
    assert b"%|" in shown
    assert len(done.stdout.splitlines()) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_does_not_grow_with_the_input():
    def peak_after(n_megabytes):
        for _ in range(n_megabytes):
            process.stdin.write(MEGABYTE)
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    command = [*PREDICT, "-", "--keep", "note", "-o", os.devnull]
    with subprocess.Popen(command, stdin=PIPE) as process:
        process.stdin.write(HEADER)
        early, late = peak_after(40), peak_after(160)
    assert process.returncode == 0
    assert late - early < 60
