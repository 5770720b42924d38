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
    THRESHOLD
    LEAF
    CATEGORY_SET

FAULTS = {
    CHILD: "a child is out of place",
    COLUMN: "a split reads a column that does not exist",
    THRESHOLD: "a threshold is not a number",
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
        if threshold == <Key>-1:
            return THRESHOLD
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


def describe_splits(
    const Key[:, ::1] nodes, const int64_t[::1] node_starts, int column_bits, int most_depth=0
):
    """List the splits tree by tree, parents first, treating nodes at `most_depth` as leaves.

    Returns the rows (node, lo, mid, hi, depth), where each tree's leaves start, and the leaves'
    nodes. A split has leaves `lo:mid` of its tree on its left and `mid:hi` on its right.
    """
    sizes = np.diff(node_starts) // 2
    if most_depth:
        sizes = np.minimum(sizes, 2**<object>most_depth - 1)
    cdef Py_ssize_t n_trees = len(sizes), most_splits = sizes.sum()
    described = np.empty((5, most_splits), np.int32)
    leaf_starts = np.zeros(n_trees + 1, np.int64)
    leaf_nodes = np.empty(most_splits + n_trees, np.uint32)
    cdef int32_t[:, ::1] out = described
    cdef int64_t[::1] starts = leaf_starts
    cdef uint32_t[::1] leaves = leaf_nodes
    # The splits above the current node. `mid` is 0 until a split's left side is done.
    cdef int64_t[::1] path = np.empty(sizes.max(initial=0) + 1, np.int64)
    cdef Py_ssize_t tree, node, depth, split = 0, n_leaves, parent
    cdef int shift = column_bits + 1
    with nogil:
        for tree in range(n_trees):
            node, depth, n_leaves = node_starts[tree], 0, 0
            while True:
                if nodes[node, 1] >> shift and (depth < most_depth or not most_depth):
                    out[0, split], out[1, split] = node, n_leaves
                    out[2, split], out[4, split] = 0, depth
                    path[depth] = split
                    node += nodes[node, 1] >> shift
                    depth += 1
                    split += 1
                    continue
                leaves[starts[tree] + n_leaves] = node
                n_leaves += 1
                while depth and out[2, path[depth - 1]]:
                    depth -= 1
                    out[3, path[depth]] = n_leaves
                if not depth:
                    break
                parent = path[depth - 1]
                out[2, parent] = n_leaves
                node = out[0, parent] + (nodes[out[0, parent], 1] >> shift) + 1
            starts[tree + 1] = starts[tree] + n_leaves
    return described[:, :split], leaf_starts, leaf_nodes[: split + n_trees]
