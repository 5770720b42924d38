"""What the command says on standard error, which is always one line at a time."""

import sys
from collections.abc import Sequence

_MOST_LISTED = 8
_LONGEST_CELL = 60


def say(level: str, text: object) -> None:
    line = " ".join(filter(None, map(str.strip, str(text).splitlines())))
    print(f"fastforest: {level}: {printable(line)}", file=sys.stderr)


def printable(text: str) -> str:
    """Escape what a terminal would obey instead of showing."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def quoted(cell: object) -> str:
    text = str(cell)
    return repr(text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "...")


def listed(items: Sequence[object]) -> str:
    shown = ", ".join(map(quoted, items[:_MOST_LISTED]))
    return shown + (f" and {len(items) - _MOST_LISTED} more" if len(items) > _MOST_LISTED else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class BadCell(ValueError):
    """A fault at `index` of an array, raised by code that knows neither row nor column."""

    def __init__(self, index: int, fault: str) -> None:
        super().__init__(fault)
        self.index = index


class Notes:
    """Counts things that are allowed but may surprise, to warn once about each kind."""

    def __init__(self) -> None:
        self._found: dict[str, tuple[int, str]] = {}

    def add(self, kind: str, count: int, example: str) -> None:
        before, first = self._found.get(kind, (0, example))
        self._found[kind] = before + count, first

    def warn(self) -> None:
        for kind, (count, first) in self._found.items():
            say("warning", f"{kind} ({count:,} in all; the first is {first})")
