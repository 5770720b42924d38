"""The kernel for large trees, which sweeps the top of each and walks the rest."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.kernels.conditions import ConditionTables, build_conditions, condition_times
from fastforest._engine.kernels.kernel import ROWS, Kernel, Times
from fastforest._engine.kernels.splits import read_tests
from fastforest._engine.kernels.swept_trees import SweptSplits, pack_splits, sweeping_times
from fastforest._engine.kernels.trees import Trees
from fastforest._engine.kernels.walk import walking_time
from fastforest._model.ragged import owners_of, starts_of
from fastforest._model.structure import describe_tops

# A byte numbers the exits. Smaller tops serve forests whose thresholds would be too many to rank.
_MOST_EXITS = (256, 32)


class DeepTables(NamedTuple):
    """See cpp/kernels/deep.hpp."""

    conditions: ConditionTables
    tops: SweptSplits
    exit_starts: NDArray[np.int64]
    exit_nodes: NDArray[np.uint32]
    usual_depth: int


def _takes(trees: Trees) -> NDArray[np.bool_]:
    # A few trees do not repay the ranking of every column.
    is_worthwhile = trees.count == trees.forest.n_trees or trees.count > trees.forest.n_columns
    return trees.chosen & is_worthwhile


def _build(trees: Trees) -> DeepTables | None:
    return next(filter(None, (build_with_exits(trees, most) for most in _MOST_EXITS)), None)


def build_with_exits(trees: Trees, most_exits: int) -> DeepTables | None:
    """Return the tables for tops of up to `most_exits`, or None if they have too many tests."""
    forest, chosen = trees.forest, trees.chosen
    n_exits = np.minimum(trees.n_leaves, most_exits) * chosen
    roots, n_splits = forest.node_starts[:-1][chosen], n_exits - chosen
    (nodes, lo, mid), exits = describe_tops(
        forest.nodes, roots, trees.n_leaves[chosen], n_splits[chosen], forest.column_bits
    )
    if not (conditions := build_conditions(forest, read_tests(forest, nodes))):
        return None
    return DeepTables(
        conditions.tables,
        pack_splits(n_exits, owners_of(starts_of(n_splits)), lo, mid, conditions.places),
        starts_of(n_exits),
        exits,
        # A little over the mean, since a straggler's steps cost more.
        math.ceil(1.08 * trees.mean_depth_below(most_exits)),
    )


def _cost(trees: Trees, tables: DeepTables, isa: str) -> Times:
    times = sweeping_times(trees, tables.tops, joins_digits=True)
    times += condition_times(trees.forest, tables.conditions)
    return times + ROWS * walking_time(trees, tables.usual_depth)


KERNEL: Kernel = Kernel(name="deep", routes=("sweep",), takes=_takes, build=_build, cost=_cost)
