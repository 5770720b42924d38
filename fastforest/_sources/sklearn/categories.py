"""The categories that scikit-learn's models learn, and the categorical splits of decision trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import OrdinalEncoder

from fastforest._model import CategorySets, Reading, SourceTrees
from fastforest._model.category_values import Category, is_null, plain_category
from fastforest._model.ragged import owners_of, starts_of
from fastforest._sources.sklearn import private

_NUMERIC, _BY_BITSET, _BY_HASH = range(3)
# Converting takes about 100 bytes for each.
_MOST_MEMBERS = 2**25


def known_categories(values: NDArray[Any]) -> tuple[Category, ...]:
    """Return an encoder's categories as plain values, with None for a NaT that has a code."""
    if len(values) and _has_no_code(values):
        # scikit-learn 1.10 lists a NaT for each training row that had one.
        values = values[~np.isnat(values)] if values.dtype.kind in "mM" else values[:-1]
    return tuple(None if is_null(value) else plain_category(value) for value in values)


def _has_no_code(values: NDArray[Any]) -> bool:
    """Say whether the last category is encoded as missing. For NaT that depends on the release."""
    if values.dtype.kind not in "mM" or not np.isnat(values[-1]):
        return isinstance(values[-1], float | np.floating) and bool(np.isnan(values[-1]))
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    return bool(np.isnan(encoder.fit_transform(values[:, None])[-1, 0]))


def categories_of_trees(model: Any) -> dict[int, tuple[Category, ...]]:
    """By feature, for a tree or forest. They take categories from scikit-learn 1.10 on."""
    if getattr(model, "is_categorical_", None) is None:
        return {}
    features = np.flatnonzero(model.is_categorical_).tolist()
    encoded = zip(features, private.tree_categories(model), strict=True)
    return {feature: known_categories(values) for feature, values in encoded}


def with_category_splits(
    trees: Sequence[SourceTrees], estimators: Sequence[Any], n_codes: NDArray[np.int64]
) -> tuple[list[SourceTrees], CategorySets]:
    """Give each categorical split a set of codes. `n_codes` has an item per feature."""
    converted, sizes, members = [], [], []
    n_sets = n_members = 0
    for tree, estimator in zip(trees, estimators, strict=True):
        kinds = estimator.tree_.split_kind
        if kinds.max() > _BY_HASH:
            raise ValueError(f"split kind {kinds.max()} of scikit-learn's trees is not supported")
        is_categorical = (kinds > _NUMERIC) & (tree.left >= 0)
        splits = np.flatnonzero(is_categorical)
        counts = n_codes[tree.feature[splits]]
        _check_members(int(counts.sum()) // 2)
        starts = starts_of(counts)
        owners = owners_of(starts)
        codes = np.arange(len(owners)) - starts[owners]
        goes_left = _goes_left(estimator, splits[owners], codes)
        # A kernel sends a set's members right, and the smaller side makes the shorter list.
        lists_left = 2 * np.bincount(owners, goes_left, len(splits)) < counts
        is_member = goes_left == lists_left[owners]
        sizes.append(np.bincount(owners[is_member], minlength=len(splits)))
        members.append(codes[is_member])
        swapped = np.zeros(len(kinds), bool)
        swapped[splits] = lists_left
        set_indices = n_sets + np.cumsum(is_categorical) - 1
        converted.append(
            tree._replace(
                left=np.where(swapped, tree.right, tree.left),
                right=np.where(swapped, tree.left, tree.right),
                threshold=np.where(is_categorical, set_indices, tree.threshold),
                missing_left=(tree.missing_left != 0) != swapped,
                reading=np.where(is_categorical, Reading.CATEGORY, Reading.NUMBER).astype(np.uint8),
            )
        )
        n_sets, n_members = n_sets + len(splits), n_members + len(members[-1])
        _check_members(n_members)
    return converted, CategorySets(starts_of(np.concatenate(sizes)), np.concatenate(members))


def _goes_left(estimator: Any, nodes: NDArray[np.intp], codes: NDArray[Any]) -> NDArray[np.bool_]:
    """For pairs of a node and a code. A random split stores only a seed, and hashes the code."""
    words, codes = private.left_category_words(estimator), codes.astype(np.uint32)
    listed = words[nodes, codes // 32 % words.shape[1]] >> codes % 32
    hashed = _lowbias32(words[nodes, 0] ^ codes)
    bits: NDArray[np.uint32] = np.where(
        estimator.tree_.split_kind[nodes] == _BY_HASH, hashed, listed
    )
    return (bits & 1).astype(bool)


def _lowbias32(words: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Chris Wellons' integer hash."""
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        words = (words ^ words >> shift) * np.uint32(factor)
    return words


def _check_members(count: int) -> None:
    if count > _MOST_MEMBERS:
        raise ValueError(
            f"the categorical splits of this model list more than {_MOST_MEMBERS:,} categories in "
            "all, which is more than fastforest converts; limit the depth of its trees"
        )
