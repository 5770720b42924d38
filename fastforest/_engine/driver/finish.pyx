"""What comes before and after the trees: the base, the division and the link."""

cimport cython
from cython cimport floating
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from fastforest._engine.driver.abi cimport Block
from fastforest._engine.driver.links cimport find_link, find_reducer, linked_width

import numpy as np

from fastforest._engine.numpy_links import NUMPY_LINKS


@cython.auto_pickle(False)
cdef class OutputSpec:
    """One way to score with a forest: which iterations, raw or linked.

    With `pairs`, a single output p becomes `[1 - p, p]`. If `numpy_link` is set, the engine
    gives raw scores and the caller applies it.
    """

    def __cinit__(
        self, forest, first_iteration, stop_iteration, *, bint raw=False, bint pairs=False
    ):
        scoring = forest.scoring
        link = "identity" if raw else scoring.link
        self.forest = forest
        self.first_tree = forest.iteration_starts[first_iteration]
        self.stop_tree = forest.iteration_starts[stop_iteration]
        self.numpy_link = NUMPY_LINKS.get(link)
        self.finish.reducer = find_reducer(link, scoring.dtype)
        cdef bint reduces = self.finish.reducer != NULL
        if not (reduces or self.numpy_link):
            self.finish.link = find_link(link, scoring.dtype)
        self.finish.link_scale = scoring.link_scale
        self.finish.divides = scoring.aggregate == "mean" and not (raw and scoring.raw_is_undivided)
        self.finish.scale = scoring.scale
        self.finish.divisor = stop_iteration - first_iteration
        self.finish.divides = self.finish.divides and self.finish.divisor != 1
        width = 1 if reduces else linked_width(link, scoring.n_outputs)
        self.finish.pairs = pairs and width == 1 and not reduces
        self.finish.out_width = 2 if self.finish.pairs else width
        self.out_ndim = 2 if self.finish.out_width > 1 or scoring.keep_output_axis else 1
        self.row_shape = (self.finish.out_width,) if self.out_ndim == 2 else ()

        neutral = {"min": np.inf, "max": -np.inf}.get(scoring.aggregate, 0.0)
        self.terms = np.full((2, scoring.n_outputs), neutral, scoring.dtype)
        cdef uint8_t[:, ::1] term_bytes = self.terms.view(np.uint8)
        self.finish.first_terms = &term_bytes[0, 0]
        base = scoring.base_from(first_iteration)
        if base is not None:
            self.terms[int(scoring.base_last)] = base
            self.finish.last_terms = &term_bytes[1, 0] if scoring.base_last else NULL


cdef inline int64_t place_of(const Block* block, int64_t output) noexcept nogil:
    """Return where row 0's sum for `output` is. Rows are `leaf_width` apart."""
    return output * block.padded_rows if block.model.leaf_width == 1 else output


cdef void start_typed(
    const Finish* finish, const Block* block, const floating* start_scores
) noexcept nogil:
    cdef int64_t output, row, n_outputs = block.model.n_outputs, step = block.model.leaf_width
    cdef floating* sums
    cdef floating first
    if step > 4:
        # Wide leaves lie row by row, and so must be the loops over them.
        sums = <floating*>block.sums
        if start_scores != NULL and finish.last_terms == NULL:
            start_scores += block.first_row * step
            memcpy(sums, start_scores, block.n_rows * step * sizeof(floating))
        else:
            for row in range(block.n_rows):
                memcpy(sums + row * step, finish.first_terms, step * sizeof(floating))
        return
    for output in range(n_outputs):
        sums = <floating*>block.sums + place_of(block, output)
        first = (<const floating*>finish.first_terms)[output]
        for row in range(block.padded_rows):
            sums[row * step] = first
        if start_scores != NULL and finish.last_terms == NULL:
            for row in range(block.n_rows):
                sums[row * step] = start_scores[(block.first_row + row) * n_outputs + output]


cdef void start_sums(
    const Finish* finish, const Block* block, const char* start_scores
) noexcept nogil:
    if block.model.float32_sums:
        start_typed[float](finish, block, <const float*>start_scores)
    else:
        start_typed[double](finish, block, <const double*>start_scores)


cdef inline floating score_of(const Finish* finish, floating total, int64_t output) noexcept nogil:
    if finish.divides:
        total /= <floating>finish.divisor
    if finish.scale != 1:
        total *= <floating>finish.scale
    if finish.last_terms != NULL:
        total += (<const floating*>finish.last_terms)[output]
    return total


cdef void write_reduced(const Finish* finish, const Block* block, floating* out) noexcept nogil:
    """Finish each row's scores where its sums are, since `out` has no room for them."""
    cdef int64_t output, row, n_outputs = block.model.n_outputs, step = place_of(block, 1)
    cdef floating* sums
    for row in range(block.n_rows):
        sums = <floating*>block.sums + row * block.model.leaf_width
        for output in range(n_outputs):
            sums[output * step] = score_of(finish, sums[output * step], output)
        out[row] = <floating>finish.reducer(sums, n_outputs, step)


cdef void write_typed(const Finish* finish, const Block* block, floating* out) noexcept nogil:
    cdef int64_t output, row, n_outputs = block.model.n_outputs, step = block.model.leaf_width
    cdef const floating* sums
    cdef floating score, one = 1
    # The stores cannot alias a copy, so its tests leave the loops.
    cdef Finish own = finish[0]
    out += block.first_row * finish.out_width
    if finish.reducer != NULL:
        write_reduced(finish, block, out)
        return
    if step == n_outputs and not finish.divides and finish.scale == 1 and finish.last_terms == NULL:
        if <void*>out != block.sums:
            memcpy(out, block.sums, block.n_rows * step * sizeof(floating))
    elif step > 4:
        for row in range(block.n_rows):
            sums = <const floating*>block.sums + row * step
            for output in range(step):
                out[row * step + output] = score_of(&own, <floating>sums[output], output)
    else:
        for output in range(n_outputs):
            sums = <const floating*>block.sums + place_of(block, output)
            for row in range(block.n_rows):
                out[row * n_outputs + output] = score_of(&own, <floating>sums[row * step], output)
    if finish.link != NULL:
        finish.link(out, block.n_rows, n_outputs, finish.link_scale)
    if finish.pairs:
        for row in range(block.n_rows - 1, -1, -1):
            score = out[row]
            out[2 * row] = one - score
            out[2 * row + 1] = score


cdef void write_scores(const Finish* finish, const Block* block, char* out) noexcept nogil:
    if block.model.float32_sums:
        write_typed[float](finish, block, <float*>out)
    else:
        write_typed[double](finish, block, <double*>out)
