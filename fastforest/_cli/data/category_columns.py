"""Works out which columns a LightGBM model's lists of categories belong to.

LightGBM stores the lists in the order of the frame's category columns, but not which columns
those were. Its splits do not settle it: a category column may be unused, an ordered one is split
like a number, and a column of integers may have been declared categorical.
"""

import shlex
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastforest._cli.data.categories import UNSEEN, Categories, Labels
from fastforest._cli.messages import counted, listed
from fastforest._model import Forest, Reading


def place_lists(
    lists: Sequence[Categories], columns: Sequence[Labels], names: Sequence[str], forest: Forest
) -> dict[int, Categories]:
    """The list of each feature that has one, if every placing that fits gives the same answers."""
    highest = highest_codes(forest)
    fits = np.array(
        [
            [_fits(known, labels, highest.get(f)) for known in lists]
            for f, labels in enumerate(columns)
        ]
    )
    may_be_plain = np.array([not _holds_words(labels) for labels in columns])
    if np.count_nonzero(~may_be_plain) > sum(known.has_text for known in lists):
        # Some of the words must be bad numbers, such as (1.5) for -1.5.
        for feature in np.flatnonzero(~may_be_plain).tolist():
            fits[feature] &= [(known.codes(columns[feature]) >= 0).any() for known in lists]
    # Words that fit no list are a fault of their own, which is reported with its row.
    may_be_plain |= ~fits.any(axis=1)
    before = _reachable(fits, may_be_plain)
    after = _reachable(fits[::-1, ::-1], may_be_plain[::-1])[::-1, ::-1]
    can_have = before[:-1, :-1] & fits & after[1:, 1:]
    can_be_plain = may_be_plain & (before[:-1] & after[1:]).any(axis=1)

    placed, unclear = {}, []
    for feature in forest.used_features.tolist():
        choices = {lists[k].values: lists[k] for k in np.flatnonzero(can_have[feature]).tolist()}
        if can_be_plain[feature]:
            # Categories 0, 1, 2 are their own codes.
            choices = {key: v for key, v in choices.items() if key != tuple(range(len(key)))}
        if len(choices) + can_be_plain[feature] != 1:
            unclear.append(names[feature])
        elif choices:
            placed[feature] = choices.popitem()[1]
    if unclear:
        likely = [names[feature] for feature in sorted(highest)]
        example = f" (likely --categorical {shlex.quote(','.join(likely))})"
        raise ValueError(
            f"the model was trained with {counted(len(lists), 'category column')} but does not "
            f"record which, and the data leave it open for {listed(unclear)}; name "
            f"{'it' if len(lists) == 1 else 'them all'} with --categorical"
            f"{example if len(likely) == len(lists) else ''}"
        )
    # Nothing depends on the other columns, whose words must not be taken for bad numbers.
    unused = np.setdiff1d(np.flatnonzero(can_have.any(axis=1)), forest.used_features)
    return placed | {feature: lists[can_have[feature].argmax()] for feature in unused.tolist()}


def highest_codes(forest: Forest) -> dict[int, float]:
    """For each feature that is split by category."""
    features = forest.column_features[forest.column_readings == Reading.CATEGORY].tolist()
    runs = np.split(forest.category_values, forest.category_starts[1:-1])
    return {feature: run.max(initial=0) for feature, run in zip(features, runs, strict=False)}


def _holds_words(labels: Labels) -> bool:
    return bool(labels.is_word.sum() > np.count_nonzero(~np.isnan(labels.numbers)))


def _fits(known: Categories, labels: Labels, highest_code: float | None) -> bool:
    if highest_code is not None and highest_code >= len(known.values):
        return False
    if _holds_words(labels):
        return known.has_text
    if highest_code is not None:
        return True
    if len(labels.texts) > 2 * len(known.values) + 100:
        return False
    codes = known.codes(labels)
    n_unseen = np.count_nonzero(codes == UNSEEN)
    return bool(n_unseen == 0 or np.count_nonzero(codes >= 0) > n_unseen)


def _reachable(fits: NDArray[np.bool_], may_be_plain: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Entry (f, k) says whether the first f features can take exactly the first k lists."""
    table = np.zeros((fits.shape[0] + 1, fits.shape[1] + 1), bool)
    table[0, 0] = True
    for feature, is_plain in enumerate(may_be_plain):
        table[feature + 1] = table[feature] & is_plain
        table[feature + 1, 1:] |= table[feature, :-1] & fits[feature]
    return table
