"""The operations of a head that take medians and quantiles of what a row's trees give."""

cimport cython
from libc.math cimport floor
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t

from functools import cache, partial

import numpy as np

from fastforest._model.checks import require

cdef extern from "pooling.hpp" namespace "fastforest" nogil:
    const int kRepeatBits

    cdef cppclass LeafSamples[Word]:
        LeafSamples(const int64_t*, size_t, const int32_t*, size_t, bint) except +

    cdef cppclass Pool[Word]:
        Pool(const LeafSamples[Word]&, const double*, size_t) except +
        void run(const double*, size_t, size_t, const double*, size_t, bint, double*) except +

ctypedef fused word:
    uint16_t
    uint32_t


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
        and starts[len(starts) - 1] == len(positions) < 2**32
        and np.all(np.diff(starts) >= 0)
        and 0 < len(targets) << kRepeatBits <= 2**32
        and 0 <= positions.min(initial=0) <= positions.max(initial=0) < len(targets),
        "the training samples of its leaves are out of range",
    )
    starts, counted = starts.astype(np.int64), name == "counted_quantiles"
    packed = cache(partial(Packed, starts, positions, targets, not (counted or len(levels))))
    return partial(pool, counted, levels, packed, int(np.diff(starts).max()), len(targets))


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


@cython.final
@cython.auto_pickle(False)
cdef class Packed:
    """Owns the samples of all the leaves, in one type of word. Their `targets` ascend."""

    cdef LeafSamples[uint16_t]* narrow
    cdef LeafSamples[uint32_t]* wide
    cdef const double[::1] targets
    cdef size_t n_leaves

    def __cinit__(self, const int64_t[::1] bounds, positions, targets, bint keeps_order, is_narrow):
        cdef const int32_t[::1] position = positions.astype(np.int32, copy=False)
        self.targets, self.n_leaves = targets, len(bounds) - 1
        if is_narrow:
            self.narrow = new LeafSamples[uint16_t](
                &bounds[0], self.n_leaves, &position[0], len(targets), keeps_order
            )
        else:
            self.wide = new LeafSamples[uint32_t](
                &bounds[0], self.n_leaves, &position[0], len(targets), keeps_order
            )

    def __dealloc__(self):
        del self.narrow, self.wide


def pool(counted, levels, packed, largest, n_targets, leaves):
    """Return quantiles of the training targets in each row's `leaves`, or with no levels the mean.

    `packed` gives the samples of all the leaves, of which a leaf has at most `largest`.
    """
    most_samples = largest * leaves.shape[1]
    require(most_samples < 2**30, "a row's leaves may hold too many samples")
    cdef Packed samples = packed(most_samples < 2**16 and n_targets << kRepeatBits <= 2**16)
    highest = leaves.max(initial=0)
    require(0 <= leaves.min(initial=0) <= highest < samples.n_leaves, "a leaf has no samples")
    if samples.narrow:
        return pool_words[uint16_t](counted, levels, samples.narrow, samples.targets, leaves)
    return pool_words[uint32_t](counted, levels, samples.wide, samples.targets, leaves)


cdef pool_words(
    bint counted,
    const double[::1] levels,
    LeafSamples[word]* samples,
    const double[::1] targets,
    const double[:, ::1] leaves,
):
    cdef size_t n_rows = leaves.shape[0], n_trees = leaves.shape[1], n_levels = levels.shape[0]
    cdef double[:, ::1] result = np.empty((n_rows, max(n_levels, 1)))
    cdef Pool[word]* own = new Pool[word](samples[0], &targets[0], len(targets))
    try:
        with nogil:
            own.run(&leaves[0, 0], n_rows, n_trees, &levels[0], n_levels, counted, &result[0, 0])
    finally:
        del own
    return result.base
