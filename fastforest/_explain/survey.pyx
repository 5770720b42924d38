"""Passes over the packed nodes that find what TreeSHAP needs to know of each tree."""

from cython cimport floating
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

import numpy as np

ctypedef fused Key:
    uint32_t
    uint64_t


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
    cdef double[::1] weights = np.empty(np.diff(node_starts).max(initial=0))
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


def measure_paths(
    const Key[:, ::1] nodes,
    const int64_t[::1] node_starts,
    int column_bits,
    const int32_t[::1] column_slots,
):
    """Return the most distinct features on a path of each tree, and the depth of the deepest."""
    cdef Py_ssize_t n_trees = node_starts.shape[0] - 1
    most_features = np.zeros(n_trees, np.int32)
    cdef int32_t[::1] most = most_features
    cdef int32_t[::1] uses = np.zeros(column_slots.shape[0], np.int32)
    # A node to enter, or the complement of a slot whose split has been left.
    cdef int64_t[::1] pending = np.empty(np.diff(node_starts).max(initial=0), np.int64)
    cdef Py_ssize_t tree, n_pending, slot
    cdef int64_t node, left
    cdef int32_t n_features = 0, depth = 0, most_depth = 0
    with nogil:
        for tree in range(n_trees):
            pending[0], n_pending = node_starts[tree], 1
            while n_pending:
                n_pending -= 1
                node = pending[n_pending]
                if node < 0:
                    uses[~node] -= 1
                    n_features -= uses[~node] == 0
                    depth -= 1
                    continue
                left = node + (nodes[node, 1] >> (column_bits + 1))
                if left == node:
                    most[tree] = max(most[tree], n_features)
                    most_depth = max(most_depth, depth)
                    continue
                slot = column_slots[nodes[node, 1] & ((1ULL << column_bits) - 1)]
                n_features += uses[slot] == 0
                uses[slot] += 1
                depth += 1
                pending[n_pending] = ~slot
                pending[n_pending + 1] = left + 1
                pending[n_pending + 2] = left
                n_pending += 3
    return most_features, most_depth
