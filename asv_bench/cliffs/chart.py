"""The heat map: a row for each source and batch size, and a column for each model."""

from pathlib import Path

import numpy as np
from benchmarks.common.cells import AXES, SOURCES, Cell
from benchmarks.common.markdown import figure as rounded
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from race.report import Report

from cliffs.findings import LEAST_RATIOS, findings

_COLUMNS = [(axis, value) for axis, values in AXES.items() for value in values]


def draw(report: Report, path: Path) -> None:
    """Write a panel for each kind of figure. Cliffs are red."""
    n_rows = len(SOURCES) * len(report.plan.sizes)
    figure = Figure((13, len(LEAST_RATIOS) * (1 + n_rows / 5)), layout="constrained")
    for panel, kind in zip(figure.subplots(len(LEAST_RATIOS)), LEAST_RATIOS, strict=True):
        _draw_panel(panel, report, kind)
    figure.supxlabel(f"{report.conditions}, {report.machine['isa']}", size=9)
    figure.savefig(path)


def _draw_panel(panel: Axes, report: Report, kind: str) -> None:
    sizes = report.plan.sizes
    rows = [(source, column) for source in SOURCES for column in range(len(sizes))]
    ratios = np.full((len(rows), len(_COLUMNS)), np.nan)
    for y, x in np.ndindex(ratios.shape):
        source, column = rows[y]
        record = report.records.get(Cell(source, *_COLUMNS[x]).name)
        if record and (found := findings(record, column)[kind]):
            ratios[y, x] = found.ratio
            panel.text(x, y, rounded(found.ratio), ha="center", va="center", size=7)
    margins = np.log2(ratios / LEAST_RATIOS[kind])
    # The gap around zero makes even a small cliff stand out.
    shades = np.where(margins < 0, margins.clip(-1, 0) - 1, margins.clip(0, 4) / 2 + 0.3)
    panel.imshow(shades, cmap="RdYlGn", vmin=-3, vmax=3, aspect="auto")
    panel.set_title(kind, loc="left")
    labels = [f"{value}\n{axis if value == AXES[axis][0] else ''}" for axis, value in _COLUMNS]
    panel.set_xticks(range(len(_COLUMNS)), labels, size=8)
    panel.set_yticks(range(len(rows)), [f"{s}, N={sizes[i]:,}" for s, i in rows], size=8)
    for stop in np.cumsum([len(values) for values in AXES.values()]):
        panel.axvline(stop - 0.5, color="white", linewidth=3)
    for stop in range(0, len(rows), len(sizes)):
        panel.axhline(stop - 0.5, color="white", linewidth=3)
