"""Passes over the packed nodes of a `Forest`. forest.py describes the format."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

import numpy as np

ctypedef fused Key:
    uint32_t
    uint64_t

cdef enum Fault:
    NONE
    CHILD
    COLUMN
    LEAF
    CATEGORY_SET

FAULTS = {
    CHILD: "a child is out of place",
    COLUMN: "a split reads a column that does not exist",
    LEAF: "its leaves are not numbered from left to right",
    CATEGORY_SET: "a category set is out of range",
}


cdef struct Columns:
    uint64_t count
    uint64_t first_categorical
    int bits
    const int64_t* n_codes
    uint64_t n_set_bits


cdef Fault find_fault(
    const Key* nodes, uint64_t n_nodes, const Columns* columns, uint32_t* pending
) noexcept nogil:
    """Visit one tree in pre-order. Branch-free where it can be: leaves come unpredictably."""
    cdef uint64_t node = 0, next_pair = 1, n_leaves = 0, depth = 1
    cdef uint64_t threshold, link, column, is_split, following
    cdef uint64_t column_mask = (1ULL << columns.bits) - 1
    cdef uint64_t n_categorical = columns.count - columns.first_categorical
    cdef int shift = columns.bits + 1
    pending[0] = 0
    while depth:
        threshold, link = nodes[2 * node], nodes[2 * node + 1]
        column = link & column_mask
        is_split = link != columns.count
        if is_split & ((node + (link >> shift) != next_pair) | (next_pair + 2 > n_nodes)):
            return CHILD
        if is_split & (column >= columns.count):
            return COLUMN
        if (is_split ^ 1) & (threshold != n_leaves):
            return LEAF
        if column - columns.first_categorical < n_categorical and (
            (link >> columns.bits) & 1
            or threshold % 8
            or threshold > columns.n_set_bits
            or threshold + columns.n_codes[column - columns.first_categorical] > columns.n_set_bits
        ):
            return CATEGORY_SET
        pending[depth] = next_pair + 1
        following = pending[depth - 1]
        node = following ^ ((following ^ next_pair) & -is_split)
        depth += 2 * is_split - 1
        next_pair += 2 * is_split
        n_leaves += is_split ^ 1
    return NONE if next_pair == n_nodes else CHILD


def check_trees(
    const Key[:, ::1] nodes,
    const int64_t[::1] node_starts,
    int64_t n_columns,
    const int64_t[::1] n_codes,
    int64_t n_set_bits,
):
    """Raise a ValueError unless every tree is laid out exactly as the format says."""
    cdef int column_bits = int(n_columns).bit_length()
    cdef Columns columns = Columns(
        n_columns, n_columns - n_codes.shape[0], column_bits, &n_codes[0], n_set_bits
    )
    cdef uint32_t[::1] pending = np.empty(np.diff(node_starts).max(initial=0) + 2, np.uint32)
    cdef Py_ssize_t tree = 0
    cdef Fault fault = NONE
    with nogil:
        for tree in range(node_starts.shape[0] - 1):
            fault = find_fault(
                &nodes[node_starts[tree], 0],
                node_starts[tree + 1] - node_starts[tree],
                &columns,
                &pending[0],
            )
            if fault:
                break
    if fault:
        raise ValueError(f"invalid model: in tree {tree}, {FAULTS[fault]}")


def describe_splits(const Key[:, ::1] nodes, const int64_t[::1] node_starts, int column_bits):
    """Return the rows (node, lo, mid, hi, depth) for all splits, tree by tree, in pre-order.

    A split has leaves `lo:mid` of its tree on its left and `mid:hi` on its right.
    """
    cdef Py_ssize_t n_trees = node_starts.shape[0] - 1
    described = np.empty((5, (nodes.shape[0] - n_trees) // 2), np.int32)
    cdef int32_t[:, ::1] out = described
    cdef int32_t[:, ::1] span = np.empty((np.diff(node_starts).max(initial=0), 3), np.int32)
    cdef Py_ssize_t tree, root, size, node, left, split, first_split = 0
    cdef int shift = column_bits + 1
    with nogil:
        for tree in range(n_trees):
            root = node_starts[tree]
            size = node_starts[tree + 1] - root
            # Children follow their parent: spans are gathered backwards, depths forwards.
            for node in range(size - 1, -1, -1):
                left = node + (nodes[root + node, 1] >> shift)
                if left == node:
                    span[node, 0] = nodes[root + node, 0]
                    span[node, 1] = span[node, 0] + 1
                else:
                    span[node, 0] = span[left, 0]
                    span[node, 1] = span[left + 1, 1]
            span[0, 2] = 0
            for node in range(size):
                left = node + (nodes[root + node, 1] >> shift)
                if left != node:
                    span[left, 2] = span[left + 1, 2] = span[node, 2] + 1
                    split = first_split + left // 2
                    out[0, split] = root + node
                    out[1, split] = span[node, 0]
                    out[2, split] = span[left, 1]
                    out[3, split] = span[node, 1]
                    out[4, split] = span[node, 2]
            first_split += size // 2
    return described
