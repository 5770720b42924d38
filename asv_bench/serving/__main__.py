"""Measure `fastforest serve` with wrk, on 127.0.0.1. Exits with 1 if a target is missed."""

import argparse
import contextlib
import http.client
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from . import pipelines

_HERE = Path(__file__).parent
_LEAST_SHARE_OF_CONSTANT, _LEAST_LEAD_OVER_FASTAPI = 0.8, 15
_SOAK_REQUESTS, _MOST_SOAK_SECONDS, _MOST_GROWTH_KIB = 100_000, 60, 1024
_MOST_START_SECONDS = 60


class Server(NamedTuple):
    pid: int
    port: int


class Load(NamedTuple):
    n_requests: int
    microseconds: int
    n_errors: int

    @property
    def rate(self) -> float:
        return self.n_requests / self.microseconds * 1e6


@contextlib.contextmanager
def started(log: Path, *arguments: object) -> Iterator[Server]:
    """Run Python with `arguments`, on one thread, and yield once it has logged its port."""
    with log.open("w") as file:
        command = [sys.executable, "-P", *map(str, arguments)]
        process = subprocess.Popen(command, stderr=file, env=os.environ | {"OMP_NUM_THREADS": "1"})
    try:
        deadline = time.monotonic() + _MOST_START_SECONDS
        while not (found := re.search(r"http://127\.0\.0\.1:(\d+)", log.read_text())):
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"A server did not start:\n{log.read_text()}")
            time.sleep(0.05)
        yield Server(process.pid, int(found[1]))
    finally:
        process.kill()
        process.wait()


def load(server: Server, requests: Path) -> Load:
    """Send single records over 16 connections for a second."""
    url = f"http://127.0.0.1:{server.port}/predict"
    command = ["wrk", "-t1", "-c16", "-d1s", "-s", str(_HERE / "requests.lua"), url, str(requests)]
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30).stdout
    return Load(*map(int, output.splitlines()[-1].split()))


def first_answer(server: Server, requests: Path) -> bytes:
    """Return the answer to the first request."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request("POST", "/predict", requests.read_bytes().partition(b"\n")[0])
        return connection.getresponse().read()


def resident_kib(server: Server) -> int:
    """Return the server's resident memory, as Linux counts it."""
    return int(Path(f"/proc/{server.pid}/status").read_text().partition("VmRSS:")[2].split()[0])


def measure(folder: Path, n_rounds: int) -> bool:
    """Print the figures of one pipeline, and return whether they meet the targets."""
    requests, log = folder / "requests.jsonl", folder / "log"
    with contextlib.ExitStack() as stack:

        def start(*arguments: object) -> Server:
            return stack.enter_context(started(log, *arguments))

        ours = start("-m", "fastforest", "serve", folder / "model.ff", "--port", 0)
        (folder / "answer.json").write_bytes(first_answer(ours, requests))
        constant = start(_HERE / "rivals.py", "constant", folder / "answer.json")
        rounds = [(load(ours, requests), load(constant, requests)) for _ in range(n_rounds)]
        before, soak = resident_kib(ours), []
        while sum(n for n, _, _ in soak) < _SOAK_REQUESTS and len(soak) < _MOST_SOAK_SECONDS:
            soak.append(load(ours, requests))
        growth = resident_kib(ours) - before
        fastapi = start(_HERE / "rivals.py", "fastapi", folder / "model.pickle")
        usual = [load(fastapi, requests) for _ in range(2)]
    rate, ceiling, rival = (max(own.rate for own in x) for x in (*zip(*rounds, strict=True), usual))
    # The machine's speed drifts, so each round is compared with the one beside it.
    share = statistics.median(own.rate / other.rate for own, other in rounds)
    n_soaked = sum(own.n_requests for own in soak)
    n_errors = sum(own.n_errors for loads in (*rounds, soak, usual) for own in loads)
    print(
        f"{folder.name}: {rate:,.0f} requests/s\n"
        f"  {share:.0%} of a constant's {ceiling:,.0f}\n"
        f"  {rate / rival:.0f}x FastAPI's {rival:,.0f}\n"
        f"  {n_errors} errors; memory {before:,} KiB, {growth:+,} over {n_soaked:,} requests"
    )
    checks = {
        f"under {_LEAST_SHARE_OF_CONSTANT:.0%} of the constant": share < _LEAST_SHARE_OF_CONSTANT,
        f"under {_LEAST_LEAD_OVER_FASTAPI}x FastAPI": rate < _LEAST_LEAD_OVER_FASTAPI * rival,
        f"under {_SOAK_REQUESTS:,} requests in the time allowed": n_soaked < _SOAK_REQUESTS,
        f"memory grew by over {_MOST_GROWTH_KIB:,} KiB": growth > _MOST_GROWTH_KIB,
        "some requests failed": n_errors > 0,
    }
    failures = [text for text, has_failed in checks.items() if has_failed]
    if failures:
        print(f"  FAILED: {'; '.join(failures)}")
    return not failures


def main() -> int:
    """Fit the pipelines that are not yet in the folder, and measure them."""
    parser = argparse.ArgumentParser("serving", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=pipelines.MODELS, default=pipelines.MODELS)
    parser.add_argument("--rounds", type=int, default=9, help="of a second each (default: 9)")
    parser.add_argument("--folder", type=Path, default=_HERE.parent / "build" / "serving")
    options = parser.parse_args()
    if shutil.which("wrk") is None:
        sys.exit("This benchmark needs wrk: apt install wrk")
    folders = [options.folder / name for name in options.models]
    for folder in folders:
        if not (folder / "model.ff").exists():
            pipelines.write_files(folder.name, folder)
    results = [measure(folder, options.rounds) for folder in folders]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
