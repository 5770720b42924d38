"""Passes over the packed nodes that find what TreeSHAP needs to know of each tree."""

from cython cimport floating
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

import numpy as np

ctypedef fused Key:
    uint32_t
    uint64_t

cdef packed struct Split:
    int64_t node
    int64_t earlier  # twice the nearest split above of its player, plus the turn from there; or -1
    double left_share, passed_share, right_leaf
    int32_t player
    uint8_t is_mirrored

cdef packed struct Chain:
    int64_t head, parent
    double end_leaf
    int32_t right_turns

SPLIT = np.dtype(
    {
        "names": "node earlier left_share passed_share right_leaf player is_mirrored".split(),
        "formats": "i8 i8 f8 f8 f8 i4 u1".split(),
    }
)
CHAIN = np.dtype([("head", "i8"), ("parent", "i8"), ("end_leaf", "f8"), ("right_turns", "i4")])


cdef Py_ssize_t largest_tree(const int64_t[::1] node_starts) except -1:
    return np.diff(node_starts).max(initial=0)


def weigh_splits(
    const Key[:, ::1] nodes,
    const int64_t[::1] node_starts,
    int column_bits,
    const double[::1] leaf_weights,
    const floating[:, ::1] leaf_values,
):
    """Return the share of each split's weight that went left, and the mean leaf of each tree.

    A split that no weight reached divides evenly.
    """
    cdef Py_ssize_t n_trees = node_starts.shape[0] - 1, width = leaf_values.shape[1]
    left_shares, tree_means = np.empty((nodes.shape[0] - n_trees) // 2), np.zeros((n_trees, width))
    cdef double[::1] shares = left_shares
    cdef double[:, ::1] means = tree_means
    cdef double[::1] weights = np.empty(largest_tree(node_starts))
    cdef Py_ssize_t tree, root, size, node, left, leaf, split, output
    with nogil:
        for tree in range(n_trees):
            root = node_starts[tree]
            size = node_starts[tree + 1] - root
            # Children follow their parent: weights are gathered backwards, then dealt out forwards.
            for node in range(size - 1, -1, -1):
                left = node + (nodes[root + node, 1] >> (column_bits + 1))
                if left == node:
                    weights[node] = leaf_weights[(root + tree) // 2 + nodes[root + node, 0]]
                else:
                    weights[node] = weights[left] + weights[left + 1]
                    split = (root - tree) // 2 + left // 2
                    shares[split] = weights[left] / weights[node] if weights[node] else 0.5
            weights[0] = 1
            for node in range(size):
                left = node + (nodes[root + node, 1] >> (column_bits + 1))
                if left == node:
                    leaf = (root + tree) // 2 + nodes[root + node, 0]
                    for output in range(width):
                        means[tree, output] += weights[node] * leaf_values[leaf, output]
                else:
                    weights[left] = weights[node] * shares[(root - tree) // 2 + left // 2]
                    weights[left + 1] = weights[node] - weights[left]
    return left_shares, tree_means


def find_blank_splits(
    const Key[:, ::1] nodes,
    const int64_t[::1] node_starts,
    int column_bits,
    const floating[:, ::1] leaf_values,
):
    """Return, for each split and each column of `leaf_values`, whether all leaves below hold 0."""
    cdef Py_ssize_t n_trees = node_starts.shape[0] - 1, width = leaf_values.shape[1]
    is_blank = np.ones(((nodes.shape[0] - n_trees) // 2, width), np.uint8)
    cdef uint8_t[:, ::1] blank = is_blank
    cdef Py_ssize_t tree, root, node, left, first_split, split, leaf, output
    with nogil:
        for tree in range(n_trees):
            root = node_starts[tree]
            first_split = (root - tree) // 2
            # Nodes 2i + 1 and 2i + 2 are the children of split i.
            for node in range(node_starts[tree + 1] - root - 1, 0, -1):
                split = first_split + (node - 1) // 2
                left = node + (nodes[root + node, 1] >> (column_bits + 1))
                if left == node:
                    leaf = (root + tree) // 2 + nodes[root + node, 0]
                    for output in range(width):
                        blank[split, output] &= leaf_values[leaf, output] == 0
                else:
                    for output in range(width):
                        blank[split, output] &= blank[first_split + left // 2, output]
    return is_blank


def trace_paths(
    const Key[:, ::1] nodes,
    const int64_t[::1] node_starts,
    int column_bits,
    const int32_t[::1] column_players,
):
    """Return the number of splits, and of players, down to each split and including it."""
    cdef Py_ssize_t n_trees = node_starts.shape[0] - 1, most_nodes = largest_tree(node_starts)
    path_splits, path_players = np.empty((2, (nodes.shape[0] - n_trees) // 2), np.int32)
    cdef int32_t[::1] lengths = path_splits, counts = path_players
    cdef int32_t[::1] uses = np.zeros(column_players.shape[0], np.int32)
    cdef int32_t[::1] depths = np.zeros(most_nodes, np.int32)
    cdef int32_t[::1] pending = np.empty(most_nodes, np.int32)
    cdef int32_t[::1] path = np.empty(most_nodes, np.int32)
    cdef Py_ssize_t tree, root, node, left, split, player, n_pending, depth = 0, n_players = 0
    with nogil:
        for tree in range(n_trees):
            root, pending[0], n_pending = node_starts[tree], 0, 1
            while n_pending:
                n_pending -= 1
                node = pending[n_pending]
                left = node + (nodes[root + node, 1] >> (column_bits + 1))
                if left == node:
                    continue
                while depth > depths[node]:
                    depth -= 1
                    uses[path[depth]] -= 1
                    n_players -= uses[path[depth]] == 0
                player = column_players[nodes[root + node, 1] & ((1ULL << column_bits) - 1)]
                n_players += uses[player] == 0
                uses[player] += 1
                path[depth] = player
                depth += 1
                split = (root - tree) // 2 + left // 2
                lengths[split], counts[split] = depth, n_players
                depths[left] = depths[left + 1] = depth
                pending[n_pending], pending[n_pending + 1] = left + 1, left
                n_pending += 2
    return path_splits, path_players.copy()


def trace_chains(
    const Key[:, ::1] nodes,
    const int64_t[::1] node_starts,
    int column_bits,
    const floating[:, ::1] leaf_values,
    const int32_t[::1] column_players,
    const double[::1] left_shares,
    const uint8_t[:, ::1] blank,
    const Py_ssize_t[::1] trees,
    const Py_ssize_t[::1] values,
):
    """Walk each of `trees` for one of its leaf values, as depth_first.hpp does.

    Return the splits in the order in which they are opened, so that those of a chain are adjacent;
    the chains; and the order in which the splits are closed.
    """
    cdef Py_ssize_t count = blank.size - np.count_nonzero(blank), most = largest_tree(node_starts)
    all_splits, all_chains = np.empty(count, SPLIT), np.empty(count, CHAIN)
    children_first = np.empty(count, np.int64)
    cdef Split[::1] splits = all_splits
    cdef Chain[::1] chains = all_chains
    cdef int64_t[::1] closed = children_first
    # For each player: what `earlier` and `passed_share` would be at a split of it here.
    cdef int64_t[::1] latest = np.full(column_players.shape[0], -1, np.int64)
    cdef double[::1] passed = np.ones(column_players.shape[0])
    # For each open split: its number, its right child if that is yet to be walked, its chain.
    cdef int64_t[:, ::1] path = np.empty((most, 3), np.int64)
    cdef Py_ssize_t member, root, first, value, node, left, side, below, depth = 0
    cdef Py_ssize_t n_opened = 0, n_closed = 0, n_chains = 0
    cdef int64_t children[2]  # 0 for one that counts as a leaf
    cdef double leaves[2]
    cdef double share
    cdef Split* split
    with nogil:
        for member in range(trees.shape[0]):
            root, value, node = node_starts[trees[member]], values[member], 0
            first = (root - trees[member]) // 2
            chains[n_chains] = Chain(n_opened, -1, 0, 0)
            while True:
                left = node + (nodes[root + node, 1] >> (column_bits + 1))
                for side in range(2):
                    below = left + side + (nodes[root + left + side, 1] >> (column_bits + 1))
                    children[side], leaves[side] = 0, 0
                    if below == left + side:
                        below = first + trees[member] + nodes[root + below, 0]
                        leaves[side] = leaf_values[below, value]
                        if leaves[side] == INFINITY:  # which stands for a chain
                            leaves[side] = NAN
                    elif not blank[first + below // 2, value]:
                        children[side], leaves[side] = left + side, INFINITY
                side, split = children[0] == 0 and children[1] != 0, &splits[n_opened]
                split.node, split.is_mirrored = root + node, side
                share = left_shares[first + left // 2]
                split.right_leaf, split.left_share = leaves[1 - side], 1 - share if side else share
                split.player = column_players[nodes[root + node, 1] & ((1ULL << column_bits) - 1)]
                split.earlier, split.passed_share = latest[split.player], passed[split.player]
                latest[split.player] = 2 * n_opened + side
                passed[split.player] = split.passed_share * split.left_share
                path[depth, 0], path[depth, 1] = n_opened, children[1 - side]
                path[depth, 2] = n_chains
                n_opened, depth, node = n_opened + 1, depth + 1, children[side]
                if node:
                    continue
                chains[n_chains].end_leaf = leaves[0]
                n_chains += 1
                while depth and not path[depth - 1, 1]:
                    depth -= 1
                    closed[n_closed], split = path[depth, 0], &splits[path[depth, 0]]
                    latest[split.player], passed[split.player] = split.earlier, split.passed_share
                    n_closed += 1
                if not depth:
                    break
                node, split = path[depth - 1, 1], &splits[path[depth - 1, 0]]
                path[depth - 1, 1] = 0
                latest[split.player] ^= 1
                passed[split.player] = split.passed_share * (1 - split.left_share)
                below = chains[path[depth - 1, 2]].right_turns + 1
                chains[n_chains] = Chain(n_opened, path[depth - 1, 0], 0, below)
    return all_splits, all_chains[:n_chains], children_first
