"""Finds the equality tests whose meaning changes when onnxruntime merges them into a set.

It merges `x == a` with an `x == b` on its false side if their true sides look alike. It compares
neither missing-value flags nor more of a leaf than its first weight, and keeps the first test's.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._sources.onnx.attributes import UnsupportedError
from fastforest._sources.onnx.nodes import Mode, Nodes

# Subtrees that agree this far down count as alike.
_COMPARED_LEVELS = 64


def refuse_lossy_merges(nodes: Nodes, dtype: str) -> None:
    """The set is a bit mask as wide as `dtype`, for the whole numbers from 1."""
    fits_mask = nodes.modes == Mode.BRANCH_EQ
    values = nodes.values[fits_mask]
    fits_mask[fits_mask] = values == values.round().clip(1, 8 * np.dtype(dtype).itemsize)
    firsts = np.flatnonzero(fits_mask)
    seconds = nodes.children[firsts, 1]
    follows = fits_mask[seconds] & (nodes.features[firsts] == nodes.features[seconds])
    firsts, seconds = firsts[follows], seconds[follows]
    loses_flag = nodes.nan_is_true[seconds] & ~nodes.nan_is_true[firsts]
    kept, dropped = nodes.children[firsts, 0], nodes.children[seconds, 0]
    is_lossy = loses_flag
    if np.any(kept != dropped):
        looks, meanings = _fingerprints(nodes)
        differs = meanings[kept] != meanings[dropped]
        is_lossy = (looks[kept] == looks[dropped]) & (loses_flag | differs)
    if is_lossy.any():
        raise UnsupportedError(
            "a chain of BRANCH_EQ nodes that differ only in their missing-value flags or outputs "
            "is not supported, as onnxruntime merges them and loses the difference"
        )


def _fingerprints(nodes: Nodes) -> NDArray[np.uint64]:
    """Two hashes of each subtree: of what onnxruntime compares, and of all that matters."""
    votes, is_branch = nodes.votes, nodes.modes != Mode.LEAF
    weights = (votes.weights + 0.0).view(np.uint64)
    first_weights, all_votes = np.zeros((2, len(is_branch)), np.uint64)
    first_weights[votes.nodes[::-1]] = weights[::-1]
    np.add.at(all_votes, votes.nodes, _hash(weights, votes.outputs))
    tests = _hash(nodes.modes, nodes.features, (nodes.values + 0.0).view(np.uint64))
    own = np.where(is_branch, [tests, _hash(tests, nodes.nan_is_true)], [first_weights, all_votes])
    hashes: NDArray[np.uint64] = own
    for _ in range(_COMPARED_LEVELS):
        below = (hashes[:, side] for side in nodes.children.T)
        hashes, before = np.where(is_branch, _hash(own, *below), own), hashes
        if np.array_equal(hashes, before):
            break
    return hashes


def _hash(*parts: NDArray[Any]) -> NDArray[np.uint64]:
    state = np.ones(parts[0].shape, np.uint64)
    for part in parts:
        state = (state ^ part.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        state ^= state >> np.uint64(32)
    return state
