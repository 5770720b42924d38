"""Works out which feature each of LightGBM's lists of categories belongs to.

LightGBM stores the lists in the order of the frame's category columns, but not which columns
those were. A category column may be unused, an ordered one is split like a number, and a column of
integers may have been declared categorical.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model.category_values import Category
from fastforest._model.forest import Forest, Reading
from fastforest._model.limits import check_limit
from fastforest._model.ragged import owners_of
from fastforest._model.schema import Schema

Categories = tuple[Category, ...]
_Table = NDArray[np.bool_]
"""A row for each list, and a column for each feature."""


class Traces(NamedTuple):
    """What training left of each feature."""

    n_codes: NDArray[np.float64]
    """How long its list would have to be, which is infinite if its values were no codes."""
    is_categorical: NDArray[np.bool_]


class Placing(NamedTuple):
    features: tuple[int | None, ...]
    """The owner of each list, or None where that is open."""
    in_doubt: tuple[int, ...]
    """The features that can change an answer, and of which it is open how to read them."""
    readings: dict[int, tuple[Categories | None, ...]]
    """For each feature that may own a list, all that it may own. None stands for no list."""


def place_lists(
    schema: Schema,
    forest: Forest,
    categorical: Collection[int] = (),
    plain: Collection[int] = (),
    *,
    text: Collection[int] = (),
    numeric: Collection[int] = (),
    traces: Traces | None = None,
) -> Placing:
    """Return what the model proves, together with what the caller knows of some features.

    Those in `categorical` own a list and those in `plain` none. Those in `text` own one with text,
    and those in `numeric` none that has only text. Knowledge that fits no placing is set aside.
    """
    lists, width = schema.ordered_categories or (), schema.n_features
    if not lists:
        return Placing((), (), {})
    check_limit("pairs of a feature and a list of categories", len(lists) * width)
    traces = traces or traces_in(forest)
    n_texts = np.array([sum(isinstance(value, str) for value in known) for known in lists])
    sizes = np.array([len(known) for known in lists])
    is_text, no_one = (n_texts == sizes) & (sizes > 0), np.zeros(width, bool)
    possible = _narrow(traces.n_codes <= sizes[:, None], no_one)
    if possible is None:
        possible = np.ones((len(lists), width), bool)

    def marked(features: Collection[int]) -> NDArray[np.bool_]:
        return np.isin(np.arange(width), list(features))

    owns = marked([*categorical, *text])
    allowed = possible & ~marked(plain) & ~(marked(numeric) & is_text[:, None])
    fits = _narrow(allowed & ~(marked(text) & (n_texts == 0)[:, None]), owns)
    if fits is None:
        fits, owns = possible, no_one
    if schema.category_features is None:
        # In a CSV file, text such as "10" cannot be told from a number.
        has_words = [any(not str(v).replace(".", "").isdecimal() for v in own) for own in lists]
        fits = _prefer(fits, owns, traces, lists, is_text & has_words)
    else:
        recorded = [~no_one if f is None else marked([f]) for f in schema.category_features]
        fits = _narrow_if_possible(fits, recorded, owns)

    features = tuple(int(row.argmax()) if row.sum() == 1 else None for row in fits)
    owners, readings = {*features, *np.flatnonzero(owns).tolist()}, {}
    for feature in np.flatnonzero(fits.any(axis=0)).tolist():
        choices = dict.fromkeys(lists[k] for k in np.flatnonzero(fits[:, feature]).tolist())
        readings[feature] = (*choices, *([] if feature in owners else [None]))
    in_doubt = [f for f in forest.used_features.tolist() if len(readings.get(f, ())) > 1]
    return Placing(features, tuple(in_doubt), readings)


def traces_in(forest: Forest) -> Traces:
    """Return what the splits alone show. Between codes, a threshold is a multiple of a half."""
    width, first = forest.inputs.n_features, forest.first_categorical
    columns = (forest.nodes[:, 1] & ((1 << forest.column_bits) - 1)).astype(np.intp)
    is_numeric = columns < first
    keys, columns = forest.nodes[is_numeric, 0], columns[is_numeric]
    zero = keys.dtype.type(1 << (8 * keys.itemsize - 1))
    magnitudes = np.where(keys >= zero, keys - zero, zero - keys).view(f"f{keys.itemsize}")
    with np.errstate(all="ignore"):
        is_half = np.abs(magnitudes - np.round(2 * magnitudes) / 2) < 1e-6
        needs = np.where(is_half & (keys >= zero), np.floor(magnitudes) + 2, np.inf)
        # Such a threshold only parts the missing values from the rest.
        needs[~(magnitudes < 1e299)] = 0
    by_column = np.zeros(forest.n_columns)
    np.maximum.at(by_column, columns, needs)
    np.maximum.at(by_column, first + owners_of(forest.category_starts), forest.category_values + 1)
    n_codes, is_categorical = np.zeros(width), np.zeros(width, bool)
    np.maximum.at(n_codes, forest.column_features, by_column)
    is_categorical[forest.column_features[forest.column_readings == Reading.CATEGORY]] = True
    return Traces(n_codes, is_categorical)


def _prefer(
    fits: _Table,
    owns: NDArray[np.bool_],
    traces: Traces,
    lists: Sequence[Categories],
    is_text: NDArray[np.bool_],
) -> _Table:
    """Give the lists to the features that are categorical, where that cannot silently be wrong.

    It cannot be for text, which the data will contradict, nor for values that are their own codes.
    """
    declared, n_codes = traces.is_categorical, traces.n_codes
    preferred = _narrow(fits, owns | declared)
    if preferred is None:
        preferred = _narrow_if_possible(fits, declared, owns)
    is_full = preferred & (n_codes == np.array([len(known) for known in lists])[:, None])
    is_free = ~(is_text & is_full.any(axis=1))
    preferred = _narrow_if_possible(preferred, is_full | is_free[:, None], owns)
    for k, known in enumerate(lists):
        if not is_text[k] and known != tuple(range(len(known))):
            rivals = fits[k] & ~declared & (n_codes >= n_codes[preferred[k]].min())
            preferred[k] |= rivals if preferred[k].sum() == 1 else fits[k]
    return preferred


def _narrow_if_possible(fits: _Table, allowed: Any, owns: NDArray[np.bool_]) -> _Table:
    narrowed = _narrow(fits & allowed, owns)
    return fits.copy() if narrowed is None else narrowed


def _narrow(fits: _Table, owns: NDArray[np.bool_]) -> _Table | None:
    """Keep the pairs of some placing in order that gives all of `owns` a list. None if none is."""
    kept = _reachable(fits, owns) & _reachable(fits[::-1, ::-1], owns[::-1])[::-1, ::-1]
    return kept if kept.any() else None


def _reachable(fits: _Table, owns: NDArray[np.bool_]) -> _Table:
    """Say whether list k can be at feature f, as far as the earlier lists and features go."""

    def last_before(marks: NDArray[np.bool_]) -> NDArray[np.intp]:
        return np.maximum.accumulate(np.append(-1, np.where(marks, np.arange(len(marks)), -1)))[:-1]

    last_owner, reached = last_before(owns), fits.copy()
    reached[0] &= last_owner < 0
    for k in range(1, len(fits)):
        reached[k] &= last_before(reached[k - 1]) >= np.maximum(last_owner, 0)
    return reached
