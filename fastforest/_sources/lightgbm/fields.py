"""The lines of all tree blocks, gathered by key into arrays for the whole forest."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._cores import run_on_all_cores
from fastforest._sources.lightgbm.scanner import RELEASES_GIL, scan

# A piece takes several milliseconds, which repays starting a thread for it.
_PIECE_BYTES = 2**22


class Field(NamedTuple):
    key: str
    values: NDArray[Any]
    counts: NDArray[np.int64]
    """How many of the values each tree has; none if it lacks the line."""

    def exactly(self, counts: NDArray[np.int64] | int) -> NDArray[Any]:
        """The values, provided that each tree has as many as `counts` says."""
        if len(wrong := np.flatnonzero(self.counts != counts)):
            tree, needed = wrong[0], np.broadcast_to(counts, self.counts.shape)
            raise ValueError(
                f"invalid model: tree {tree} has {self.counts[tree]} values of {self.key} "
                f"where it needs {needed[tree]}"
            )
        return self.values

    def or_zeros(self, counts: NDArray[np.int64] | int) -> NDArray[Any]:
        """As `exactly`, but a tree without any values gets zeros."""
        present = self.counts > 0
        values = self.exactly(counts * present)
        given = np.repeat(present, counts)
        filled = np.zeros(len(given), values.dtype)
        filled[given] = values
        return filled

    def require(self, holds: NDArray[np.bool_], problem: str) -> None:
        """Name the first value for which `holds` is false."""
        if not holds.all():
            index = holds.argmin()
            tree = np.searchsorted(np.cumsum(self.counts), index, side="right")
            raise ValueError(
                f"invalid model: {self.key} {self.values[index]} in tree {tree} {problem}"
            )


Fields = dict[str, Field]


def read_fields(text: bytes, start: int, stop: int) -> Fields:
    """Read `text[start:stop]`, which is empty or runs from a `Tree=` line to a line's end."""
    cuts = [start]
    while (found := text.find(b"\nTree=", cuts[-1] + _PIECE_BYTES, stop)) >= 0:
        cuts.append(found + 1)
    spans = list(pairwise([*cuts, stop]))
    pieces = run_on_all_cores(lambda span: scan(text, *span), spans, parallel=RELEASES_GIL)
    return {key: _join(key, [piece[key] for piece in pieces]) for key in pieces[0]}


def _join(key: str, parts: list[tuple[NDArray[Any], NDArray[np.int64]]]) -> Field:
    if len(parts) == 1:
        return Field(key, *parts[0])
    values, counts = zip(*parts, strict=True)
    return Field(key, np.concatenate(values), np.concatenate(counts))
