"""Turns nodes that may share children into plain trees.

The nodes are cut into pieces, each headed by a root or a shared node. A round copies a piece for
every edge that led out of the last round's copies, so plain trees of any depth take one round.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model.ragged import owners_of, starts_of
from fastforest._sources.onnx.attributes import require

MOST_COPIED_NODES = 2**22
MOST_NESTED_SHARES = 10_000


class Trees(NamedTuple):
    """Tree t owns items `starts[t]:starts[t + 1]`, its root first."""

    starts: NDArray[np.int64]
    sources: NDArray[np.int64] | slice
    """The node that each is a copy of. A slice of all, if none was moved."""
    children: NDArray[np.int64]
    """Shape (n_nodes, 2), counted from the root; -1 for a leaf."""


def count_parents(children: NDArray[np.int64], roots: NDArray[np.int64]) -> NDArray[np.int64]:
    """Being a root counts as having a parent."""
    return np.bincount(np.concatenate([children[children >= 0], roots]), minlength=len(children))


def follow_to_end(links: NDArray[np.int64]) -> NDArray[np.int64]:
    """The item, linked to itself, that each item leads to. On a cycle, some item of the cycle."""
    for _ in range(len(links).bit_length()):
        links, before = links[links], links
        if np.array_equal(links, before):
            break
    return links


def unfold(children: NDArray[np.int64], roots: NDArray[np.int64]) -> Trees:
    """Return plain trees, without the nodes that no root reaches."""
    if (plain := _as_they_are(children, roots)) is not None:
        return plain
    pieces = _Pieces(children, roots)
    pieces.check_growth(roots)
    sources, links, owners = [], [], []
    heads, trees, n_done = roots, np.arange(len(roots)), 0
    while len(heads):
        starts, copied = pieces.take(heads)
        piece_of = owners_of(starts)
        targets = children[copied]
        places = n_done + starts[piece_of, None] + pieces.ranks[targets]
        n_done += len(copied)
        leads_out = pieces.is_exit[copied]
        heads = targets[leads_out]
        places[leads_out] = n_done + starts_of(pieces.sizes[heads])[:-1]
        sources.append(copied)
        links.append(places)
        owners.append(trees[piece_of])
        trees = owners[-1][np.nonzero(leads_out)[0]]

    tree_of = np.concatenate(owners)
    order = np.argsort(tree_of, kind="stable")
    starts = starts_of(np.bincount(tree_of))
    place_in_tree = np.empty(n_done, np.int64)
    place_in_tree[order] = np.arange(n_done) - starts[tree_of[order]]
    ordered = np.concatenate(sources)[order]
    new_children = place_in_tree.take(np.concatenate(links)[order], mode="clip")
    new_children[children[ordered, 0] < 0] = -1
    return Trees(starts, ordered, new_children)


def _as_they_are(children: NDArray[np.int64], roots: NDArray[np.int64]) -> Trees | None:
    """Return the trees if each is a run of nodes that follow their only parents, as is usual."""
    starts = np.append(roots, len(children))
    sizes = np.diff(starts)
    if roots[0] != 0 or np.any(sizes <= 0):
        return None
    ends, places = np.repeat(starts[1:], sizes), np.arange(len(children))
    has_parent = np.zeros(len(children) + 1, bool)
    for own in children.T:
        if np.any((own >= 0) & ((own <= places) | (own >= ends))):
            return None
        has_parent[own] = True
    n_children = len(children) - len(roots)
    if not np.count_nonzero(children >= 0) == np.count_nonzero(has_parent[:-1]) == n_children:
        return None
    del ends, places  # New memory costs more than the arithmetic does.
    from_root = children - np.repeat(roots, 2 * sizes).reshape(-1, 2)
    return Trees(starts, slice(None), np.maximum(from_root, -1, out=from_root))


class _Pieces:
    """A piece goes by the index of its head."""

    def __init__(self, children: NDArray[np.int64], roots: NDArray[np.int64]) -> None:
        n_nodes, self._children = len(children), children
        is_head = count_parents(children, roots) != 1
        is_head[roots] = True
        self.is_exit = (children >= 0) & is_head[children]
        is_inner = (children >= 0) & ~self.is_exit
        parents = np.arange(n_nodes)
        parents[children[is_inner]] = np.nonzero(is_inner)[0]
        heads = follow_to_end(parents)
        self._order = np.argsort(2 * heads + ~is_head, kind="stable")
        self.sizes = np.bincount(heads, minlength=n_nodes)
        self._starts = starts_of(self.sizes)
        self.ranks = np.empty(n_nodes, np.int64)
        self.ranks[self._order] = np.arange(n_nodes) - self._starts[heads[self._order]]

    def take(self, heads: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The starts of these pieces put end to end, and their nodes."""
        # Unlike `take_lists`, this costs nothing for the pieces that are not taken.
        starts = starts_of(self.sizes[heads])
        shifts = np.repeat(self._starts[heads] - starts[:-1], self.sizes[heads])
        return starts, self._order[np.arange(starts[-1]) + shifts]

    def check_growth(self, roots: NDArray[np.int64]) -> None:
        """Go through the rounds with a count for each piece, before any copy is made."""
        if not self.is_exit.any() and np.bincount(roots).max() == 1:
            return
        copies: NDArray[Any] = np.ones(len(roots))
        heads, total = roots, 0.0
        n_shared = np.count_nonzero(np.bincount(self._children[self.is_exit]))
        for depth in range(MOST_NESTED_SHARES + 1):
            require(depth <= n_shared, "a node is its own descendant")
            heads, places = np.unique(heads, return_inverse=True)
            copies = np.bincount(places, copies)
            total += (copies * self.sizes[heads]).sum()
            require(
                total <= len(self.sizes) + MOST_COPIED_NODES,
                f"a cycle or shared children add over the limit of {MOST_COPIED_NODES:,} nodes",
            )
            starts, nodes = self.take(heads)
            parents, sides = np.nonzero(self.is_exit[nodes])
            if not len(parents):
                return
            heads = self._children[nodes[parents], sides]
            copies = copies[owners_of(starts)[parents]]
        raise ValueError(
            f"invalid model: a path has a cycle, or more than the limit of {MOST_NESTED_SHARES:,} "
            "shared nodes"
        )
