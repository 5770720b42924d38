"""Cuts trees into the treelets of cpp/kernels/treelets.cpp."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memset

import numpy as np

cdef enum:
    SPLITS = 4
    MOST_LEAVES = 256
    PLACE = 8


cdef struct Treelet:
    uint16_t planes[SPLITS]
    uint8_t thresholds[SPLITS]
    uint8_t exits[SPLITS + 1]
    uint8_t shape
    uint16_t tree


cdef struct Tree:
    Py_ssize_t n_splits
    const int32_t* lo
    const int32_t* mid
    const int32_t* hi
    uint8_t* is_root


cdef inline Py_ssize_t child_of(const Tree* tree, Py_ssize_t split, bint right) noexcept nogil:
    """Return the split on one side, or `n_splits` for a leaf."""
    cdef int32_t n_left = tree.mid[split] - tree.lo[split]
    if right:
        return split + n_left if tree.hi[split] - tree.mid[split] > 1 else tree.n_splits
    return split + 1 if n_left > 1 else tree.n_splits


cdef Py_ssize_t mark_roots(const Tree* tree) noexcept nogil:
    """Return the least number of treelets. From the leaves up, the heavier side is cut off."""
    cdef uint8_t[MOST_LEAVES] weights
    cdef Py_ssize_t split, left, right, heavy, light, count = tree.n_splits > 0
    cdef bint cuts_heavy, cuts_light
    weights[tree.n_splits] = 0
    for split in range(tree.n_splits - 1, -1, -1):
        left, right = child_of(tree, split, False), child_of(tree, split, True)
        heavy = left if weights[left] > weights[right] else right
        light = left + right - heavy
        cuts_heavy = weights[heavy] + weights[light] >= SPLITS
        cuts_light = weights[light] >= SPLITS
        weights[split] = 1 + weights[heavy] * (not cuts_heavy) + weights[light] * (not cuts_light)
        tree.is_root[heavy], tree.is_root[light] = cuts_heavy, cuts_light
        count += cuts_heavy + cuts_light
    tree.is_root[0] = True
    return count


cdef void fill_treelets(
    const Tree* tree, const uint16_t* planes, const uint8_t* thresholds, uint8_t never,
    uint16_t place, Treelet* out
) noexcept nogil:
    cdef uint8_t[MOST_LEAVES] owners, met_at, n_filled
    cdef uint8_t[SPLITS] shape_steps = [0, 2, 4, 12]
    cdef Py_ssize_t split, left, right, owner, slot, count = 0
    cdef Treelet* treelet
    for split in range(tree.n_splits):
        if tree.is_root[split]:
            memset(out + count, 0, sizeof(Treelet))
            memset(out[count].thresholds, never, SPLITS)
            out[count].exits[0], out[count].tree = tree.lo[split], place
            owners[split], met_at[split], n_filled[count] = count, 0, 0
            count += 1
        owner = owners[split]
        treelet, slot = out + owner, n_filled[owner]
        n_filled[owner] += 1
        treelet.planes[slot], treelet.thresholds[slot] = planes[split] * PLACE, thresholds[split]
        treelet.exits[slot + 1] = tree.mid[split]
        treelet.shape += shape_steps[slot] * met_at[split]
        left, right = child_of(tree, split, False), child_of(tree, split, True)
        owners[left] = owners[right] = owner
        met_at[left], met_at[right] = met_at[split], slot + 1


def cut_trees(
    splits, const uint16_t[::1] planes, const uint8_t[::1] thresholds, uint8_t never, int size
):
    """Return the treelets as rows of bytes, and where each group of `size` trees starts.

    No tree may have over 256 leaves. `never` is a threshold that no row passes.
    """
    cdef const int64_t[::1] starts = splits.starts
    cdef const int32_t[::1] lo = splits.lo, mid = splits.mid, hi = splits.hi
    cdef Py_ssize_t n_trees = starts.shape[0] - 1
    group_starts = np.zeros((n_trees + size - 1) // size + 1, np.int64)
    # A treelet that is cut off has two splits or more.
    treelets = np.empty((starts[n_trees] // 2 + n_trees, sizeof(Treelet)), np.uint8)
    cdef int64_t[::1] ends = group_starts[1:], counts = np.empty(size, np.int64)
    cdef uint8_t[:, ::1] out = treelets
    cdef uint8_t[:, :, ::1] by_tree = np.empty((size, MOST_LEAVES, sizeof(Treelet)), np.uint8)
    cdef uint8_t[MOST_LEAVES] is_root
    cdef Py_ssize_t group, index, first, turn, n_turns, n_members, total = 0
    cdef Tree tree
    with nogil:
        for group in range(ends.shape[0]):
            n_members, n_turns = min(size, n_trees - group * size), 0
            for index in range(n_members):
                first = starts[group * size + index]
                tree.n_splits = starts[group * size + index + 1] - first
                tree.lo, tree.mid, tree.hi = &lo[first], &mid[first], &hi[first]
                tree.is_root = is_root
                counts[index] = mark_roots(&tree)
                n_turns = max(n_turns, counts[index])
                fill_treelets(
                    &tree, &planes[first], &thresholds[first], never, index * PLACE,
                    <Treelet*>&by_tree[index, 0, 0],
                )
            for turn in range(n_turns):
                for index in range(n_members):
                    if turn < counts[index]:
                        (<Treelet*>&out[total, 0])[0] = (<Treelet*>&by_tree[index, turn, 0])[0]
                        total += 1
            ends[group] = total
    return treelets[:total].copy(), group_starts
