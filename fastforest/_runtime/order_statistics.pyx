"""The operations of a head that take medians and quantiles of what a row's trees give."""

from libc.math cimport NAN, floor
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from functools import partial

import numpy as np

from fastforest._model.checks import require

cdef enum:
    SHORT = 16


def prepare(name, *constants):
    """Return the function from a float64 matrix to the result of the operation `name`."""
    if name == "weighted_median":
        return partial(weighted_median, *constants)
    levels = constants[0]
    require(np.all((levels >= 0) & (levels <= 1)), "a quantile is outside 0 to 1")
    if name == "quantiles":
        return partial(quantiles, levels) if len(levels) else partial(np.mean, axis=1)
    starts, positions, targets = constants[1:]
    require(
        len(starts) > 1
        and starts[0] == 0
        and starts[len(starts) - 1] == len(positions)
        and np.all(np.diff(starts) >= 0)
        and 0 < len(targets) < 2**31
        and 0 <= positions.min(initial=0) <= positions.max(initial=0) < len(targets),
        "the training samples of its leaves are out of range",
    )
    samples = starts.astype(np.int64), positions.astype(np.int32), targets
    return partial(pool, name == "counted_quantiles", levels, *samples)


def weighted_median(weights, values):
    """Return each row's first value, in ascending order, that reaches half of the weight."""
    require(values.shape[1] == len(weights), "a median needs one weight for each value")
    # NumPy's own order, since that of equal values can change the rounding of the totals.
    cdef const Py_ssize_t[:, ::1] order = np.argsort(values, axis=1)
    cdef const double[::1] weight = weights
    cdef const double[:, ::1] value = values
    cdef double[::1] medians = np.empty(len(values))
    cdef Py_ssize_t row, k, width = weight.shape[0]
    cdef double total, below
    with nogil:
        for row in range(value.shape[0]):
            total = below = 0
            for k in range(width):
                total += weight[order[row, k]]
            medians[row] = value[row, order[row, 0]]
            for k in range(width):
                below += weight[order[row, k]]
                if below >= 0.5 * total:
                    medians[row] = value[row, order[row, k]]
                    break
    return medians.base


def quantiles(const double[::1] levels, values):
    """Return NumPy's linear quantiles of each row of `values`, which are sorted in place."""
    values.sort()
    cdef const double[:, ::1] ordered = values
    cdef double[:, ::1] result = np.empty((ordered.shape[0], levels.shape[0]))
    cdef Py_ssize_t row, k, low, last = ordered.shape[1] - 1
    cdef double place, share, a, b
    for k in range(levels.shape[0]):
        place = levels[k] * last
        low = <Py_ssize_t>floor(place)
        share = place - low
        for row in range(ordered.shape[0]):
            a, b = ordered[row, low], ordered[row, min(low + 1, last)]
            result[row, k] = a + (b - a) * share if share < 0.5 else b - (b - a) * (1 - share)
    return result.base


cdef struct Sample:
    # How often a row's leaves hold each training target, and each group of `2**shift` of them.
    const double* targets
    int32_t* counts
    int32_t* group_counts
    int shift
    int64_t size


cdef inline Py_ssize_t find(const Sample* sample, int64_t rank, int64_t* below) noexcept nogil:
    """Return the position of the sample of that `rank`, and count those at lower positions."""
    cdef Py_ssize_t place = 0
    cdef int64_t total = 0
    while total + sample.group_counts[place] <= rank:
        total += sample.group_counts[place]
        place += 1
    place <<= sample.shift
    while total + sample.counts[place] <= rank:
        total += sample.counts[place]
        place += 1
    below[0] = total
    return place


cdef inline double value_at(const Sample* sample, int64_t rank) noexcept nogil:
    cdef int64_t below
    return sample.targets[find(sample, rank, &below)]


cdef double counted_quantile(const Sample* sample, double level) noexcept nogil:
    """Interpolate between distinct samples. The lowest target counts, with a weight of zero."""
    cdef double span = sample.size - 1
    cdef int64_t below, rank = <int64_t>(level * span + 1)
    if rank >= sample.size:
        return value_at(sample, sample.size - 1)
    cdef Py_ssize_t position = find(sample, rank, &below)
    cdef double a = value_at(sample, below - 1) if below else sample.targets[0]
    cdef double b = sample.targets[position], low = min(level, (below - 1) / span)
    cdef double high = max(level, (below + sample.counts[position] - 1) / span)
    high = low + (high - low) / sample.counts[position]
    if a == b or level >= high:
        return b
    cdef double share = (level - low) / (high - low)
    return a if share <= 0 else b if share >= 1 else a + share * (b - a)


cdef double pooled_quantile(const Sample* sample, double level) noexcept nogil:
    """Interpolate between the samples, each repeated as often as it was counted."""
    cdef double last = sample.size - 1
    cdef double place = min((level * last + 1) - 1, last), low = floor(place)
    cdef double a = value_at(sample, <int64_t>low)
    return a if place == low else a + (place - low) * (value_at(sample, <int64_t>low + 1) - a)


cdef double counted_sum(const Sample* sample, Py_ssize_t n_targets) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t group, k
    for group in range(((n_targets - 1) >> sample.shift) + 1):
        if sample.group_counts[group]:
            for k in range(group << sample.shift, min((group + 1) << sample.shift, n_targets)):
                total += sample.targets[k] * sample.counts[k]
    return total


def pool(
    bint counted,
    const double[::1] levels,
    const int64_t[::1] starts,
    const int32_t[::1] positions,
    const double[::1] targets,
    const double[:, ::1] leaves,
):
    """Return quantiles of the training targets in each row's `leaves`, or without levels the mean.

    Leaf i holds the targets at `positions[starts[i]:starts[i + 1]]`, and `targets` ascend.
    """
    numbers = np.asarray(leaves)
    highest = numbers.max(initial=0)
    require(0 <= numbers.min(initial=0) <= highest < len(starts) - 1, "a leaf has no samples")
    cdef double[:, ::1] result = np.empty((leaves.shape[0], max(levels.shape[0], 1)))
    cdef Py_ssize_t row, tree, leaf, k, n_targets = targets.shape[0]
    cdef int shift = len(targets).bit_length() // 2
    cdef int32_t[::1] counts = np.zeros(n_targets, np.int32)
    cdef int32_t[::1] group_counts = np.zeros((n_targets >> shift) + 1, np.int32)
    cdef Sample sample = Sample(&targets[0], &counts[0], &group_counts[0], shift, 0)
    cdef int64_t[:, ::1] bounds = np.empty((leaves.shape[1], 2), np.int64)
    cdef int32_t[::1] held = np.empty(0, np.int32)
    cdef double total
    with nogil:
        for row in range(leaves.shape[0]):
            # In passes of their own, the cache misses of all the leaves overlap.
            sample.size = 0
            for tree in range(leaves.shape[1]):
                leaf = <Py_ssize_t>leaves[row, tree]
                bounds[tree, 0], bounds[tree, 1] = starts[leaf], starts[leaf + 1] - starts[leaf]
                sample.size += bounds[tree, 1]
            if sample.size + SHORT > held.shape[0]:
                with gil:
                    require(sample.size < 2**30, "a row's leaves hold too many samples")
                    held = np.empty(2 * sample.size + SHORT, np.int32)
            gather(&held[0], &positions[0], positions.shape[0], &bounds[0, 0], leaves.shape[1])
            for k in range(sample.size):
                sample.counts[held[k]] += 1
                sample.group_counts[held[k] >> shift] += 1
            for k in range(levels.shape[0] if sample.size else 0):
                if counted:
                    result[row, k] = counted_quantile(&sample, levels[k])
                else:
                    result[row, k] = pooled_quantile(&sample, levels[k])
            if sample.size == 0:
                result[row, :] = NAN
            elif not levels.shape[0]:
                total = counted_sum(&sample, n_targets) if counted else 0
                for k in range(0 if counted else sample.size):
                    total += targets[held[k]]
                result[row, 0] = total / sample.size
            for k in range(sample.size):
                sample.counts[held[k]] = 0
            memset(sample.group_counts, 0, group_counts.shape[0] * sizeof(int32_t))
    return result.base


cdef inline void gather(
    int32_t* out, const int32_t* items, int64_t n_items, const int64_t* bounds, Py_ssize_t n_lists
) noexcept nogil:
    """Copy lists end to end. `bounds` holds the start and the length of each."""
    cdef Py_ssize_t k
    cdef int64_t start, length
    for k in range(n_lists):
        start, length = bounds[2 * k], bounds[2 * k + 1]
        # A copy of fixed length spares a mispredicted branch.
        if length <= SHORT and start + SHORT <= n_items:
            memcpy(out, items + start, SHORT * sizeof(int32_t))
        else:
            memcpy(out, items + start, length * sizeof(int32_t))
        out += length
