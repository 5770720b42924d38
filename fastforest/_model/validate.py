"""The checks that let kernels index a `Forest` without bounds checks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fastforest._model.checks import (
    check_array,
    check_choices,
    check_indices,
    check_starts,
    require,
)
from fastforest._model.limits import check_limit
from fastforest._model.links import LINKS
from fastforest._model.scoring import Scoring
from fastforest._model.structure import check_trees
from fastforest._model.values import ValueRules

if TYPE_CHECKING:
    from fastforest._model.forest import Forest, LinearLeaves


def validate(forest: Forest) -> None:
    """Raise a ValueError that names the first thing wrong with `forest`."""
    check_rules(forest.inputs, forest.scoring)
    _check_columns(forest)
    _check_categories(forest)
    _check_tree_tables(forest)
    _check_leaves(forest)
    check_trees(
        forest.nodes,
        forest.node_starts,
        forest.n_columns,
        np.diff(forest.category_starts) + 2,
        8 * len(forest.category_sets),
    )


def check_rules(inputs: ValueRules, scoring: Scoring) -> None:
    """Run the part of `validate` that needs no arrays, before any is allocated."""
    check_choices(inputs, scoring)
    check_limit("features", inputs.n_features)
    check_limit("outputs", scoring.n_outputs)
    require(inputs.n_features >= 1, "it has no features")
    require(scoring.n_outputs >= 1, "it has no outputs")
    require(inputs.zero_band >= 0, "the band of values read as zero is negative")
    base, link = scoring.base, scoring.link
    for terms in (base, scoring.later_base):
        require(terms is None or len(terms) == scoring.n_outputs, "it needs one base per output")
    require(link != "mean_and_variance" or scoring.n_outputs == 2, f"{link} needs two outputs")
    require(scoring.best_iteration is None or scoring.best_iteration > 0, "best_iteration < 1")
    require(
        link in LINKS and scoring.dtype in LINKS[link].dtypes,
        f"there is no {scoring.dtype} link named {link[:80]!r}",
    )


def _check_columns(forest: Forest) -> None:
    check_array("column_features", forest.column_features, np.int32, None)
    readings = forest.column_readings
    check_array("column_readings", readings, np.uint8, forest.n_columns)
    n_features = forest.inputs.n_features
    if forest.lookups is not None:
        require(forest.linear is None, "linear leaves cannot go with lookups")
        forest.lookups.check(n_features)
        n_features += forest.lookups.n_columns
    check_indices("a feature index", forest.column_features, n_features)
    check_indices("a column's reading", readings, 3)
    order = readings.astype(np.int64) * n_features + forest.column_features
    require(np.all(order[1:] > order[:-1]), "columns are not sorted by reading and feature")


def _check_categories(forest: Forest) -> None:
    values, starts = forest.category_values, forest.category_starts
    check_array("category_values", values, np.float64, None)
    check_array("category_sets", forest.category_sets, np.uint8, None)
    check_limit("bits of category sets", 8 * len(forest.category_sets))
    n_categorical = forest.n_columns - forest.first_categorical
    check_starts("category_starts", starts, n_categorical, len(values))
    check_limit("categories in one feature", int(np.diff(starts).max(initial=0)))
    require(len(forest.category_sets) or not n_categorical, "it has categories but no sets")
    rising = np.ones(len(values) + 1, dtype=bool)
    rising[1:-1] = values[1:] > values[:-1]
    rising[starts] = True
    require(rising.all() and not np.isnan(values).any(), "categories are not in ascending order")


def _check_tree_tables(forest: Forest) -> None:
    nodes = forest.nodes
    narrow = forest.inputs.dtype == "float32" and getattr(nodes, "dtype", None) == np.uint32
    check_array("nodes", nodes, np.uint32 if narrow else np.uint64, None, 2)
    check_limit("nodes", len(nodes))
    check_starts("node_starts", forest.node_starts, None, len(nodes))
    check_limit("trees", forest.n_trees)
    require(np.all(np.diff(forest.node_starts) % 2), "a tree has an even number of nodes")
    check_starts("iteration_starts", forest.iteration_starts, None, forest.n_trees)
    check_array("tree_outputs", forest.tree_outputs, np.int32, forest.n_trees)


def _check_leaves(forest: Forest) -> None:
    n_leaves, n_outputs = (len(forest.nodes) + forest.n_trees) // 2, forest.scoring.n_outputs
    check_array("leaf_values", forest.leaf_values, forest.scoring.dtype, n_leaves, None)
    width = forest.leaf_values.shape[1]
    require(width in (1, n_outputs), f"leaves hold {width} values for {n_outputs} outputs")
    check_indices("a tree's output", forest.tree_outputs, n_outputs - width + 1)
    check_array("leaf_ids", forest.leaf_ids, np.int32, n_leaves)
    if forest.leaf_weights is not None:
        check_array("leaf_weights", forest.leaf_weights, np.float64, n_leaves)
    if forest.linear is not None:
        scoring = forest.scoring
        require(
            width == 1
            and scoring.dtype == forest.inputs.dtype == "float64"
            and scoring.aggregate in ("sum", "mean"),
            "linear leaves need a float64 sum of single values",
        )
        _check_linear(forest.linear, n_leaves, forest.first_categorical)


def _check_linear(linear: LinearLeaves, n_leaves: int, n_columns: int) -> None:
    check_array("linear constants", linear.constants, np.float64, n_leaves)
    check_array("linear columns", linear.columns, np.int32, None)
    check_array("linear coefficients", linear.coefficients, np.float64, len(linear.columns))
    check_starts("linear starts", linear.starts, n_leaves, len(linear.columns))
    check_indices("a linear leaf's column", linear.columns, n_columns)
