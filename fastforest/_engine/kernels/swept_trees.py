"""The splits of a sweep, dense or sparse. cpp/kernels/swept_trees.hpp has the method."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._engine.kernels.conditions import MASK_GROWTH, PLACE
from fastforest._engine.kernels.kernel import Times
from fastforest._engine.kernels.splits import Integers
from fastforest._engine.kernels.trees import Trees
from fastforest._model.ragged import starts_of

_LEAF_BITS, _MASK_BITS = CONSTANTS["kSweepLeafBits"], CONSTANTS["kSweepMaskBits"]
_SHORT_LEAF_BITS = CONSTANTS["kShortLeafBits"]
MOST_SINGLE_MASKS = 2 ** (32 - _SHORT_LEAF_BITS) // PLACE
"""How many masks a split can choose among, if its test is only one."""


class SweptSplits(NamedTuple):
    """See cpp/kernels/swept_trees.hpp."""

    words: NDArray[np.uint32] | NDArray[np.uint64]
    starts: NDArray[np.int64]
    most_leaves: int


def pack_splits(
    n_leaves: Integers, tree: Integers, lo: Integers, mid: Integers, places: Integers
) -> SweptSplits:
    """Return the splits, given the places of the one or two masks that make each test.

    A tree that is left out has no leaves. Places of 0 must make a test that no row passes.
    """
    starts = starts_of(((n_leaves - 1) | 3) * (n_leaves > 0))
    tests = places[:, 0].astype(np.int64)
    if is_short := places.shape[1] == 1:
        tests <<= _SHORT_LEAF_BITS
    else:
        tests = (tests << _MASK_BITS | places[:, 1]) << _LEAF_BITS
    # The kernel's pointer moves eight words at a time, and must stay within the array.
    words = np.zeros(starts[-1] + 8, np.uint32 if is_short else np.uint64)
    words[starts[tree] + mid - 1] = tests | np.where(lo + 1 < mid, lo + 1, 0) * PLACE
    return SweptSplits(words, starts, int(n_leaves.max()))


def sweeping_times(trees: Trees, splits: SweptSplits, joins_digits: bool) -> Times:
    """Return the time to take each number of rows through the splits."""
    times: Times = (1.1 * MASK_GROWTH + 0.45 * joins_digits) * len(splits.words) + 8 * trees.count
    return times
