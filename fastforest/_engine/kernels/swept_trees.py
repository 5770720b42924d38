"""The splits of a sweep, dense or sparse. cpp/kernels/swept_trees.hpp has the method."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._engine.kernels.conditions import PLACE
from fastforest._engine.kernels.splits import Integers
from fastforest._engine.kernels.trees import Trees
from fastforest._model.ragged import starts_of

_LEAF_BITS, _MASK_BITS = CONSTANTS["kSweepLeafBits"], CONSTANTS["kSweepMaskBits"]


class SweptSplits(NamedTuple):
    """See cpp/kernels/swept_trees.hpp."""

    words: NDArray[np.uint64]
    starts: NDArray[np.int64]
    most_leaves: int


def pack_splits(trees: Trees, first: Integers, second: Integers) -> SweptSplits:
    """Return the splits, given the places of the masks that make their tests.

    Two places of 0 must make a test that no row passes.
    """
    splits, n_leaves = trees.splits, trees.n_leaves * trees.chosen
    starts = starts_of(((n_leaves - 1) | 3) * trees.chosen)
    # The kernel's pointer moves eight words at a time, and must stay within the array.
    words = np.zeros(starts[-1] + 8, np.int64)
    tests = first.astype(np.int64) << _MASK_BITS | second
    lo = np.where(splits.lo + 1 < splits.mid, splits.lo + 1, 0).astype(np.int64) * PLACE
    words[starts[splits.tree] + splits.mid - 1] = tests << _LEAF_BITS | lo
    return SweptSplits(words.view(np.uint64), starts, int(n_leaves.max()))
