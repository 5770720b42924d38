"""Whole-array helpers for lists of lists that are stored as `starts` and one flat array."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def starts_of(lengths: ArrayLike) -> NDArray[np.int64]:
    """Return where each of the lists begins, and where the last one ends."""
    lengths = np.asarray(lengths)
    starts = np.zeros(lengths.size + 1, np.int64)
    lengths.cumsum(dtype=np.int64, out=starts[1:])
    return starts


def owners_of(starts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the list that each flat item belongs to."""
    return np.arange(len(starts) - 1).repeat(starts[1:] - starts[:-1])


def take_lists(
    starts: NDArray[np.int64], chosen: NDArray[np.integer[Any]]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the starts of the `chosen` lists put end to end, and the indices of their items."""
    lengths = np.diff(starts)[chosen]
    taken = starts_of(lengths)
    return taken, np.arange(taken[-1]) + np.repeat(starts[chosen] - taken[:-1], lengths)


def distinct_pairs(
    major: NDArray[Any], minor: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.int64]]:
    """Return the distinct pairs in ascending order, and each item's place. `major` is an index."""
    order = np.argsort(minor)
    # NumPy sorts short integers by radix.
    short = major.astype(np.min_scalar_type(major.max(initial=0)))
    order = order[np.argsort(short[order], kind="stable")]
    short, minor = short[order], minor[order]
    is_new = np.ones(len(order), bool)
    is_new[1:] = (short[1:] != short[:-1]) | (minor[1:] != minor[:-1])
    places = np.empty(len(order), np.int64)
    places[order] = is_new.cumsum() - 1
    firsts = np.flatnonzero(is_new)
    return short[firsts].astype(np.int64), minor[firsts], places
