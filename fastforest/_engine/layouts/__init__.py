"""The tables that the vector kernels derive from a `Forest`. The walk needs none."""

from typing import NamedTuple

import numpy as np

from fastforest._engine.driver import kernels_of
from fastforest._engine.layouts.across import AcrossTables, build_across
from fastforest._engine.layouts.splits import RankTables, read_splits
from fastforest._engine.layouts.sweep import SweepTables, build_sweep
from fastforest._model import Forest
from fastforest._model.structure import describe_splits

# The sweep visits every split, so of larger trees it takes only the top 256 exits.
_MOST_MEAN_LEAVES = 1400
TOP_DEPTH = 8


class Layouts(NamedTuple):
    """Tables are None if their kernel cannot take the forest. Nothing here depends on the CPU."""

    mean_depth: float
    ranks: RankTables | None = None
    sweep: SweepTables | None = None
    across: AcrossTables | None = None

    def kernels(self, isa: str) -> tuple[str, ...]:
        """The kernels that can run the forest with instruction set `isa`."""
        return tuple(name for name in kernels_of(isa) if name == "walk" or getattr(self, name))

    @property
    def nbytes(self) -> int:
        parts = (
            part for tables in (self.ranks, self.sweep, self.across) if tables for part in tables
        )
        return sum(part.nbytes for part in parts if isinstance(part, np.ndarray))


def build_layouts(forest: Forest) -> Layouts:
    """Derive every table that could be of use for `forest`."""
    mean_depth = _mean_depth(forest)
    if len(forest.leaf_ids) <= _MOST_MEAN_LEAVES * forest.n_trees:
        splits, ranks = read_splits(forest)
        if sweep := build_sweep(forest, splits, ranks):
            return Layouts(mean_depth, ranks, sweep, build_across(forest, splits, ranks))
    splits, ranks = read_splits(forest, TOP_DEPTH)
    sweep = build_sweep(forest, splits, ranks)
    return Layouts(mean_depth, ranks if sweep else None, sweep)


def _mean_depth(forest: Forest) -> float:
    """How many splits a row meets in a tree, judged from a few trees of each size."""
    count = min(forest.n_trees, 6)
    middles = (2 * np.arange(count) + 1) * forest.n_trees // max(2 * count, 1)
    trees = np.argsort(np.diff(forest.node_starts), kind="stable")[middles]
    depths = []
    for tree in trees:
        nodes = forest.nodes[slice(*forest.node_starts[tree : tree + 2])]
        _, lo, _, hi, _ = describe_splits(nodes, np.array([0, len(nodes)]), forest.column_bits)[0]
        weights = np.ones(len(lo) + 1)
        if forest.leaf_weights is not None:
            trained = forest.leaf_weights[slice(*forest.leaf_starts[tree : tree + 2])]
            weights = trained if np.all((trained > 0) & (trained < 1e100)) else weights
        below = np.concatenate(([0], np.cumsum(weights)))
        depths.append((below[hi] - below[lo]).sum() / below[-1])
    return float(np.mean(depths or 0))
