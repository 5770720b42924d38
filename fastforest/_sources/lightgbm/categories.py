"""Turns the bit sets of LightGBM's categorical splits into lists of categories."""

import numpy as np
from numpy.typing import NDArray

from fastforest._model import CategorySets
from fastforest._model.ragged import owners_of, starts_of
from fastforest._sources.lightgbm.fields import Fields
from fastforest._sources.lightgbm.trees import Shapes

_WORD_BITS = 32


def category_sets(fields: Fields, shapes: Shapes) -> tuple[CategorySets, NDArray[np.int64]]:
    """The sets of all trees, and the index among them of each categorical split's set."""
    n_sets = fields["num_cat"].exactly(1)
    fields["num_cat"].require((n_sets >= 0) & (n_sets <= shapes.n_splits), "is out of range")
    return _members(fields, _word_starts(fields, n_sets)), _set_of_split(fields, shapes, n_sets)


def _word_starts(fields: Fields, n_sets: NDArray[np.int64]) -> NDArray[np.int64]:
    """Where each set's words begin among those of all trees."""
    field, has_sets = fields["cat_boundaries"], n_sets > 0
    bounds = field.exactly(n_sets + has_sets)
    is_first = np.zeros(len(bounds), bool)
    is_first[starts_of(field.counts)[:-1][has_sets]] = True
    steps = np.diff(bounds, prepend=0)
    field.require(np.where(is_first, bounds == 0, steps >= 0), "breaks their rise from 0")
    starts = starts_of(steps[~is_first])
    fields["cat_threshold"].exactly(np.diff(starts[starts_of(n_sets)]))
    return starts


def _members(fields: Fields, word_starts: NDArray[np.int64]) -> CategorySets:
    field = fields["cat_threshold"]
    field.require(field.values >> _WORD_BITS == 0, "does not fit 32 bits")
    # Large codes make sets that are mostly empty words.
    filled = np.flatnonzero(field.values)
    words = field.values[filled].astype("<u4")
    set_bits = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little").view(bool))
    n_members = np.bincount(set_bits // _WORD_BITS, minlength=len(words))
    first_codes = _WORD_BITS * (filled - word_starts[owners_of(word_starts)[filled]])
    return CategorySets(
        starts=starts_of(n_members)[np.searchsorted(filled, word_starts)],
        values=np.repeat(first_codes, n_members) + (set_bits & (_WORD_BITS - 1)),
    )


def _set_of_split(fields: Fields, shapes: Shapes, n_sets: NDArray[np.int64]) -> NDArray[np.int64]:
    field, categorical = fields["threshold"], shapes.categorical
    indices = field.exactly(shapes.n_splits)[categorical]
    trees = np.searchsorted(shapes.starts, shapes.splits[categorical], side="right") - 1
    sound = ~categorical
    sound[categorical] = (indices >= 0) & (indices < n_sets[trees])
    field.require(sound, "names a category set that does not exist")
    sets: NDArray[np.int64] = starts_of(n_sets)[trees] + indices.astype(np.int64)
    # LightGBM never shares a set, and sharing would let a small file ask for much memory.
    sound[categorical] = np.bincount(sets)[sets] == 1
    field.require(sound, "names the category set of another split")
    return sets
