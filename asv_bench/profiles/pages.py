"""The table of shares as Markdown, and the index page that leads to the flame graphs."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

from benchmarks.common import markdown

from profiles.recording import RATE
from profiles.samples import ACTIVITIES

VIEWS = ("function", "line")
_ABOUT = (
    "RandomForestRegressor with 100 trees on noisy iris, on one thread, sampled by py-spy "
    f"{RATE} times a second. Shares are of the samples of both flame graphs. onnxruntime's library "
    "has no symbols, so its samples cannot be told apart."
)
_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; max-width: 1200px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; width: 100% }
th, td { padding: 0.15em 0.6em; text-align: right; vertical-align: bottom }
td { white-space: nowrap }
tr > :nth-child(-n + 2) { text-align: left }
tbody { border-top: 1px solid #bbb }
object { width: 100% }
"""


@dataclass
class Profile:
    """One runtime on one cell of the grid."""

    problem: str
    n_rows: int
    n_features: int
    runtime: str
    n_calls: int = 0
    samples: Counter[str] = field(default_factory=Counter)

    @property
    def cell(self) -> str:
        return f"{self.problem}, N={self.n_rows:,}, {self.n_features} features"

    def file_name(self, view: str) -> str:
        return f"{self.problem}-{self.n_rows}x{self.n_features}-{self.runtime}-{view}.svg"

    def row(self) -> list[str]:
        total = self.samples.total()
        counts = (self.samples[activity] for activity in ACTIVITIES)
        shares = (f"{count / total:.0%}" if count else "" for count in counts)
        per_calls = markdown.figure(total / self.n_calls, 1000)
        return [self.cell, self.runtime, str(total), per_calls, *shares]


_HEADINGS = ["Cell", "Runtime", "samples", "per 1,000 calls", *ACTIVITIES]


def make_legible(svg: Path, title: str) -> None:
    """As py-spy writes it, a narrow frame shows the end of a file's name and not the function's."""
    text = svg.read_text(encoding="utf-8")
    text = re.sub(r"\(anonymous namespace\)::|\.cpython-[\w-]+(?=\.so)", "", text)
    text = text.replace("var truncate_text_right = false", "var truncate_text_right = true")
    text = re.sub(r'(<text id="title"[^>]*>)[^<]*', lambda found: found[1] + escape(title), text)
    svg.write_text(text, encoding="utf-8")


def table(profiles: Sequence[Profile]) -> str:
    rows = [_HEADINGS, *(profile.row() for profile in profiles)]
    return f"{_ABOUT}\n\n{markdown.table(rows, n_labels=2)}"


def index(profiles: Sequence[Profile], machine: dict[str, str]) -> str:
    headings = "".join(f"<th>{escape(text)}</th>" for text in [*_HEADINGS, "graph by"])
    bodies, graphs = [], []
    for cell, group in itertools.groupby(profiles, key=lambda profile: profile.cell):
        runtimes = list(group)
        bodies.append(f"<tbody>{''.join(map(_html_row, runtimes))}</tbody>")
        graphs += [f"<details><summary>{escape(cell)}</summary>", *map(_graph, runtimes)]
        graphs.append("</details>")
    versions = ", ".join(f"{name} {version}" for name, version in machine.items())
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            f"<title>fastforest profiles</title><style>{_STYLE}</style>",
            f"<h1>Profiles</h1><p>{escape(_ABOUT)}</p>",
            f"<table><thead><tr>{headings}</tr></thead>",
            *bodies,
            "</table><h2>The three runtimes together, by function</h2>",
            *graphs,
            f"<p>Measured with {escape(versions)}.</p></html>\n",
        ]
    )


def _html_row(profile: Profile) -> str:
    links = ", ".join(f'<a href="{escape(profile.file_name(view))}">{view}</a>' for view in VIEWS)
    cells = "".join(f"<td>{cell}</td>" for cell in [*map(escape, profile.row()), links])
    return f"<tr>{cells}</tr>"


def _graph(profile: Profile) -> str:
    return f'<object data="{escape(profile.file_name("function"))}"></object>'
