"""Race models of many shapes, time every kernel on each, and draw the results as a heat map."""

import argparse
import importlib.util
import signal
import sys
from pathlib import Path

from benchmarks.common import machine, markdown, workloads
from benchmarks.common.cells import AXES, CELLS, SOURCES
from benchmarks.common.runtimes import OURS, RUNTIMES, SOURCE
from race import heat, runner
from race.report import Plan, Report

from cliffs.findings import cliffs
from cliffs.kernels import time_kernels

_BUILD = Path(__file__).resolve().parents[1] / "build" / "cliffs"
# The other peers compile each model, which takes hours for all the cells.
_PEERS = ["onnxruntime", "onedal", "lignum"]
_SIZES = [1, 32, 2048]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="cliffs", description=__doc__)
    add = parser.add_argument
    add("--sources", nargs="+", choices=SOURCES, default=SOURCES)
    add("--axes", nargs="+", choices=AXES, default=AXES)
    add("--peers", nargs="*", choices=sorted(RUNTIMES.keys() - {SOURCE, OURS}), default=_PEERS)
    add("--turn", type=float, default=0.01, help="seconds for which an engine is called at a time")
    add("--patience", type=float, default=60, help="seconds to wait for a build or a call")
    add("--output", type=Path, default=_BUILD, help="the folder for the results")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--fill", action="store_true", help="fit and build into the cache, and time nothing")
    mode("--update", action="store_true", help="keep the stored results of other cells")
    return parser


def _publish(report: Report, path: Path) -> None:
    rows = list(cliffs(report))
    header = ["Source", "Model", "N", "Figure", "Against", "Ratio"]
    page = f"{len(rows)} cliffs in {len(report.records)} models ({report.conditions})."
    page += f"\n\n{markdown.table([header, *rows], n_labels=5)}\n" if rows else "\n"
    print(page)
    path.with_suffix(".md").write_text(page, encoding="utf-8")
    if importlib.util.find_spec("matplotlib"):
        from cliffs import chart

        chart.draw(report, path.with_suffix(".svg"))
    print(f"Written to {path.with_suffix('.*')}", file=sys.stderr)


def main() -> None:
    options = _parser().parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the engines are stopped too
    runner.preload("xgboost", "catboost", "onnx", "onnxruntime", "daal4py.mb", "fastforest")
    engines = [SOURCE, *options.peers, OURS]
    plan = Plan(
        engines=engines,
        sizes=_SIZES,
        threads=1,
        rounds=2,
        patience=options.patience,
        turn=options.turn,
    )
    report, path = Report("cliffs", plan, machine.describe()), options.output / "cliffs.json"
    if options.update and path.exists():
        report.records = Report.read(path).records
    options.output.mkdir(parents=True, exist_ok=True)
    faults = []
    for name, cell in CELLS.items():
        if cell.source not in options.sources or cell.axis not in options.axes:
            continue
        print(name, file=sys.stderr, flush=True)
        try:
            workload = workloads.load(name)
        except workloads.Unavailable as reason:
            print(f"  {reason}", file=sys.stderr)
            continue
        if options.fill:
            heat.fill("predict", name, plan)
            continue
        race = heat.measure("predict", name, plan)
        faults += [f"cliffs: {name}, {fault}" for fault in heat.faults(race)]
        report.records[name] = {"heat": race, "kernels": time_kernels(workload, plan)}
        report.write(path)  # an interrupted run keeps what it has
    if not options.fill:
        _publish(report, path)
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
