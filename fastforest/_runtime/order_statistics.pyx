"""The operations of a head that take medians and quantiles of what a row's trees give."""

from libc.math cimport NAN, floor
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from functools import partial

import numpy as np

from fastforest._model.checks import require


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
    return partial(pool, name == "counted_quantiles", *constants)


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
    # The distinct training targets of a row's leaves, ascending, with running totals of counts.
    double* values
    double* totals
    Py_ssize_t size


cdef inline Py_ssize_t count_up_to(const Sample* sample, double total) noexcept nogil:
    """Return how many of the running totals are at most `total`."""
    cdef Py_ssize_t middle, low = 0, high = sample.size
    while low < high:
        middle = (low + high) // 2
        if sample.totals[middle] <= total:
            low = middle + 1
        else:
            high = middle
    return low


cdef double counted_quantile(const Sample* sample, double level, double lowest) noexcept nogil:
    """Interpolate between distinct samples. The `lowest` target counts, with a weight of zero."""
    cdef double span = sample.totals[sample.size - 1] - 1
    cdef Py_ssize_t k = count_up_to(sample, level * span + 1)
    if k == sample.size:
        return sample.values[k - 1]
    cdef double a = sample.values[k - 1] if k else lowest, b = sample.values[k]
    cdef double below = sample.totals[k - 1] if k else 0
    cdef double low = min(level, (below - 1) / span)
    cdef double high = max(level, (sample.totals[k] - 1) / span)
    high = low + (high - low) / (sample.totals[k] - below)
    if a == b or level >= high:
        return b
    cdef double share = (level - low) / (high - low)
    return a if share <= 0 else b if share >= 1 else a + share * (b - a)


cdef double pooled_quantile(const Sample* sample, double level) noexcept nogil:
    """Interpolate between the samples, each repeated as often as it was counted."""
    cdef double last = sample.totals[sample.size - 1] - 1
    cdef double place = min((level * last + 1) - 1, last), low = floor(place)
    cdef double a = sample.values[count_up_to(sample, low)]
    if place == low:
        return a
    return a + (place - low) * (sample.values[count_up_to(sample, low + 1)] - a)


cdef double counted_mean(const Sample* sample) noexcept nogil:
    cdef double total = 0, below = 0
    cdef Py_ssize_t k
    for k in range(sample.size):
        total += sample.values[k] * (sample.totals[k] - below)
        below = sample.totals[k]
    return total / below


def pool(
    bint counted,
    const double[::1] levels,
    const double[::1] starts,
    const double[::1] positions,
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
    cdef int32_t[::1] counts = np.zeros(targets.shape[0], np.int32)
    # Marks which groups of eight counts are in use, so that the others are skipped 64 at a time.
    cdef uint8_t[::1] marks = np.zeros(targets.shape[0] // 64 * 8 + 8, np.uint8)
    cdef double[:, ::1] room = np.empty((2, targets.shape[0] + 1))
    cdef Sample sample = Sample(&room[0, 0], &room[1, 0], 0)
    cdef Py_ssize_t row, tree, leaf, k, word, group
    cdef int64_t position, n_samples
    cdef uint64_t eight_marks
    cdef double total
    with nogil:
        for row in range(leaves.shape[0]):
            total = 0
            for tree in range(leaves.shape[1]):
                leaf = <Py_ssize_t>leaves[row, tree]
                for k in range(<Py_ssize_t>starts[leaf], <Py_ssize_t>starts[leaf + 1]):
                    position = <int64_t>positions[k]
                    counts[position] += 1
                    marks[position >> 3] = 1
                    total += targets[position] if not (counted or levels.shape[0]) else 0
            sample.size = n_samples = 0
            for word in range(0, marks.shape[0], 8):
                memcpy(&eight_marks, &marks[word], 8)
                for group in range(word, word + 8 * (eight_marks != 0)):
                    if not marks[group]:
                        continue
                    marks[group] = 0
                    for position in range(8 * group, min(8 * group + 8, targets.shape[0])):
                        n_samples += counts[position]
                        sample.values[sample.size] = targets[position]
                        sample.totals[sample.size] = n_samples
                        sample.size += counts[position] != 0
                        counts[position] = 0
            for k in range(result.shape[1]):
                if sample.size == 0:
                    result[row, k] = NAN
                elif not levels.shape[0]:
                    result[row, k] = counted_mean(&sample) if counted else total / n_samples
                elif counted:
                    result[row, k] = counted_quantile(&sample, levels[k], targets[0])
                else:
                    result[row, k] = pooled_quantile(&sample, levels[k])
    return result.base
