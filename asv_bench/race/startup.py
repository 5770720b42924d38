"""The time and the memory that it takes to get to the first answer."""

import compileall
import importlib.util
import json
import pickle
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from benchmarks.common import measures, probe, workloads
from benchmarks.common.markdown import escape, figure, table
from benchmarks.common.runtimes import OURS, SOURCE

from race.report import Plan, Record, Report

ENGINES = (SOURCE, "lleaves", OURS)
_HEADINGS = {
    "file": "source's file",
    "fitted": "fitted model",
    "saved": "saved file",
    "mapped": "mapped file",
    SOURCE: "source library",
    "lleaves": "lleaves",
}

# Not in the probe, whose own imports would do part of the work beforehand.
_TIME_THE_IMPORT = """
import numpy, time
before = time.perf_counter()
import fastforest
print(time.perf_counter() - before)
"""


def _in_new_process(plan: Plan, *arguments: object) -> Any:
    command = [sys.executable, "-P", *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, timeout=plan.patience, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def _best_seconds(plan: Plan, *arguments: object) -> float | str:
    try:
        times: list[float] = [_in_new_process(plan, *arguments)]
        while len(times) < plan.rounds and min(times) < 2:
            times.append(_in_new_process(plan, *arguments))
    except subprocess.TimeoutExpired:
        return f"over {plan.patience:g} s"
    return min(times)


@contextmanager
def _files_of(workload: workloads.Workload) -> Iterator[tuple[Path, Path]]:
    """The pickled model, and one row."""
    with tempfile.TemporaryDirectory(dir=workloads.cache_folder()) as folder:
        model, row = Path(folder, "model.pickle"), Path(folder, "row.npy")
        with model.open("wb") as file:
            pickle.dump(workload.model, file)
        np.save(row, workload.X[:1])
        yield model, row


def measure_time(name: str, plan: Plan) -> Record:
    import fastforest

    # pip usually leaves bytecode. Without it, each import would include compiling the source.
    compileall.compile_dir(Path(fastforest.__file__).parent, quiet=2)
    workload = workloads.load(name)
    predictor, library = fastforest.load(workload.model), workload.library
    with _files_of(workload) as (pickled, row):
        original = pickled if library == "sklearn" else workload.source_file()
        ways = {}
        if OURS in plan.engines:
            predictor.save(saved := pickled.with_name("saved"))
            first = "fitted" if library == "sklearn" else "file"
            ways |= {first: original, "saved": saved, "mapped": saved}
        if SOURCE in plan.engines:
            ways[SOURCE] = original
        if "lleaves" in plan.engines and library == "lightgbm":
            ways |= {"lleaves": original} if importlib.util.find_spec("lleaves") else {}
        seconds = {
            way: _best_seconds(
                plan,
                probe.__file__,
                "first_answer_seconds",
                library if way == SOURCE else way,
                path,
                row,
                plan.threads,
            )
            for way, path in ways.items()
        }
    return {
        "nodes": measures.count_nodes(predictor),
        "seconds": seconds,
        "import_seconds": _in_new_process(plan, "-c", _TIME_THE_IMPORT),
    }


def time_table(report: Report) -> str:
    records = report.records.values()
    ways = [way for way in _HEADINGS if any(way in record["seconds"] for record in records)]
    rows = [["Workload", "nodes", *(_HEADINGS[way] for way in ways)]]
    for name, record in report.records.items():
        times = (record["seconds"].get(way) for way in ways)
        cells = (time if isinstance(time, str) else figure(time, 1e3) for time in times)
        rows.append([name, f"{record['nodes']:,}", *cells])
    caption = (
        "Milliseconds to the first answer in a new process, after the imports: for fastforest by "
        f"where it starts from, then for the other libraries ({report.conditions})."
    )
    added = figure(min(record["import_seconds"] for record in records), 1e3)
    footer = f"`import fastforest` adds {added} ms to NumPy's import."
    return f"{escape(caption)}\n\n{table(rows)}\n\n{footer}"


def measure_memory(name: str, plan: Plan) -> Record:
    import fastforest

    if platform.libc_ver()[0] != "glibc":
        raise workloads.Unavailable("memory is measured on Linux with glibc only")
    workload = workloads.load(name)
    predictor = fastforest.load(workload.model)
    with _files_of(workload) as (pickled, row):
        sizes = _in_new_process(
            plan, probe.__file__, "conversion_bytes", pickled, row, plan.threads
        )
        sizes |= {"arrays": measures.count_bytes(predictor), "pickle": pickled.stat().st_size}
    return {"nodes": measures.count_nodes(predictor), "bytes": sizes}


def memory_table(report: Report) -> str:
    headings = {
        "arrays": "arrays held",
        "resident": "resident",
        "peak": "peak while converting",
        "pickle": "source's pickle",
    }
    rows = [["Workload", "nodes", *headings.values()]]
    for name, record in report.records.items():
        per_node = (figure(record["bytes"][kind] / record["nodes"]) for kind in headings)
        rows.append([name, f"{record['nodes']:,}", *per_node])
    return f"Bytes per node of a `Predictor` made from the fitted model.\n\n{table(rows)}"
