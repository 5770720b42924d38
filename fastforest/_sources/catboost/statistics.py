"""Turns one-hot tests and target statistics into lookups.

A statistic depends only on its key, so it is worked out here, once for each key that training saw.
What is kept is the number of its borders that it is above.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model.checks import require
from fastforest._model.limits import check_limit
from fastforest._model.lookups import OTHER_KEY, Lookups, TermKind, padded_width
from fastforest._model.ragged import starts_of
from fastforest._sources.catboost.document import Combination, Ctr, CtrType, Document, OneHot

# CatBoost folds each part v of a combination into its key: key = M * (key + M * v).
_M = 0x4906BA494954CB65
_BORDERS_PER_COLUMN = 255


class DerivedTests(NamedTuple):
    """An item for each one-hot hash and then each border of a statistic."""

    columns: NDArray[np.int64]
    thresholds: NDArray[np.int64]


class _Column(NamedTuple):
    """A derived column, before it is worked out."""

    combination: Combination
    keys: NDArray[np.uint64]
    values: Callable[[], NDArray[Any]]
    """One for each key, and one more for every other key."""
    n_tests: int


def build_lookups(document: Document) -> tuple[Lookups | None, DerivedTests]:
    """Return one lookup for each combination, and the test that stands for each of the splits."""
    columns = [column for one_hot in document.one_hots for column in _one_hot_columns(one_hot)]
    columns += [column for ctr in document.ctrs for column in _ctr_columns(ctr)]
    groups: dict[Combination, list[int]] = {}
    for index, column in enumerate(columns):
        groups.setdefault(column.combination, []).append(index)
    places = np.argsort([index for group in groups.values() for index in group])
    test_starts = starts_of([column.n_tests for column in columns]).astype(np.int64)
    n_tests = np.diff(test_starts)
    tests = DerivedTests(
        places.repeat(n_tests), np.arange(test_starts[-1]) - test_starts[:-1].repeat(n_tests)
    )
    if not columns:
        return None, tests

    members = [[columns[index] for index in group] for group in groups.values()]
    all_keys = [_union(group) for group in members]
    widths = np.array([len(group) for group in members])
    n_lines = np.array([len(keys) for keys in all_keys])
    check_limit("bytes of lookup tables", int((padded_width(widths) * n_lines).sum()))
    tables = list(map(_tabulate, members, all_keys, padded_width(widths)))
    terms = [_terms(combination, document) for combination in groups]
    features, kinds, operands, weights = zip(*(t for some in terms for t in some), strict=True)
    lookups = Lookups(
        term_starts=starts_of([len(some) for some in terms]),
        term_features=np.array(features, np.int32),
        term_kinds=np.array(kinds, np.uint8),
        term_operands=np.array(operands, np.float64),
        term_weights=np.array(weights, np.uint64),
        key_starts=starts_of([len(keys) for keys, _ in tables]),
        keys=np.concatenate([keys for keys, _ in tables]),
        column_starts=starts_of(widths),
        lines=np.concatenate([lines.ravel() for _, lines in tables]),
    )
    return lookups, tests


def _one_hot_columns(one_hot: OneHot) -> list[_Column]:
    check_limit("derived columns", len(one_hot.hashes))
    keys = one_hot.hashes.astype(np.int64).view(np.uint64) * np.uint64(_M * _M % 2**64)
    combination = Combination((one_hot.cat_index,))
    return [_Column(combination, key, lambda: np.array([1, 0]), 1) for key in keys[:, None]]


def _ctr_columns(ctr: Ctr) -> list[_Column]:
    borders = ctr.borders
    require(np.all(borders[:-1] <= borders[1:]), "the borders of a statistic are out of order")
    runs = [
        borders[i : i + _BORDERS_PER_COLUMN] for i in range(0, len(borders), _BORDERS_PER_COLUMN)
    ]
    return [
        _Column(ctr.combination, ctr.table.keys, partial(_ranks, ctr, run), len(run))
        for run in runs
    ]


def _ranks(ctr: Ctr, borders: NDArray[np.float32]) -> NDArray[np.intp]:
    """Count the borders below the statistic of each key, with CatBoost's float32 steps."""
    rows, kind, target = ctr.table.rows, ctr.type, ctr.target_border
    width = rows.shape[1]
    require(
        width == 2 if kind.is_mean else width == 1 if kind.is_frequency else 0 <= target < width,
        "a statistic does not fit its table",
    )
    good, total = np.zeros((2, len(rows) + 1), np.float32)
    if kind.is_frequency:
        good[:-1], total[:] = rows[:, 0], ctr.table.denominator
    elif kind.is_mean:
        good[:-1], total[:-1] = rows.T
    else:
        counted = slice(target, target + 1) if kind == CtrType.Buckets else slice(target + 1, None)
        good[:-1], total[:-1] = sum(rows.T[counted]), sum(rows.T)
    ratio = (good + np.float32(ctr.prior_numerator)) / (total + np.float32(ctr.prior_denominator))
    values = (ratio + np.float32(ctr.shift)) * np.float32(ctr.scale)
    return np.where(np.isnan(values), 0, borders.searchsorted(values))


def _union(columns: list[_Column]) -> NDArray[np.uint64]:
    distinct = {id(column.keys): column.keys for column in columns}
    keys = np.sort(np.concatenate([*distinct.values(), [OTHER_KEY]]), kind="stable")
    return np.concatenate([keys[:1], keys[1:][keys[1:] != keys[:-1]]])


def _tabulate(
    columns: list[_Column], keys: NDArray[np.uint64], width: int
) -> tuple[NDArray[np.uint64], NDArray[np.uint8]]:
    """Return the keys and lines of one lookup, less those that an unseen key's line stands for."""
    lines, places = np.zeros((len(keys), width), np.uint8), {}
    # The engine learns a feature's hashes from the lookups that hash no other.
    is_kept = (keys == OTHER_KEY) | (len(columns[0].combination.cat_indices) == 1)
    for index, column in enumerate(columns):
        if id(column.keys) not in places:
            places[id(column.keys)] = keys.searchsorted(column.keys)
        values = column.values()
        lines[:, index] = values[-1]
        lines[places[id(column.keys)], index] = values[:-1]
        is_kept |= lines[:, index] != values[-1]
    return keys[is_kept], lines.compress(is_kept, axis=0)


def _terms(combination: Combination, document: Document) -> list[tuple[int, TermKind, float, int]]:
    """Return the feature, kind, operand and weight of each term of a combination's key."""
    cats, floats = document.cats, document.floats
    require(
        combination.cat_indices
        and all(index in cats for index in combination.cat_indices)
        and all(index in floats for index, _ in combination.float_tests)
        and all(index in cats for index, _ in combination.one_hot_tests),
        "a combination has a feature that does not exist",
    )
    terms = [(cats[index].column, TermKind.HASH, 0.0) for index in combination.cat_indices]
    for index, border in combination.float_tests:
        takes_nan = floats[index].nan_is_highest and border < np.inf
        terms.append(
            (
                floats[index].column,
                TermKind.ABOVE_OR_MISSING if takes_nan else TermKind.ABOVE,
                border,
            )
        )
    terms += [
        (cats[index].column, TermKind.EQUAL, value) for index, value in combination.one_hot_tests
    ]
    return [(*term, pow(_M, len(terms) + 1 - at, 2**64)) for at, term in enumerate(terms)]
