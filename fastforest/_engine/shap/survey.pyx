"""Passes over the packed nodes that find what TreeSHAP needs to know of each tree."""

from cython cimport floating
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

import numpy as np

ctypedef fused Key:
    uint32_t
    uint64_t

cdef enum:
    NODE, PLACE, EARLIER, PLAYER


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
    """Return each split's `Descent` of shap_row.cpp, and the number of players down to it."""
    cdef Py_ssize_t n_trees = node_starts.shape[0] - 1, most_nodes = largest_tree(node_starts)
    all_descents = np.empty(((nodes.shape[0] - n_trees) // 2, 4), np.int32)
    path_players = np.empty(len(all_descents), np.int32)
    cdef int32_t[:, ::1] descents = all_descents
    cdef int32_t[::1] counts = path_players
    cdef int32_t[::1] latest = np.zeros(column_players.shape[0], np.int32)
    cdef int32_t[::1] places = np.ones(most_nodes, np.int32)
    cdef int32_t[::1] pending = np.empty(most_nodes, np.int32)
    cdef int64_t[::1] path = np.empty(most_nodes, np.int64)
    cdef Py_ssize_t tree, root, node, left, split, player, n_pending, depth = 0
    with nogil:
        for tree in range(n_trees):
            root, pending[0], n_pending = node_starts[tree], 0, 1
            while n_pending:
                n_pending -= 1
                node = pending[n_pending]
                left = node + (nodes[root + node, 1] >> (column_bits + 1))
                if left == node:
                    continue
                while depth > places[node] // 2:
                    depth -= 1
                    latest[descents[path[depth], PLAYER]] = descents[path[depth], EARLIER]
                if depth:
                    latest[descents[path[depth - 1], PLAYER]] = places[node]
                split = path[depth] = (root - tree) // 2 + left // 2
                player = column_players[nodes[root + node, 1] & ((1ULL << column_bits) - 1)]
                descents[split, NODE], descents[split, PLACE] = node, places[node]
                descents[split, EARLIER], descents[split, PLAYER] = latest[player], player
                counts[split] = (counts[path[depth - 1]] if depth else 0) + (latest[player] == 0)
                depth += 1
                places[left], places[left + 1] = 2 * depth, 2 * depth + 1
                pending[n_pending], pending[n_pending + 1] = left + 1, left
                n_pending += 2
    return all_descents, path_players


def find_passed_shares(
    const int32_t[:, ::1] descents, const double[::1] left_shares, Py_ssize_t most_depth
):
    """Return the share of the weight that the splits above each split, of its player, let by."""
    passed_shares = np.empty(left_shares.shape[0])
    cdef double[::1] passed = passed_shares, at_place = np.ones(2 * most_depth + 2)
    cdef Py_ssize_t split, left
    with nogil:
        for split in range(left_shares.shape[0]):
            passed[split] = at_place[descents[split, EARLIER]]
            left = (descents[split, PLACE] | 1) + 1
            at_place[left] = passed[split] * left_shares[split]
            at_place[left + 1] = passed[split] * (1 - left_shares[split])
    return passed_shares


def list_joins(
    const Key[:, ::1] nodes,
    const int64_t[::1] node_starts,
    int column_bits,
    const floating[:, ::1] leaf_values,
    const int32_t[:, ::1] descents,
    const uint8_t[:, ::1] blank,
):
    """Return the `join_starts`, `joins` and `join_leaves` of shap_row.cpp."""
    cdef Py_ssize_t n_trees = node_starts.shape[0] - 1, width = leaf_values.shape[1]
    join_starts = np.zeros(n_trees * width + 1, np.int64)
    all_joins = np.zeros((blank.size - np.count_nonzero(blank), 4), np.int32)
    join_leaves = np.zeros((len(all_joins), 2))
    cdef int64_t[::1] starts = join_starts
    cdef int32_t[:, ::1] joins = all_joins
    cdef double[:, ::1] leaves = join_leaves
    # A split to enter, or the complement of one whose children are done.
    cdef int32_t[::1] pending = np.empty(largest_tree(node_starts), np.int32)
    cdef Py_ssize_t tree, root, first, output, split, side, child, below, n_pending, count = 0
    with nogil:
        for tree in range(n_trees):
            root, first = node_starts[tree], (node_starts[tree] - tree) // 2
            for output in range(width):
                pending[0] = 0
                n_pending = node_starts[tree + 1] - root > 1 and not blank[first, output]
                while n_pending:
                    split = pending[n_pending - 1]
                    if split >= 0:
                        pending[n_pending - 1] = ~split
                        for child in range(2 * split + 2, 2 * split, -1):
                            below = child + (nodes[root + child, 1] >> (column_bits + 1))
                            if below != child and not blank[first + below // 2, output]:
                                pending[n_pending] = below // 2
                                n_pending += 1
                        continue
                    split, n_pending = ~split, n_pending - 1
                    joins[count, 0], joins[count, 1] = split, descents[first + split, PLACE]
                    for side in range(2):
                        child = 2 * split + 1 + side
                        below = child + (nodes[root + child, 1] >> (column_bits + 1))
                        if below == child:
                            below = first + tree + nodes[root + child, 0]
                            leaves[count, side] = leaf_values[below, output]
                        elif not blank[first + below // 2, output]:
                            joins[count, 2 + side] = descents[first + below // 2, PLACE]
                    count += 1
                starts[tree * width + output + 1] = count
    return join_starts, all_joins, join_leaves
