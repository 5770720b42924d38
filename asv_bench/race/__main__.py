"""Measure groups of figures, and write each as JSON, Markdown and, for a race, a chart."""

import argparse
import importlib.util
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.common import machine, markdown, workloads
from joblib import cpu_count

from race import heat, tables
from race.groups import Group, all_groups
from race.report import Plan, Report
from race.runner import DroppedOut

_BUILD = Path(__file__).resolve().parents[1] / "build"


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(word.strip() for word in text.split(",")))


def _sizes(text: str) -> list[int]:
    return sorted(set(map(_positive, _words(text))))


def _parser() -> argparse.ArgumentParser:
    listing = "".join(f"\n  {name:10}{group.about}" for name, group in all_groups(1, ()).items())
    parser = argparse.ArgumentParser(
        prog="race",
        description=__doc__,
        epilog=f"groups:{listing}\n\nLists have commas between their items.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("groups", nargs="*", default=["headline"], help="by default, headline")
    add("--workloads", type=_words, help="in place of the group's own")
    add("--engines", type=_words, help="in place of the group's own")
    add("--without", type=_words, default=[], metavar="ENGINES", help="engines to leave out")
    add("--sizes", type=_sizes, help="rows per call")
    add("--threads", type=_positive)
    add("--rounds", type=_positive, default=3)
    add("--patience", type=_positive, default=600, help="seconds to wait for a build or a call")
    add("--cached", action="store_true", help="leave out peers whose build is not in the cache")
    add("--models", type=Path, help="a folder of LightGBM text models, each a workload")
    add("--output", type=Path, default=_BUILD / "race", help="the folder for the results")
    add("--chart", type=Path, help="where to draw the chart, if not beside the results")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--fill", action="store_true", help="fit and build into the cache, and time nothing")
    mode("--update", action="store_true", help="keep the stored results of other workloads")
    mode("--redraw", action="store_true", help="remake tables and chart from the stored results")
    return parser


def _check_known(kind: str, wanted: Iterable[str], known: Sequence[str]) -> None:
    for name in wanted:
        if name not in known:
            sys.exit(f"race: unknown {kind} {name!r}; choose from {', '.join(known)}")


def _plan(group: Group, options: argparse.Namespace) -> Plan:
    _check_known("engine", options.engines or (), group.known_engines)
    return Plan(
        engines=[e for e in options.engines or group.engines if e not in options.without],
        sizes=options.sizes or list(group.sizes),
        threads=options.threads or group.threads,
        rounds=options.rounds,
        patience=options.patience,
    )


def _read(path: Path) -> Report:
    try:
        return Report.read(path)
    except (OSError, ValueError, TypeError, KeyError) as error:
        sys.exit(f"race: cannot read results from {path}: {error}")


def _measure(group: Group, names: Sequence[str], report: Report, path: Path) -> list[str]:
    """Returns what went wrong with fastforest."""
    faults = []
    for name in names:
        before = time.monotonic()
        try:
            report.records[name] = record = group.measure(name, report.plan)
        except workloads.Unavailable as reason:
            print(f"Skipping {name}: {reason}\n", file=sys.stderr)
            continue
        except (DroppedOut, subprocess.SubprocessError) as error:
            faults.append(f"{name}: {error}")
            continue
        report.write(path)  # an interrupted run keeps what it has
        if group.task:
            print(tables.times(report, name), end="\n\n", file=sys.stderr)
            faults += [f"{name}, {fault}" for fault in heat.faults(record)]
        print(f"{name} took {time.monotonic() - before:.0f} s\n", file=sys.stderr)
    return faults


def _fill(group: Group, names: Sequence[str], plan: Plan) -> None:
    for name in names:
        print(name, flush=True)
        try:
            workloads.load(name)
        except workloads.Unavailable as reason:
            print(f"  {reason}")
            continue
        if group.task:
            heat.fill(group.task, name, plan)


def _publish(group: Group, report: Report, path: Path, svg: Path | None) -> None:
    summary = group.summary(report)
    print(summary, end="\n\n", flush=True)
    details = [tables.times(report, name) for name in report.records if group.task]
    versions = markdown.table([("Measured with", ""), *report.machine.items()], n_labels=2)
    page = "\n\n".join([f"# {report.group}: {group.about}", summary, *details, versions])
    path.with_suffix(".md").write_text(page + "\n", encoding="utf-8")
    if group.task and importlib.util.find_spec("matplotlib"):
        from race import chart

        chart.draw(report, svg or path.with_suffix(".svg"))
    print(f"Written to {path.with_suffix('.*')}\n", file=sys.stderr)


def _run(name: str, group: Group, options: argparse.Namespace) -> list[str]:
    names, plan = options.workloads or group.workloads, _plan(group, options)
    path = options.output / f"{name}.json"
    if options.redraw:
        _publish(group, _read(path), path, options.chart)
        return []
    if not names:
        return ["no model files; name a folder of *.txt models with --models"]
    if options.fill:
        _fill(group, names, plan)
        return []
    report = Report(name, plan, machine.describe())
    if options.update:
        stored = _read(path)
        if (stored.plan.sizes, stored.plan.threads) != (plan.sizes, plan.threads):
            return [f"{path} has other sizes or threads, and cannot be updated"]
        report.records = stored.records
    options.output.mkdir(parents=True, exist_ok=True)
    faults = _measure(group, names, report, path)
    if not report.records:
        return [*faults, f"nothing of {name} could be measured"]
    _publish(group, report, path, options.chart)
    return faults


def main() -> None:
    from fastforest._engine import available_isas, default_isa

    options = _parser().parse_intermixed_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the engines are stopped too
    # The engines' processes inherit the environment.
    if options.models:
        if not options.models.is_dir():
            sys.exit(f"race: {options.models} is not a folder")
        os.environ[workloads.MODELS_VARIABLE] = str(options.models.resolve())
    if options.cached:
        os.environ[workloads.FROZEN_VARIABLE] = "1"

    isas = available_isas()
    groups = all_groups(cpu_count(), isas[isas.index(default_isa()) + 1 :])
    engines = dict.fromkeys(engine for group in groups.values() for engine in group.known_engines)
    _check_known("group", options.groups, list(groups))
    _check_known("workload", options.workloads or (), workloads.names())
    _check_known("engine", options.without, list(engines))
    faults = [fault for name in options.groups for fault in _run(name, groups[name], options)]
    if faults:
        sys.exit("\n".join(f"race: {fault}" for fault in faults))


if __name__ == "__main__":
    main()
