"""Follows rows from the leaves that they reach: on through the stages, or back up the trees."""

from cython cimport floating
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

ctypedef fused Leaf:
    uint8_t
    uint32_t

ctypedef fused Index:
    int32_t
    int64_t

cdef enum:
    # A tile's leaves stay in the cache while every tree reads its column of them.
    TILE_ROWS = 64


def add_leaves(const Leaf[::1] leaves, const floating[::1] values, floating[:] sums):
    """Add the value of each row's leaf in one tree to that row's sum."""
    cdef Py_ssize_t row
    with nogil:
        for row in range(leaves.shape[0]):
            sums[row] += values[leaves[row]]


def link_parents(const int64_t[:] left, const int64_t[:] right, int32_t[:, ::1] ancestry):
    """Write each node's parent and depth, for one tree whose children follow their parents."""
    cdef Py_ssize_t node, child, n_nodes = ancestry.shape[0]
    for node in range(n_nodes):
        if left[node] < 0:
            continue
        for child in (left[node], right[node]):
            if not node < child < n_nodes:
                raise ValueError("decision_path needs trees whose children follow their parents")
            ancestry[child, 0], ancestry[child, 1] = node, ancestry[node, 1] + 1


def count_paths(
    const int32_t[:, ::1] leaves,
    const int64_t[::1] roots,
    const int32_t[:, ::1] ancestry,
    int64_t[::1] ends,
):
    """Write how many nodes all the rows up to each one pass."""
    cdef Py_ssize_t row, tree
    cdef int64_t total = 0
    with nogil:
        for row in range(leaves.shape[0]):
            for tree in range(leaves.shape[1]):
                total += ancestry[roots[tree] + leaves[row, tree], 1] + 1
            ends[row] = total


def write_paths(
    const int32_t[:, ::1] leaves,
    const int64_t[::1] roots,
    const int32_t[:, ::1] ancestry,
    const int64_t[::1] row_starts,
    Index[::1] nodes,
):
    """Write the nodes that each row passes, tree by tree and from the root down."""
    cdef Py_ssize_t first = 0, stop, row, tree, place, start
    cdef int64_t root, node
    cdef int64_t[TILE_ROWS] starts
    with nogil:
        while first < leaves.shape[0]:
            stop = min(first + TILE_ROWS, leaves.shape[0])
            for row in range(first, stop):
                starts[row - first] = row_starts[row]
            for tree in range(leaves.shape[1]):
                root = roots[tree]
                for row in range(first, stop):
                    node, start = root + leaves[row, tree], starts[row - first]
                    starts[row - first] += ancestry[node, 1] + 1
                    for place in range(starts[row - first] - 1, start - 1, -1):
                        nodes[place] = <Index>node
                        node = root + ancestry[node, 0]
            first = stop
