"""Spells CatBoost's two kinds of tree out as ordinary binary trees."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model import SourceTrees
from fastforest._model.checks import check_indices, require
from fastforest._model.ragged import owners_of, starts_of
from fastforest._sources.catboost.document import Trees

_MOST_DEPTH = 30
_NODES_PER_BATCH = 2**16


class Tests(NamedTuple):
    """What each of the model's splits asks. A row goes right if it is above the threshold."""

    features: NDArray[np.int64]
    thresholds: NDArray[np.float64]
    missing_left: NDArray[np.bool_]


class _Nodes(NamedTuple):
    """An item per node. A leaf has a left child of -1."""

    starts: NDArray[np.int64]
    left: NDArray[np.int64]
    right: NDArray[np.int64]
    splits: NDArray[np.int64]
    leaves: NDArray[np.int64]
    """Places among all the model's leaves."""
    ids: NDArray[np.int64]
    """What `calc_leaf_indexes` calls each leaf."""


def source_trees(
    trees: Trees, tests: Tests, outputs: NDArray[np.int64], n_outputs: int
) -> tuple[list[SourceTrees], NDArray[np.int32]]:
    """Return the trees and their nodes' ids. A leaf's k-th value goes to `outputs[k]`."""
    sizes, n_leaves = trees.sizes, len(trees.leaf_values) // trees.n_outputs
    require(
        sizes.min(initial=0) >= 0 and sizes.sum() == len(trees.splits),
        "its trees do not cover its splits",
    )
    require(len(trees.leaf_values) % trees.n_outputs == 0, "its last leaf lacks some values")
    require(len(trees.leaf_weights) in (0, n_leaves), "it needs one weight per leaf")
    values = np.zeros((n_leaves, n_outputs))
    values[:, outputs] = trees.leaf_values.reshape(n_leaves, trees.n_outputs)
    # Leaves look up a test too, and a model may have none.
    features, thresholds, missing_left = (np.append(part, 0) for part in tests)
    batches, ids = [], [np.empty(0, np.int32)]
    for nodes in _stepped(trees, n_leaves) if len(trees.steps) else _symmetric(trees, n_leaves):
        check_indices("a split", nodes.splits[nodes.left >= 0], len(tests.features))
        splits = np.where(nodes.left >= 0, nodes.splits, -1)
        batches.append(
            SourceTrees(
                starts=nodes.starts,
                left=nodes.left,
                right=nodes.right,
                feature=features[splits],
                threshold=thresholds[splits],
                missing_left=missing_left[splits].astype(bool),
                value=values[nodes.leaves],
                weight=trees.leaf_weights[nodes.leaves] if len(trees.leaf_weights) else None,
            )
        )
        ids.append(nodes.ids.astype(np.int32))
    return batches, np.concatenate(ids)


def _symmetric(trees: Trees, n_leaves: int) -> Iterator[_Nodes]:
    """Put each tree's last split at its root, so that leaves keep their order and SHAP values."""
    depths = trees.sizes
    require(
        depths.max(initial=0) <= _MOST_DEPTH and (1 << depths).sum() == n_leaves,
        "its leaves do not match the depths of its trees",
    )
    split_starts, leaf_starts = starts_of(depths), starts_of(1 << depths)
    splits = np.append(trees.splits, 0)
    cuts = np.flatnonzero(np.diff(2 * leaf_starts[:-1] // _NODES_PER_BATCH, prepend=-1))
    for first, stop in pairwise([*cuts, len(depths)]):
        starts = starts_of((2 << depths[first:stop]) - 1)
        owners = owners_of(starts)
        # Node i has the children 2i + 1 and 2i + 2.
        places, tree = np.arange(starts[-1]) - starts[owners], first + owners
        ids = places + 1 - (1 << depths[tree])
        levels = np.frexp(places + 1)[1] - 1
        yield _Nodes(
            starts=starts,
            left=np.where(ids < 0, 2 * places + 1, -1),
            right=2 * places + 2,
            splits=splits[split_starts[tree + 1] - 1 - levels],
            leaves=leaf_starts[tree] + np.maximum(ids, 0),
            ids=ids,
        )


def _stepped(trees: Trees, n_leaves: int) -> Iterator[_Nodes]:
    """Make two nodes of each, since a node may be both a split and the leaf on one of its sides."""
    steps, offsets, starts = trees.steps, trees.value_offsets, starts_of(trees.sizes)
    require(
        len(steps) == len(offsets) == len(trees.splits) <= 2 * n_leaves and trees.sizes.all(),
        "its nodes do not match its splits and leaves",
    )
    holds_leaf = ~steps.all(axis=1)
    leaves, rest = np.divmod(np.where(holds_leaf, offsets, 0), trees.n_outputs)
    check_indices("a leaf", np.where(rest, -1, leaves), n_leaves)
    owners = owners_of(starts)
    first_leaves = np.minimum.reduceat(np.where(holds_leaf, leaves, n_leaves), starts[:-1])
    places = (np.arange(len(steps)) - starts[owners])[:, None]
    children = np.where(steps, 2 * (places + steps), 2 * places + 1)
    children[~steps.any(axis=1)] = -1

    def with_leaves(of_splits: NDArray[Any]) -> NDArray[np.int64]:
        return np.column_stack([of_splits, np.full(len(steps), -1)]).ravel()

    yield _Nodes(
        starts=2 * starts,
        left=with_leaves(children[:, 0]),
        right=with_leaves(children[:, 1]),
        splits=with_leaves(trees.splits),
        leaves=leaves.repeat(2),
        ids=(leaves - first_leaves[owners]).repeat(2),
    )
