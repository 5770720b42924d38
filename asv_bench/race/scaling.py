"""fastforest against itself: several threads against one, and the spread against the mean."""

from contextlib import ExitStack
from functools import partial

from benchmarks.common import measures, workloads
from benchmarks.common.markdown import escape, figure, table
from benchmarks.common.runtimes import OURS

from race.report import Plan, Record, Report
from race.runner import Entry, Runner

_THROUGHPUT_SECONDS = 0.3


def measure_threads(name: str, plan: Plan) -> Record:
    """Seconds per call alone and as a team, and the team's throughput against processes."""
    n_rows = len(workloads.load(name).X)
    sizes = [min(size, n_rows) for size in plan.sizes]
    with ExitStack() as running:
        team, *singles = (
            running.enter_context(Runner(Entry("predict", OURS, name, threads), plan.patience))
            for threads in [plan.threads] + [1] * plan.threads
        )

        def rows_per_second(runners: list[Runner]) -> float:
            asked = [runner.ask_seconds(max(sizes), _THROUGHPUT_SECONDS) for runner in runners]
            return sum(max(sizes) / runner.reply() for runner in asked)

        def best_of_turns(size: int) -> list[float]:
            turns = [
                [runner.ask_seconds(size, 0.04).reply() for runner in (singles[0], team)]
                for _ in range(plan.rounds)
            ]
            return [min(times) for times in zip(*turns, strict=True)]

        one, several = zip(*map(best_of_turns, sizes), strict=True)
        rates = [(rows_per_second([team]), rows_per_second(singles)) for _ in range(plan.rounds)]
    threads, processes = map(max, zip(*rates, strict=True))
    return {
        "seconds": {"one thread": one, "threads": several},
        "rows_per_second": {"threads": threads, "processes": processes},
    }


def threads_table(report: Report) -> str:
    count = report.plan.threads
    rows = [["Workload", *report.plan.size_labels, f"of {count} processes"]]
    for name, record in report.records.items():
        seconds, rates = record["seconds"], record["rows_per_second"]
        pairs = zip(seconds["one thread"], seconds["threads"], strict=True)
        share = rates["threads"] / rates["processes"]
        rows.append([name, *(f"{one / several:.2f}x" for one, several in pairs), f"{share:.0%}"])
    caption = (
        f"One thread's time over that of {count} threads, and their throughput at the largest size "
        f"as a share of that of {count} one-thread processes ({report.machine['cpu']})."
    )
    return f"{escape(caption)}\n\n{table(rows)}"


def measure_spread(name: str, plan: Plan) -> Record:
    from fastforest import FastForestRegressor

    workload = workloads.load(name)
    predict = FastForestRegressor(workload.model, n_jobs=plan.threads).predict
    predict(workload.X[:1], return_std=True)  # what is prepared on first use is not timed
    calls = {"predict": predict, "return_std": partial(predict, return_std=True)}
    record: Record = {kind: [] for kind in calls}
    for size in plan.sizes:
        batches = measures.fresh_batches(workload.X, size)
        turns = [
            [measures.median_seconds(call, batches) for call in calls.values()]
            for _ in range(plan.rounds)
        ]
        for kind, times in zip(calls, zip(*turns, strict=True), strict=True):
            record[kind].append(min(times))
    return record


def spread_table(report: Report) -> str:
    rows = [["Workload", *report.plan.size_labels]]
    for name, record in report.records.items():
        pairs = zip(record["return_std"], record["predict"], strict=True)
        rows.append([name, *(f"{std / mean:.2f}x ({figure(std, 1e6)} µs)" for std, mean in pairs)])
    caption = escape(f"({report.conditions}).")
    return f"The time with `return_std=True` over the time without {caption}\n\n{table(rows)}"
