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


cdef inline uint64_t pick(uint64_t which, uint64_t if_one, uint64_t if_zero) noexcept nogil:
    """Without a branch, since leaves come unpredictably."""
    return if_zero ^ ((if_zero ^ if_one) & -which)


cdef Fault check_edges(
    const Key* nodes, uint64_t n_nodes, const Columns* columns, Key* ends, Key* first_leaves
) noexcept nogil:
    """Check one tree's shape from its last pair of siblings to its first, which needs no stack.

    A pair and all that is below it fill the nodes up to `ends[pair]`, and its leaves are numbered
    from `first_leaves[pair]`. The left node's pairs come directly after it, then the right's.
    """
    cdef uint64_t pair = n_nodes // 2, leaf_edge = columns.count, misplaced = 0, misnumbered = 0
    cdef uint64_t left, edge, is_split, left_end, child, below, right_first
    # A pair past the last one ends too late, and so then does the root.
    cdef uint64_t end = n_nodes + 2, first_leaf = 0
    cdef int shift = columns.bits + 1
    ends[pair], first_leaves[pair] = end, first_leaf
    while pair:
        pair -= 1
        left = 2 * pair + 1
        edge = nodes[2 * left + 1]
        is_split = edge != leaf_edge
        misplaced |= ((edge >> shift) ^ 2) & -is_split
        left_end = pick(is_split, end, left + 2)
        first_leaf = pick(is_split, first_leaf, nodes[2 * left])

        edge = nodes[2 * left + 3]
        is_split = edge != leaf_edge
        child = left + 1 + (edge >> shift)
        misplaced |= (child ^ left_end) & -is_split
        below = min(child, n_nodes) // 2
        end = pick(is_split, ends[below], left_end)
        right_first = pick(is_split, first_leaves[below], nodes[2 * left + 2])
        misnumbered |= right_first ^ (first_leaf + (left_end - left) // 2)
        ends[pair], first_leaves[pair] = end, first_leaf
    if nodes[1] == leaf_edge:
        end, first_leaf = 1, nodes[0]
    elif nodes[1] >> shift != 1:
        return CHILD
    if misplaced or end != n_nodes:
        return CHILD
    return LEAF if misnumbered or first_leaf else NONE


cdef Fault check_tests(const Key* nodes, uint64_t n_nodes, const Columns* columns) noexcept nogil:
    cdef Key leaf_edge = columns.count, column_mask = (1ULL << columns.bits) - 1
    cdef Key edge, no_column = 0, no_number = 0
    cdef uint64_t node
    for node in range(n_nodes):
        edge = nodes[2 * node + 1]
        no_column |= (edge != leaf_edge) & ((edge & column_mask) >= leaf_edge)
        no_number |= nodes[2 * node] == <Key>-1
    return COLUMN if no_column else THRESHOLD if no_number else NONE


cdef Fault check_sets(
    const Key* nodes, uint64_t n_nodes, const Columns* columns, uint64_t* n_used_bits
) noexcept nogil:
    """Sets may not need more bits than there are, or a small file could ask for large tables."""
    cdef uint64_t node, start, edge, categorical, n_codes
    cdef uint64_t column_mask = (1ULL << columns.bits) - 1
    for node in range(n_nodes):
        start, edge = nodes[2 * node], nodes[2 * node + 1]
        categorical = (edge & column_mask) - columns.first_categorical
        if categorical >= columns.count - columns.first_categorical:
            continue
        n_codes = columns.n_codes[categorical]
        n_used_bits[0] += n_codes
        if (
            (edge >> columns.bits) & 1
            or start % 8
            or start > columns.n_set_bits
            or max(start + n_codes, n_used_bits[0]) > columns.n_set_bits
        ):
            return CATEGORY_SET
    return NONE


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
    most_pairs = np.diff(node_starts).max(initial=0) // 2 + 1
    cdef Key[:, ::1] scratch = np.zeros((2, most_pairs), f"u{sizeof(Key)}")
    cdef const Key* root
    cdef uint64_t n_nodes, n_used_bits = 0
    cdef Py_ssize_t tree = 0
    cdef Fault fault = NONE
    with nogil:
        for tree in range(node_starts.shape[0] - 1):
            root, n_nodes = &nodes[node_starts[tree], 0], node_starts[tree + 1] - node_starts[tree]
            fault = check_tests(root, n_nodes, &columns)
            if not fault:
                fault = check_edges(root, n_nodes, &columns, &scratch[0, 0], &scratch[1, 0])
            if not fault and n_codes.shape[0]:
                fault = check_sets(root, n_nodes, &columns, &n_used_bits)
            if fault:
                break
    if fault:
        raise ValueError(f"invalid model: in tree {tree}, {FAULTS[fault]}")


def describe_splits(
    const Key[:, ::1] nodes, const int64_t[::1] roots, Py_ssize_t n_splits, int column_bits
):
    """Return the rows (node, lo, mid, hi, depth) for the `n_splits` below `roots`, in pre-order.

    A split has leaves `lo:mid` of its tree on its left and `mid:hi` on its right.
    """
    described = np.empty((5, n_splits), np.int32)
    cdef int32_t[:, ::1] out = described
    # The splits above the current node. `mid` is 0 until a split's left side is done.
    cdef int32_t[::1] path = np.empty(n_splits + 1, np.int32)
    cdef Py_ssize_t tree, node, depth, split = 0, n_leaves, parent
    cdef int shift = column_bits + 1
    with nogil:
        for tree in range(roots.shape[0]):
            node, depth, n_leaves = roots[tree], 0, 0
            while True:
                if nodes[node, 1] >> shift:
                    out[0, split], out[1, split] = node, n_leaves
                    out[2, split], out[4, split] = 0, depth
                    path[depth] = split
                    node += nodes[node, 1] >> shift
                    depth += 1
                    split += 1
                    continue
                n_leaves += 1
                while depth and out[2, path[depth - 1]]:
                    depth -= 1
                    out[3, path[depth]] = n_leaves
                if not depth:
                    break
                parent = path[depth - 1]
                out[2, parent] = n_leaves
                node = out[0, parent] + (nodes[out[0, parent], 1] >> shift) + 1
    return described


def describe_tops(
    const Key[:, ::1] nodes, const int64_t[::1] roots, const int64_t[::1] n_leaves,
    const int64_t[::1] n_splits, int column_bits
):
    """Return the rows (node, lo, mid) for each tree's `n_splits` with the most leaves below them.

    Sizes within an eighth count as equal, which is much faster than a priority queue. Also return
    the exits, which are the children that are not among those splits, from left to right.
    `lo` and `mid` number a tree's exits as `describe_splits` numbers its leaves.
    """
    total, most = np.sum(n_splits), np.max(n_splits, initial=0) + 1
    described = np.empty((3, total), np.int64), np.empty(total + roots.shape[0], np.uint32)
    cdef int64_t[:, ::1] splits = described[0]
    cdef uint32_t[::1] exits = described[1]
    # A split's left child takes over its place among the exits, and its right child a new one.
    cdef int64_t[::1] node_at = np.empty(most, np.int64), number_at = np.empty(most, np.int64)
    cdef int64_t[::1] size_at = np.empty(most, np.int64), place_after = np.empty(most, np.int64)
    cdef int64_t tree, split, place, new, bar, n_left, left, offset, number, first = 0
    cdef int shift = column_bits + 1
    with nogil:
        for tree in range(roots.shape[0]):
            node_at[0], size_at[0], place_after[0] = roots[tree], n_leaves[tree], 0
            bar, place = n_leaves[tree], 0
            for new in range(1, n_splits[tree] + 1):
                while size_at[place] <= bar:
                    place += 1
                    if place == new:
                        bar, place = bar * 7 >> 3, 0
                splits[0, first + new - 1], splits[1, first + new - 1] = node_at[place], place
                left = node_at[place] + (nodes[node_at[place], 1] >> shift)
                node_at[place], node_at[new] = left, left + 1
                place_after[place], place_after[new] = new, place_after[place]
                # The left child's pairs end where the right's begin.
                offset = nodes[left + 1, 1] >> shift
                n_left = (offset + 1) // 2 if offset else size_at[place] - 1
                size_at[place], size_at[new] = n_left, size_at[place] - n_left
            place = 0
            for number in range(n_splits[tree] + 1):
                exits[first + tree + number], number_at[place] = node_at[place], number
                place = place_after[place]
            for split in range(first, first + n_splits[tree]):
                splits[1, split] = number_at[splits[1, split]]
                splits[2, split] = number_at[split - first + 1]
            first += n_splits[tree]
    return described


def fill_heap(const Key[:, ::1] nodes, const int64_t[::1] roots, int depth, int column_bits):
    """Return the nodes of n trees as one heap, `depth` levels below the roots.

    Item n + t is root t, item i has its children at 2i and 2i + 1, and a leaf is its own child.
    """
    cdef Py_ssize_t i, offset, n_trees = roots.shape[0]
    filled = np.zeros(2 * n_trees << depth, np.uint32)
    filled[n_trees : 2 * n_trees] = roots
    cdef uint32_t[::1] heap = filled
    with nogil:
        for i in range(n_trees, n_trees << depth):
            offset = nodes[heap[i], 1] >> (column_bits + 1)
            heap[2 * i] = heap[i] + offset
            heap[2 * i + 1] = heap[i] + offset + (offset != 0)
    return filled
