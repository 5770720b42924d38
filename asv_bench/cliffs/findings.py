"""What the times of a cell come to, and which of them are cliffs."""

from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.common.cells import CELLS
from benchmarks.common.markdown import figure
from benchmarks.common.runtimes import OURS, SOURCE
from race.heat import Heat
from race.report import Record, Report

from cliffs.kernels import CHOSEN


class Finding(NamedTuple):
    """Another's time over ours, and whose it is."""

    ratio: float
    rival: str


LEAST_RATIOS = {"Lead over the source": 2, "Lead over the fastest peer": 1, "Choice": 1 / 1.15}
"""Below these, a figure is a cliff. A choice is the best kernel's time over the chosen one's."""


def findings(record: Record, column: int) -> dict[str, Finding | None]:
    """Return the figures of one cell at one batch size, under the keys of `LEAST_RATIOS`."""
    heat, kernels = Heat(**record["heat"]), record["kernels"]
    leads = (heat.lead(OURS, column, over) for over in (SOURCE, None))
    time, best = min((times[column], name) for name, times in kernels.items() if name != CHOSEN)
    choice = Finding(min(time / kernels[CHOSEN][column], 1), best)
    found = [*(lead and Finding(*lead) for lead in leads), choice]
    return dict(zip(LEAST_RATIOS, found, strict=True))


def cliffs(report: Report) -> Iterator[list[str]]:
    """Yield a row of a table for each cliff."""
    for name, record in report.records.items():
        cell = CELLS[name]
        for column, size in enumerate(report.plan.sizes):
            for kind, found in findings(record, column).items():
                if found and found.ratio < LEAST_RATIOS[kind]:
                    place = [cell.source, f"{cell.axis} {cell.value}", f"{size:,}"]
                    yield [*place, kind, found.rival, figure(found.ratio)]
