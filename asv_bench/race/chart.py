"""The README's chart: our lead over the fastest peer, in a panel per batch size."""

from pathlib import Path

import matplotlib
from benchmarks.common.markdown import figure as rounded
from benchmarks.common.runtimes import OURS
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from race.heat import Heat, Lead
from race.report import Report

# The background is transparent, and these stand out both from white and from near-black.
_INK, _AHEAD, _BEHIND = "#737c87", "#2a9460", "#d1603d"
_STYLE = {
    "font.size": 10,
    "text.color": _INK,
    "text.parse_math": False,
    "ytick.labelcolor": _INK,
    "svg.hashsalt": "fastforest",  # the same results give the same file
}


def draw(report: Report, path: Path) -> None:
    heats = {name: Heat(**record) for name, record in report.records.items()}
    sizes = report.plan.sizes
    columns = [[heat.lead(OURS, i) for heat in heats.values()] for i in range(len(sizes))]
    longest = max([1, *(lead.ratio for leads in columns for lead in leads if lead)])
    with matplotlib.rc_context(_STYLE):
        size = (max(7, 1.6 + 2 * len(columns)), 1.1 + 0.42 * len(heats))
        figure = Figure(size, layout="constrained")
        panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
        for panel, n_rows, leads in zip(panels, sizes, columns, strict=True):
            panel.set_title("1 row" if n_rows == 1 else f"{n_rows:,} rows", loc="left", size=11)
            _draw_panel(panel, leads, longest)
        panels[0].set_yticks(range(len(heats)), list(heats))
        panels[0].set_ylim(len(heats) - 0.5, -0.5)
        figure.suptitle("How many times faster than the fastest other library", weight="bold")
        figure.supxlabel(
            f"{report.conditions}, {report.machine['isa']}. The dotted line is equal speed.", size=9
        )
        figure.savefig(path, format="svg", transparent=True, metadata={"Date": None})


def _draw_panel(panel: Axes, leads: list[Lead | None], longest: float) -> None:
    for row, lead in enumerate(leads):
        if lead is None:
            continue
        panel.barh(row, lead.ratio, height=0.68, color=_AHEAD if lead.ratio >= 1 else _BEHIND)
        beside = {"xy": (max(lead.ratio, 1), row), "textcoords": "offset points"}
        panel.annotate(f"{rounded(lead.ratio)}x", xytext=(4, 1), weight="bold", **beside)
        panel.annotate(lead.peer, xytext=(4, -9), size=8, **beside)
    panel.axvline(1, color=_INK, linewidth=0.8, linestyle=":")
    panel.set(xlim=(0, 1.6 * longest), xticks=[], frame_on=False)
    panel.tick_params(length=0)
