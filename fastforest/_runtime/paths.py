"""The nodes that rows pass on their way to their leaves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model.ragged import starts_of
from fastforest._runtime import tracing

_CHUNK_LEAVES = 2**20


class Paths:
    """Knows each node's parent in the source's numbering, which a `Forest` has for leaves only."""

    def __init__(self, children: Sequence[tuple[NDArray[Any], NDArray[Any]]]) -> None:
        """`children` has each tree's left and right children, which are negative for a leaf."""
        self.roots = starts_of([len(left) for left, _ in children])
        self._ancestry = np.zeros((self.roots[-1], 2), np.int32)
        for root, (left, right) in zip(self.roots, children, strict=False):
            ancestry = self._ancestry[root : root + len(left)]
            tracing.link_parents(np.asarray(left, np.int64), np.asarray(right, np.int64), ancestry)

    def to(self, leaves: NDArray[np.int32]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the `indices` and `indptr` of a CSR matrix, from leaf ids by row and tree."""
        roots, ancestry = self.roots, self._ancestry
        if leaves.shape[1] != len(roots) - 1 or np.any(leaves >= np.diff(roots)):
            raise ValueError("the model's trees have been changed since it was converted")
        starts = np.zeros(len(leaves) + 1, np.int64)
        tracing.count_paths(leaves, roots, ancestry, starts[1:])
        nodes = np.empty(starts[-1], np.int32 if starts[-1] < 2**31 else np.int64)
        # Python sees Ctrl-C between chunks.
        step = max(1, _CHUNK_LEAVES // leaves.shape[1])
        for row in range(0, len(leaves), step):
            tracing.write_paths(leaves[row : row + step], roots, ancestry, starts[row:], nodes)
        return nodes, starts.astype(nodes.dtype, copy=False)
