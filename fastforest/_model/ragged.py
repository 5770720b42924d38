"""Whole-array helpers for lists of lists that are stored as `starts` and one flat array."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def starts_of(lengths: ArrayLike) -> NDArray[np.int64]:
    """Where each of the lists begins, and where the last one ends."""
    return np.concatenate(([0], np.cumsum(lengths, dtype=np.int64)))


def owners_of(starts: NDArray[np.int64]) -> NDArray[np.int64]:
    """The list that each flat item belongs to."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def take_lists(
    starts: NDArray[np.int64], chosen: NDArray[np.integer[Any]]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The starts of the `chosen` lists put end to end, and the flat indices of their items."""
    lengths = np.diff(starts)[chosen]
    taken = starts_of(lengths)
    return taken, np.arange(taken[-1]) + np.repeat(starts[chosen] - taken[:-1], lengths)


def distinct_pairs(
    major: NDArray[Any], minor: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.int64]]:
    """The distinct (major, minor) pairs in ascending order, and each item's place among them."""
    minors, minor_ranks = np.unique(minor, return_inverse=True)
    span = max(len(minors), 1)
    pairs, places = np.unique(major.astype(np.int64) * span + minor_ranks, return_inverse=True)
    return pairs // span, minors[pairs % span], places
