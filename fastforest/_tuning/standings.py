"""Ranks the candidates of a finished search, as a table or as a chart."""

import statistics
import textwrap
from typing import Any, NamedTuple

from fastforest._tuning.arguments import import_extra
from fastforest._tuning.bench import Times, speedup

Trials = list[dict[str, Any]]

_COLOURS = {
    "default": "#6b7280",
    "baseline": "#e69f00",
    "applied": "#009e73",
    "unconfirmed": "#0072b2",
    "other": "#8fb8de",
}


class Standing(NamedTuple):
    """A candidate's seconds per call, by batch size."""

    name: str
    fastest: Times
    median: Times
    speedup: float
    role: str
    """One of the keys of `_COLOURS`."""

    @property
    def label(self) -> str:
        return (
            f"{self.name} ({self.role})" if self.role in ("applied", "unconfirmed") else self.name
        )


def rank(trials: Trials, is_applied: bool, most: int) -> tuple[list[Standing], int]:
    """Return the `most` fastest with the default, finalist and baseline, and how many are left."""
    by_name: dict[str, Trials] = {}
    for trial in trials:
        by_name.setdefault(trial["name"], []).append(trial)
    # Trials are far apart in time, and only their fastest samples are proof against drift.
    default = _pool(by_name["default"], "minimum", min)
    standings = []
    for name, own in by_name.items():
        role = name if name in ("default", "baseline") else "other"
        if role == "other" and any(trial["stage"] == "confirm" for trial in own):
            role = "applied" if is_applied else "unconfirmed"
        fastest, median = _pool(own, "minimum", min), _pool(own, "median", statistics.median)
        standings.append(Standing(name, fastest, median, speedup(default, fastest), role))
    standings.sort(key=lambda standing: -standing.speedup)
    shown = [
        standing
        for place, standing in enumerate(standings)
        if place < most or standing.role != "other"
    ]
    return shown, len(standings) - len(shown)


def tabulate_standings(trials: Trials, is_applied: bool) -> list[str]:
    standings, n_omitted = rank(trials, is_applied, 8)
    sizes = list(standings[0].median)
    header = ["speed-up", *map(_rows, sizes), "settings"]
    rows = [
        [f"{standing.speedup:#.3g}", *map(_duration, standing.fastest.values()), standing.label]
        for standing in standings
    ]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in (header, *rows)]
    more = [f"... and {n_omitted} more, in .trials"] if n_omitted else []
    return ["Time per call in each candidate's fastest sample:", *lines, *more]


def plot_standings(trials: Trials, title: str, is_applied: bool) -> Any:
    pyplot = import_extra("matplotlib.pyplot", "plot()")
    standings, n_omitted = rank(trials, is_applied, 20)
    sizes = list(standings[0].median)
    labels = [textwrap.fill(standing.label, 48) for standing in standings]
    row_height = 0.14 + 0.16 * max(label.count("\n") + 1 for label in labels)
    figure, panels = pyplot.subplots(
        ncols=len(sizes),
        sharey=True,
        squeeze=False,
        layout="constrained",
        figsize=(4.5 + 3.2 * len(sizes), 1.6 + row_height * len(standings)),
    )
    for size, panel in zip(sizes, panels[0], strict=True):
        _draw_panel(panel, standings, size)
    panels[0, 0].set_yticks(range(len(labels)), labels, fontsize="small")
    panels[0, 0].invert_yaxis()
    figure.suptitle(textwrap.fill(title, 40 + 30 * len(sizes)))
    omitted = f"; {n_omitted} more not shown" if n_omitted else ""
    figure.supxlabel(
        f"Time per call: the fastest sample, with a line to the median{omitted}", fontsize="small"
    )
    return figure


def _draw_panel(panel: Any, standings: list[Standing], size: int) -> None:
    """Draw dots on a log scale, since a baseline can be a thousand times slower."""
    places = range(len(standings))
    colours = [_COLOURS[standing.role] for standing in standings]
    lows = [standing.fastest[size] for standing in standings]
    highs = [standing.median[size] for standing in standings]
    default = next(standing for standing in standings if standing.name == "default")
    panel.axvline(default.fastest[size], color=_COLOURS["default"], linewidth=0.8, linestyle=":")
    panel.hlines(places, lows, highs, colors=colours)
    panel.scatter(lows, places, c=colours, zorder=3)
    for place, low, high in zip(places, lows, highs, strict=True):
        panel.annotate(
            _duration(low),
            (high, place),
            xytext=(7, 0),
            textcoords="offset points",
            va="center",
            fontsize="small",
        )
    left, right = min(lows) / 1.3, max(highs) * 1.3
    panel.set(title=_rows(size), xscale="log", xlim=(left, right * (right / left) ** 0.25))
    ticker = import_extra("matplotlib.ticker", "plot()")
    steps = (1,) if right / left > 30 else (1, 2, 5)
    panel.xaxis.set_major_locator(ticker.LogLocator(subs=steps, numticks=6))
    panel.xaxis.set_major_formatter(lambda seconds, _: _duration(seconds))
    panel.xaxis.set_minor_formatter(ticker.NullFormatter())
    panel.tick_params(axis="x", labelsize="small")
    panel.spines[["top", "right"]].set_visible(False)


def _pool(trials: Trials, column: str, combine: Any) -> Times:
    sizes = dict.fromkeys(trial["batch_size"] for trial in trials)
    return {size: combine(t[column] for t in trials if t["batch_size"] == size) for size in sizes}


def _rows(size: int) -> str:
    return "1 row" if size == 1 else f"{size:,} rows"


def _duration(seconds: float) -> str:
    """Return the time in ASCII, which every terminal can print."""
    rounded = float(f"{seconds:.3g}")
    unit, scale = ("s", 1) if rounded >= 1 else ("ms", 1e3) if rounded >= 1e-3 else ("us", 1e6)
    return f"{rounded * scale:g} {unit}"
