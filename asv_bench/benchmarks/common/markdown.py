"""Markdown tables whose cells stay text."""

import re
from collections.abc import Sequence


def escape(text: str) -> str:
    # An underscore inside a word is no markup, and most names have one.
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def figure(value: float | None, scale: float = 1) -> str:
    """A measured number, without the digits that mean nothing."""
    if value is None:
        return ""
    value *= scale
    return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2}f}"


def table(rows: Sequence[Sequence[str]], n_labels: int = 1) -> str:
    """A table that reads well in a terminal too. Columns after the labels are right-aligned."""
    cells = [[escape(cell) for cell in row] for row in rows]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * (w - 1) + ("-" if i < n_labels else ":") for i, w in enumerate(widths)])

    def line(row: Sequence[str]) -> str:
        padded = (
            c.ljust(widths[i]) if i < n_labels else c.rjust(widths[i]) for i, c in enumerate(row)
        )
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, cells))
