"""Places the splits of the across kernel: in the steps of a group of trees, or in twigs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._engine.kernels.splits import Integers, Splits
from fastforest._model.ragged import owners_of, starts_of

LANES = CONSTANTS["kAcrossLanes"]
TWIG_LEAVES = CONSTANTS["kTwigLeaves"]
# Twigs must save a group this many steps. They take as long as about 100.
_LEAST_SAVED_STEPS = 120


class Steps(NamedTuple):
    """The first four fields have an item for each split that has a step."""

    split: Integers
    step: Integers
    lane: Integers
    lo: Integers
    starts: NDArray[np.int64]
    """For each group of trees."""


class Twigs(NamedTuple):
    """The first four fields have an item for each split within a twig."""

    split: Integers
    twig: Integers
    slot: Integers
    lo: Integers
    first_leaves: Integers
    """For each twig."""
    starts: NDArray[np.int64]
    """For each group of trees."""
    exits: NDArray[np.uint16]


def place_splits(splits: Splits) -> tuple[Steps, Twigs]:
    """Give every split a step or, if that is faster, only those that no twig could hold."""
    n_trees = len(splits.starts) - 1
    step_starts = _step_starts(np.diff(splits.starts))
    top = np.flatnonzero(splits.hi - splits.lo > TWIG_LEAVES)
    top_starts = _step_starts(np.bincount(splits.tree[top], minlength=n_trees))
    if step_starts[-1] - top_starts[-1] > _LEAST_SAVED_STEPS * (len(step_starts) - 1):
        return _cut_off_twigs(splits, top, top_starts)
    none = np.zeros(0, np.int64)
    steps = _steps(np.arange(len(splits.tree)), splits.tree, splits.lo, splits.mid, step_starts)
    return steps, Twigs(none, none, none, none, none, none, np.zeros(0, np.uint16))


def _step_starts(tree_steps: Integers) -> NDArray[np.int64]:
    return starts_of(np.maximum.reduceat(tree_steps, np.arange(0, len(tree_steps), LANES)))


def _steps(
    split: Integers, tree: Integers, lo: Integers, mid: Integers, starts: NDArray[np.int64]
) -> Steps:
    return Steps(split, starts[tree // LANES] + mid - 1, tree % LANES, lo, starts)


def _cut_off_twigs(
    splits: Splits, top: Integers, step_starts: NDArray[np.int64]
) -> tuple[Steps, Twigs]:
    # Leaves and exits are numbered through the whole forest here. An exit is a leaf of a top.
    tree_leaves = splits.starts + np.arange(len(splits.starts))
    lo, mid = (tree_leaves[splits.tree] + leaf for leaf in (splits.lo, splits.mid))
    starts_exit = np.zeros(tree_leaves[-1] + 1, bool)
    starts_exit[tree_leaves] = starts_exit[mid[top]] = True
    exit_leaves, exit_of = np.flatnonzero(starts_exit), starts_of(starts_exit)
    tree_exits, tree = exit_of[tree_leaves], splits.tree[top]
    top_lo, top_mid = (exit_of[leaf[top]] - tree_exits[tree] for leaf in (lo, mid))

    # Each twig takes as many exits as fit.
    furthest = np.searchsorted(exit_leaves, exit_leaves + TWIG_LEAVES, "right") - 1
    starts_twig = np.zeros(tree_leaves[-1], bool)
    at, stop = tree_exits[:-1], tree_exits[1:]
    while len(at):
        starts_twig[exit_leaves[at]] = True
        at = furthest[at]
        at, stop = at[at < stop], stop[at < stop]
    twig_leaves, twig_of = np.flatnonzero(starts_twig), starts_of(starts_twig)[1:] - 1
    inner = np.flatnonzero(~starts_twig[mid])
    twig = twig_of[mid[inner]]
    slot, twig_lo = (np.maximum(leaf[inner] - twig_leaves[twig], 0) for leaf in (mid, lo))

    exit_tree = owners_of(tree_exits)
    group, lane = np.divmod(exit_tree, LANES)
    twig_starts = twig_of[tree_leaves[:-1:LANES]]
    exits = np.zeros((step_starts[-1] + len(twig_starts), LANES), np.uint16)
    row = step_starts[group] + group + np.arange(len(exit_tree)) - tree_exits[exit_tree]
    exits[row, lane] = twig_of[exit_leaves[:-1]] - twig_starts[group]
    first_leaves = twig_leaves - tree_leaves[exit_tree[exit_of[twig_leaves]]]
    return (
        _steps(top, tree, top_lo, top_mid, step_starts),
        Twigs(inner, twig, slot, twig_lo, first_leaves, twig_starts, exits),
    )
