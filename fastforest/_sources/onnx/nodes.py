"""Reads the nodes of either generation of tree operator into one form."""

from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model.ragged import starts_of
from fastforest._sources.onnx.attributes import Attributes, require


class Mode(IntEnum):
    """Numbered as in `TreeEnsemble`, which has no nodes for leaves."""

    BRANCH_LEQ = 0
    BRANCH_LT = 1
    BRANCH_GTE = 2
    BRANCH_GT = 3
    BRANCH_EQ = 4
    BRANCH_NEQ = 5
    BRANCH_MEMBER = 6
    LEAF = 7


class Votes(NamedTuple):
    """Each vote adds a weight to an output when a row reaches its node."""

    nodes: NDArray[np.int64]
    outputs: NDArray[np.int64]
    weights: NDArray[np.float64]


class Nodes(NamedTuple):
    """The branches and leaves of all trees. A node may have several parents."""

    roots: NDArray[np.int64]
    ids: NDArray[np.int64]
    """What the model calls each leaf."""
    modes: NDArray[np.uint8]
    features: NDArray[np.int64]
    values: NDArray[np.float64]
    nan_is_true: NDArray[np.bool_]
    children: NDArray[np.int64]
    """Shape (n_nodes, 2): where a true and a false test lead; -1 for a leaf."""
    member_nodes: NDArray[np.int64]
    members: NDArray[np.float64]
    """The items of all `BRANCH_MEMBER` sets, each of which belongs to its `member_nodes`."""
    votes: Votes


def read_keyed_nodes(attributes: Attributes, dtype: str, vote_prefix: str) -> Nodes:
    """`TreeEnsembleRegressor` and `TreeEnsembleClassifier` name a node by a tree and a node id."""
    tree_ids = attributes.integers("nodes_treeids")
    n_nodes = len(tree_ids)
    require(n_nodes, "it has no nodes")
    ids = attributes.integers("nodes_nodeids", n_nodes)
    directory = _Directory(tree_ids, ids)
    roots = np.flatnonzero(np.diff(tree_ids, prepend=-1))
    require(len(set(tree_ids[roots].tolist())) == len(roots), "the nodes of two trees are mixed")

    modes = attributes.places("nodes_modes", [mode.name for mode in Mode], n_nodes)
    require(np.all(modes != Mode.BRANCH_MEMBER), "only TreeEnsemble has BRANCH_MEMBER nodes")
    branches = np.flatnonzero(modes != Mode.LEAF)
    children = np.full((n_nodes, 2), -1)
    for side, name in enumerate(("nodes_truenodeids", "nodes_falsenodeids")):
        child_ids = attributes.integers(name, n_nodes)[branches]
        children[branches, side] = directory.find(name, tree_ids[branches], child_ids)

    outputs = attributes.integers(f"{vote_prefix}_ids")
    voters = directory.find(
        f"{vote_prefix}_nodeids",
        attributes.integers(f"{vote_prefix}_treeids", len(outputs)),
        attributes.integers(f"{vote_prefix}_nodeids", len(outputs)),
    )
    weights = attributes.reals(f"{vote_prefix}_weights", dtype, len(outputs))
    return Nodes(
        roots=roots,
        ids=ids,
        modes=modes,
        features=attributes.integers("nodes_featureids", n_nodes),
        values=attributes.reals("nodes_values", dtype, n_nodes),
        nan_is_true=attributes.flags("nodes_missing_value_tracks_true", n_nodes),
        children=children,
        member_nodes=np.empty(0, np.int64),
        members=np.empty(0),
        votes=Votes(voters, outputs, weights),
    )


def read_indexed_nodes(attributes: Attributes, dtype: str) -> Nodes:
    """`TreeEnsemble` lists branches and leaves apart. Here the leaves follow the branches."""
    modes = attributes.tensor("nodes_modes", np.uint8)
    require(np.all(modes < Mode.LEAF), "nodes_modes holds an unknown mode")
    outputs = attributes.integers("leaf_targetids")
    n_branches, n_leaves = len(modes), len(outputs)
    roots = attributes.integers("tree_roots")
    require(len(roots), "it has no trees")
    require(np.all((roots >= 0) & (roots < n_branches)), "tree_roots is out of range")

    children = np.full((n_branches + n_leaves, 2), -1)
    for side, outcome in enumerate(("true", "false")):
        places = attributes.integers(f"nodes_{outcome}nodeids", n_branches)
        is_leaf = attributes.integers(f"nodes_{outcome}leafs", n_branches) != 0
        require(
            np.all((places >= 0) & (places < np.where(is_leaf, n_leaves, n_branches))),
            f"nodes_{outcome}nodeids is out of range",
        )
        children[:n_branches, side] = places + n_branches * is_leaf

    listed = attributes.reals("membership_values", dtype)
    ends_set, set_nodes = np.isnan(listed), np.flatnonzero(modes == Mode.BRANCH_MEMBER)
    sets = starts_of(ends_set)[:-1][~ends_set]
    require(
        np.array_equal(sets[np.diff(sets, prepend=-1) > 0], np.arange(len(set_nodes))),
        f"membership_values does not hold one set for each of {len(set_nodes)} nodes",
    )
    to_leaves = (0, n_leaves)
    return Nodes(
        roots=roots,
        ids=np.arange(-n_branches, n_leaves),
        modes=np.pad(modes, to_leaves, constant_values=Mode.LEAF),
        features=np.pad(attributes.integers("nodes_featureids", n_branches), to_leaves),
        values=np.pad(attributes.reals("nodes_splits", dtype, n_branches), to_leaves),
        nan_is_true=np.pad(
            attributes.flags("nodes_missing_value_tracks_true", n_branches), to_leaves
        ),
        children=children,
        member_nodes=set_nodes[sets],
        members=listed[~ends_set],
        votes=Votes(
            n_branches + np.arange(n_leaves),
            outputs,
            attributes.reals("leaf_weights", dtype, n_leaves),
        ),
    )


class _Directory:
    """Finds nodes by tree id and node id."""

    def __init__(self, tree_ids: NDArray[np.int64], node_ids: NDArray[np.int64]) -> None:
        self._check_range("nodes_treeids or nodes_nodeids", tree_ids, node_ids)
        self._tree_ids, self._node_ids = tree_ids, node_ids
        self._starts = np.append(np.flatnonzero(node_ids == 0), len(node_ids))
        own = self._guess(tree_ids, node_ids)
        self._is_numbered = own is not None and np.array_equal(own, np.arange(len(own)))
        if not self._is_numbered:
            require(np.all(np.diff(self._sorted[1])), "two nodes of a tree have the same id")

    def find(
        self, name: str, tree_ids: NDArray[np.int64], node_ids: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        self._check_range(name, tree_ids, node_ids)
        if self._is_numbered and (guess := self._guess(tree_ids, node_ids)) is not None:
            return guess
        (order, known), keys = self._sorted, tree_ids << 31 | node_ids
        places = np.searchsorted(known[:-1], keys)
        for stray in np.flatnonzero(known[places] != keys)[:1]:
            node = f"node {node_ids[stray]} of tree {tree_ids[stray]}"
            raise ValueError(f"invalid model: {name} refers to {node}, which does not exist")
        return order[places]

    def _guess(
        self, tree_ids: NDArray[np.int64], node_ids: NDArray[np.int64]
    ) -> NDArray[np.int64] | None:
        """Return the places if trees and nodes are numbered from 0, as converters do."""
        places: NDArray[np.int64] = self._starts.take(tree_ids, mode="clip")
        places += node_ids
        is_right = (
            places.max(initial=0) < len(self._tree_ids)
            and np.array_equal(self._tree_ids[places], tree_ids)
            and np.array_equal(self._node_ids[places], node_ids)
        )
        return places if is_right else None

    @cached_property
    def _sorted(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The nodes in the order of their keys, and those keys."""
        keys = self._tree_ids << 31 | self._node_ids
        order = np.argsort(keys, kind="stable")
        return order, keys[order]

    @staticmethod
    def _check_range(name: str, *ids: NDArray[np.int64]) -> None:
        in_range = all(own.min(initial=0) >= 0 and own.max(initial=0) < 2**31 for own in ids)
        require(in_range, f"an id in {name} is out of range")
