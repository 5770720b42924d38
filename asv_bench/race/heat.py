"""Engines take turns on one workload, so that a machine whose speed drifts treats them alike."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from benchmarks.common import workloads
from benchmarks.common.runtimes import is_ours

from race.report import Plan, Record
from race.runner import DroppedOut, Entry, Runner
from race.tasks import TASKS


class Lead(NamedTuple):
    ratio: float
    peer: str


@dataclass
class Heat:
    """Every engine on one workload."""

    seconds: dict[str, list[float | None]] = field(default_factory=dict)
    """Per call, for each batch size: the best of the rounds' medians."""
    wrong: dict[str, float] = field(default_factory=dict)
    """The share of rows that differ from the source."""
    absences: dict[str, str] = field(default_factory=dict)
    """Why an engine lacks some or all of its times."""

    def peer_times(self, column: int) -> dict[str, float]:
        times = ((engine, row[column]) for engine, row in self.seconds.items())
        return {engine: time for engine, time in times if time and not is_ours(engine)}

    def lead(self, ours: str, column: int, over: str | None = None) -> Lead | None:
        """The time of the peer `over`, by default the fastest, divided by that of `ours`.

        A peer with wrong answers still counts; a wrong answer of ours cancels the lead.
        """
        peers = self.peer_times(column)
        our_time = self.seconds[ours][column] if self.wrong.get(ours) == 0 else None
        peer = over or min(peers, key=peers.__getitem__, default="")
        return Lead(peers[peer] / our_time, peer) if our_time and peer in peers else None

    def needs_timing(self, engine: str, column: int) -> bool:
        """A long call is repeated only where a better time could change the lead."""
        best = self.seconds[engine][column]
        if best is None or best < 0.3:
            return True
        return best < 5 and best < 1.5 * min(self.peer_times(column).values(), default=best)


def measure(task: str, name: str, plan: Plan) -> Record:
    workload = workloads.load(name)
    expected, n_rows = TASKS[task].expected(workload), workload.X.shape[0]
    sizes = {column: size for column, size in enumerate(plan.sizes) if size <= n_rows}
    if not sizes:
        raise workloads.Unavailable(f"it has only {n_rows:,} rows")
    heat, runners = Heat(), dict[str, Runner]()

    @contextmanager
    def may_drop_out(engine: str) -> Iterator[None]:
        try:
            yield
        except DroppedOut as reason:
            heat.absences[engine] = str(reason)
            if engine in runners:
                runners.pop(engine).close()

    with ExitStack() as running:
        for engine in plan.engines:
            with may_drop_out(engine):
                runner = Runner(Entry(task, engine, name, plan.threads), plan.patience)
                runners[engine] = running.enter_context(runner)
                heat.wrong[engine] = runner.ask_share_wrong([*sizes.values()], expected).reply()
                if heat.wrong[engine] and is_ours(engine):
                    # The source's own bits may depend on the batch, as NumPy's softmax does.
                    heat.wrong[engine] = max(
                        runner.ask_share_wrong([size], TASKS[task].expected(workload, size)).reply()
                        for size in sizes.values()
                    )
                heat.seconds[engine] = [None] * len(plan.sizes)
        for _, column, engine in itertools.product(range(plan.rounds), sizes, plan.engines):
            if engine in runners and heat.needs_timing(engine, column):
                with may_drop_out(engine):
                    time = runners[engine].ask_seconds(sizes[column], plan.turn).reply()
                    heat.seconds[engine][column] = min(time, heat.seconds[engine][column] or time)
    return asdict(heat)


def fill(task: str, name: str, plan: Plan) -> None:
    """Let each peer build what it keeps in the cache."""
    for engine in itertools.filterfalse(is_ours, plan.engines):
        try:
            Runner(Entry(task, engine, name, 1), plan.patience).close()
            print(f"  {engine}: ready", flush=True)
        except DroppedOut as reason:
            print(f"  {engine}: {reason}", flush=True)


def faults(record: Record) -> list[str]:
    """Our engines that failed or gave wrong answers."""
    heat = Heat(**record)
    wrong = {engine: "wrong answers" for engine, share in heat.wrong.items() if share}
    return [f"{e}: {why}" for e, why in (heat.absences | wrong).items() if is_ours(e)]
