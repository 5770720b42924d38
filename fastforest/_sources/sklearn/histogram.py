"""HistGradientBoosting."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model import (
    CategorySets,
    Conversion,
    Plan,
    Reading,
    Schema,
    Scoring,
    SourceTrees,
    ValueRules,
    build_plan,
)
from fastforest._model.ragged import starts_of
from fastforest._model.schema import Category
from fastforest._sources.sklearn import private
from fastforest._sources.sklearn.categories import known_categories
from fastforest._sources.sklearn.links import link_of
from fastforest._sources.sklearn.trees import feature_names, task_of

_CODES_PER_BITSET = 256


def convert(model: Any) -> Plan:
    source = private.histogram_trees(model)
    n_features, n_outputs = int(model.n_features_in_), int(model.n_trees_per_iteration_)
    # The source moves the categorical features to the front, and its nodes count from there.
    features = np.arange(n_features)
    if source.categories:
        features = np.argsort(~model.is_categorical_, kind="stable")
    categories = {
        int(feature): known_categories(values)
        for feature, values in zip(features, source.categories, strict=False)
    }
    names = feature_names(model)
    schema = Schema(
        values=ValueRules(n_features=n_features, dtype="float64"),
        conversion=Conversion(
            check_array=True,
            sparse="refuse",
            columns_by_name=bool(categories) and names is not None,
            arrays_hold_codes=not categories,
        ),
        feature_names=names,
        feature_categories=tuple(item for item in categories.items() if _needs_codes(item[1])),
    )
    link, scale = link_of(model, "numpy_softmax_by_column")
    base = tuple((0.0 + source.baseline).tolist())
    trees, sets = _read_trees(source, features, list(categories.values()))
    n_iterations = len(source.nodes) // n_outputs
    plan = build_plan(
        [trees],
        schema,
        Scoring(n_outputs=n_outputs, base=base, link=link, link_scale=scale),
        task_of(model, label_rule="raw_above_zero", both_probabilities=True),
        tree_outputs=np.tile(np.arange(n_outputs), n_iterations),
        iteration_starts=np.arange(n_iterations + 1) * n_outputs,
        sets=sets,
    )
    listed = plan.forest.listed_categories()
    unlisted = tuple(
        (feature, known)
        for feature, known in categories.items()
        if not _needs_codes(known) and listed.get(feature) != known
    )
    return replace(plan, schema=replace(schema, numeric_categories=unlisted))


def _needs_codes(categories: tuple[Category, ...]) -> bool:
    """Kernels look numbers up themselves, provided that float64 tells them apart."""
    return not all(isinstance(value, int | float) and abs(value) < 2**53 for value in categories)


def _read_trees(
    source: private.HistogramTrees,
    features: NDArray[np.intp],
    categories: list[tuple[Category, ...]],
) -> tuple[SourceTrees, CategorySets]:
    nodes, sizes = np.concatenate(source.nodes), [len(tree) for tree in source.nodes]
    is_leaf, missing_left = nodes["is_leaf"] != 0, nodes["missing_go_to_left"] != 0
    is_categorical = (nodes["is_categorical"] != 0) & ~is_leaf

    first_bitsets = starts_of([len(bitsets) for bitsets in source.left_bitsets])[:-1]
    bitset_rows = (np.repeat(first_bitsets, sizes) + nodes["bitset_idx"])[is_categorical]
    bitsets = np.concatenate(source.left_bitsets)[bitset_rows].astype("<u4")
    goes_left = np.unpackbits(bitsets.view(np.uint8), axis=1, bitorder="little") != 0
    # The source treats an unseen category as missing, and a kernel sends it left. So the side
    # that missing values take becomes the left one.
    swapped = is_categorical & ~missing_left
    leaves_missing_side = goes_left != missing_left[is_categorical, None]
    sets = _category_sets(leaves_missing_side, nodes["feature_idx"][is_categorical], categories)

    left, right = nodes["left"].astype(np.int64), nodes["right"].astype(np.int64)
    trees = SourceTrees(
        starts=starts_of(sizes),
        left=np.where(is_leaf, -1, np.where(swapped, right, left)),
        right=np.where(swapped, left, right),
        feature=features[nodes["feature_idx"]],
        threshold=np.where(is_categorical, np.cumsum(is_categorical) - 1, nodes["num_threshold"]),
        missing_left=missing_left | is_categorical,
        value=nodes["value"].reshape(-1, 1).copy(),
        weight=nodes["count"],
        reading=np.where(is_categorical, Reading.CATEGORY, Reading.NUMBER).astype(np.uint8),
    )
    return trees, sets


def _category_sets(
    has_code: NDArray[np.bool_], columns: NDArray[np.intp], categories: list[tuple[Category, ...]]
) -> CategorySets:
    """A set per row of `has_code`, of the numbers by which kernels know its column's codes."""
    numbers = np.full((len(categories), _CODES_PER_BITSET), np.nan)
    for row, known in zip(numbers, categories, strict=True):
        row[: len(known)] = np.arange(len(known)) if _needs_codes(known) else known
    splits, codes = np.nonzero(has_code & ~np.isnan(numbers)[columns])
    starts = starts_of(np.bincount(splits, minlength=len(columns)))
    return CategorySets(starts, numbers[columns[splits], codes])
