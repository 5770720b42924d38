"""The tables that the vector kernels derive from a `Forest`. The walk needs none."""

from typing import NamedTuple

import numpy as np

from fastforest._engine.driver import kernels_of
from fastforest._engine.layouts.across import AcrossTables, build_across
from fastforest._engine.layouts.splits import RankTables, read_splits
from fastforest._engine.layouts.sweep import SweepTables, build_sweep
from fastforest._forest import Forest

# Vector kernels visit every split, so on larger trees the walk always wins.
_MOST_MEAN_LEAVES = 2048


class Layouts(NamedTuple):
    """Each is None if its kernel cannot take the forest. None depends on the CPU."""

    ranks: RankTables | None = None
    sweep: SweepTables | None = None
    across: AcrossTables | None = None

    def kernels(self, isa: str) -> tuple[str, ...]:
        """The kernels that can run the forest with instruction set `isa`."""
        return tuple(name for name in kernels_of(isa) if name == "walk" or getattr(self, name))

    @property
    def nbytes(self) -> int:
        parts = (part for tables in self if tables for part in tables)
        return sum(part.nbytes for part in parts if isinstance(part, np.ndarray))


def build_layouts(forest: Forest) -> Layouts:
    """Derive every table that could be of use for `forest`."""
    if len(forest.leaf_ids) > _MOST_MEAN_LEAVES * forest.n_trees:
        return Layouts()
    splits, ranks = read_splits(forest)
    sweep, across = build_sweep(forest, splits, ranks), build_across(forest, splits, ranks)
    return Layouts(ranks, sweep, across) if sweep or across else Layouts()
