"""Checks a source's trees and writes them in the node format of forest.py."""

from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

import numpy as np

ctypedef fused Key:
    uint32_t
    uint64_t

ctypedef fused Value:
    float
    double

cdef enum:
    CATEGORY = 2

cdef enum Fault:
    NONE
    CHILD
    REVISIT
    FEATURE
    READING

FAULTS = {
    CHILD: "has a child index out of range",
    REVISIT: "is reached twice, through a cycle or a shared child",
    FEATURE: "has a feature index out of range",
    READING: "has an unknown kind of split",
}


cdef inline uint64_t wide_key(double threshold) noexcept nogil:
    cdef uint64_t bits, sign = 1ULL << 63
    if isnan(threshold):
        return 0
    memcpy(&bits, &threshold, sizeof(bits))
    return sign - (bits ^ sign) if bits & sign else sign + bits


cdef inline uint32_t narrow_key(double threshold) noexcept nogil:
    """The key of the largest float32 that is not above `threshold`."""
    cdef float nearest = <float>threshold
    cdef uint32_t bits, sign = 1U << 31
    if isnan(threshold):
        return 0
    memcpy(&bits, &nearest, sizeof(bits))
    return (sign - (bits ^ sign) if bits & sign else sign + bits) - (nearest > threshold)


cdef class Packer:
    """Holds one `SourceTrees`. `survey` must succeed before `pack` is called."""

    cdef const int64_t[:] starts, left, right, feature
    cdef const double[:] threshold, weight
    cdef const uint8_t[:] missing_left, reading
    cdef const double[:, :] value
    cdef bint has_reading, has_weight
    cdef Py_ssize_t first_tree, largest

    def __init__(self, trees, Py_ssize_t first_tree):
        self.first_tree = first_tree
        self.starts = np.asarray(trees.starts, np.int64)
        self.left = np.asarray(trees.left, np.int64)
        self.right = np.asarray(trees.right, np.int64)
        self.feature = np.asarray(trees.feature, np.int64)
        self.threshold = np.asarray(trees.threshold, np.float64)
        self.missing_left = np.asarray(trees.missing_left, np.uint8)
        self.value = np.asarray(trees.value, np.float64)
        self.has_reading = trees.reading is not None
        self.has_weight = trees.weight is not None
        if self.has_reading:
            self.reading = np.asarray(trees.reading, np.uint8)
        if self.has_weight:
            self.weight = np.asarray(trees.weight, np.float64)

        cdef Py_ssize_t tree, n_nodes = self.left.shape[0], n_trees = self.starts.shape[0] - 1
        for name in ("right", "feature", "threshold", "missing_left", "value", "reading", "weight"):
            array = getattr(trees, name)
            if array is not None and len(array) != n_nodes:
                raise ValueError(f"invalid model: {len(array)} of {name} for {n_nodes} nodes")
        if n_trees < 0 or self.starts[0] != 0 or self.starts[n_trees] != n_nodes:
            raise ValueError("invalid model: its trees do not cover its nodes")
        for tree in range(n_trees):
            if self.starts[tree + 1] <= self.starts[tree]:
                raise ValueError(f"invalid model: tree {first_tree + tree} has no nodes")
            self.largest = max(self.largest, self.starts[tree + 1] - self.starts[tree])

    def survey(self, uint8_t[:, ::1] used, int64_t[::1] sizes):
        """Count each tree's reachable nodes, and mark `used[reading, feature]`."""
        cdef uint8_t[::1] seen = np.zeros(self.left.shape[0], np.uint8)
        cdef int64_t[::1] pending = np.empty(self.largest + 2, np.int64)
        cdef Py_ssize_t tree = 0, root = 0, size, depth, node = 0, count
        cdef uint8_t reading
        cdef Fault fault = NONE
        with nogil:
            for tree in range(self.starts.shape[0] - 1):
                root = self.starts[tree]
                size = self.starts[tree + 1] - root
                pending[0], depth, count = root, 1, 0
                while depth and not fault:
                    depth -= 1
                    node = pending[depth]
                    count += 1
                    reading = self.reading[node] if self.has_reading else 0
                    if seen[node]:
                        fault = REVISIT
                    elif self.left[node] == -1:
                        pass
                    elif not (0 <= self.left[node] < size and 0 <= self.right[node] < size):
                        fault = CHILD
                    elif not 0 <= self.feature[node] < used.shape[1]:
                        fault = FEATURE
                    elif reading > CATEGORY:
                        fault = READING
                    else:
                        # Threads share `used`: writing only once keeps its cache lines shared.
                        if not used[reading, self.feature[node]]:
                            used[reading, self.feature[node]] = 1
                        pending[depth] = root + self.right[node]
                        pending[depth + 1] = root + self.left[node]
                        depth += 2
                    seen[node] = 1
                if fault:
                    break
                sizes[self.first_tree + tree] = count
        if fault:
            place = f"node {node - root} of tree {self.first_tree + tree}"
            raise ValueError(f"invalid model: {place} {FAULTS[fault]}")

    def pack(
        self,
        Key[:, ::1] nodes,
        const int64_t[::1] node_starts,
        Value[:, ::1] leaf_values,
        double[::1] leaf_weights,
        int32_t[::1] leaf_sources,
        const int32_t[:, ::1] column_of,
        uint64_t n_columns,
    ):
        """Write these trees' share of the forest's arrays.

        A categorical split keeps its set's index as threshold, and its missing flag, for
        `pack_categories`. `leaf_sources` gets each leaf's index in its source tree.
        """
        cdef int64_t[:, ::1] pending = np.empty((self.largest + 2, 2), np.int64)
        cdef int column_bits = int(n_columns).bit_length()
        cdef bint keep_weights = leaf_weights is not None
        cdef Py_ssize_t tree, source_root, source, root, node, next_pair, first_leaf, leaf, depth, k
        cdef uint8_t reading
        cdef double threshold
        with nogil:
            for tree in range(self.starts.shape[0] - 1):
                source_root = self.starts[tree]
                root = node_starts[self.first_tree + tree]
                leaf = first_leaf = (root + self.first_tree + tree) // 2
                pending[0, 0], pending[0, 1], depth, next_pair = source_root, root, 1, root + 1
                while depth:
                    depth -= 1
                    source, node = pending[depth, 0], pending[depth, 1]
                    if self.left[source] == -1:
                        nodes[node, 0], nodes[node, 1] = leaf - first_leaf, n_columns
                        for k in range(leaf_values.shape[1]):
                            leaf_values[leaf, k] = <Value>self.value[source, k]
                        if keep_weights:
                            leaf_weights[leaf] = self.weight[source]
                        leaf_sources[leaf] = source - source_root
                        leaf += 1
                        continue
                    reading = self.reading[source] if self.has_reading else 0
                    threshold = self.threshold[source]
                    if reading == CATEGORY:
                        nodes[node, 0] = <Key>threshold if 0 <= threshold < 2e9 else <Key>-1
                    elif Key is uint32_t:
                        nodes[node, 0] = narrow_key(threshold)
                    else:
                        nodes[node, 0] = wide_key(threshold)
                    nodes[node, 1] = (
                        (2 * <uint64_t>(next_pair - node) + (self.missing_left[source] == 0))
                        << column_bits
                    ) | column_of[reading, self.feature[source]]
                    pending[depth, 0] = source_root + self.right[source]
                    pending[depth, 1] = next_pair + 1
                    pending[depth + 1, 0] = source_root + self.left[source]
                    pending[depth + 1, 1] = next_pair
                    depth += 2
                    next_pair += 2


def swap_children(
    const Key[:, ::1] nodes,
    const int64_t[::1] node_starts,
    int column_bits,
    const uint8_t[::1] is_swapped,
):
    """Lay valid trees out again, with the children of some splits exchanged.

    Return the nodes, and for each of their leaves the index that it had among all leaves.
    """
    cdef Py_ssize_t n_trees = node_starts.shape[0] - 1, largest = np.diff(node_starts).max()
    laid_out = np.empty_like(nodes)
    leaf_order = np.empty((nodes.shape[0] + n_trees) // 2, np.int64)
    cdef Key[:, ::1] out = laid_out
    cdef int64_t[::1] order = leaf_order
    cdef int64_t[:, ::1] pending = np.empty((largest + 2, 2), np.int64)
    cdef Py_ssize_t tree, source, node, next_pair, first_leaf, leaf = 0, depth, offset
    cdef uint64_t low_bits = (2ULL << column_bits) - 1
    with nogil:
        for tree in range(n_trees):
            node, first_leaf = node_starts[tree], leaf
            pending[0, 0], pending[0, 1], depth, next_pair = node, node, 1, node + 1
            while depth:
                depth -= 1
                source, node = pending[depth, 0], pending[depth, 1]
                offset = nodes[source, 1] >> (column_bits + 1)
                if offset == 0:
                    out[node, 0], out[node, 1] = leaf - first_leaf, nodes[source, 1]
                    order[leaf] = first_leaf + nodes[source, 0]
                    leaf += 1
                    continue
                out[node, 0] = nodes[source, 0]
                out[node, 1] = (
                    <uint64_t>(next_pair - node) << (column_bits + 1) | nodes[source, 1] & low_bits
                )
                pending[depth, 0] = source + offset + 1 - is_swapped[source]
                pending[depth, 1] = next_pair + 1
                pending[depth + 1, 0] = source + offset + is_swapped[source]
                pending[depth + 1, 1] = next_pair
                depth += 2
                next_pair += 2
    return laid_out, leaf_order
