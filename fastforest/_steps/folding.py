"""Folds one-hot columns into the trees, so that no one-hot matrix is ever made.

A feature that depends on nothing but "is the code k?" has two values, and a split on it sends
each to one side. So it is a category split on the code. The features of one code make a group,
which the forest then reads as one column, however many categories there are.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model import Forest, Reading
from fastforest._model.packing import swap_children
from fastforest._model.ragged import starts_of
from fastforest._model.steps import Op
from fastforest._steps.builder import Builder, Node, Traced
from fastforest._steps.linking import link
from fastforest._steps.runner import Runner

# Below this, a column for each feature is faster than a category split.
_SMALLEST_GROUP = 4
# By the mean leaves of a tree. The kernels for larger trees lose more by a category split.
_FEWEST_FEATURES = {200: _SMALLEST_GROUP, 1400: 24, math.inf: 256}
# Each split's set has a bit for each feature of its group, so many splits call for small groups.
_LARGEST_GROUP, _LARGEST_FOR_ANY_FOREST, _BITS_OF_SETS = 1022, 62, 2**26
_MOST_VARIANTS = 64
_CONSTANT, _MIXED = -1, -2


class Group(NamedTuple):
    features: list[int]
    values: NDArray[np.float64]
    """Shape (2, n_features): what each feature is when the code is another, and its own."""

    def place_node(self, builder: Builder, nodes: Sequence[Node]) -> Node:
        """Return the node that gives the place among `features` of the one that is on, or -1."""
        pivots = _pivots(builder, [nodes[feature] for feature in self.features])
        codes, values = zip(*(builder.indicators[pivot] for pivot in pivots), strict=True)
        places = np.full(2 + max(values) + 1, -1)
        places[2 + np.array(values)] = np.arange(len(values))
        return builder.look_up(codes[0], places)


def find_groups(
    forests: Sequence[Forest], traces: Sequence[Traced], used: NDArray[np.int32]
) -> list[Group]:
    """Return the groups that can be folded in every forest, whatever the dtypes of a call."""
    if not all(trace.builder.indicators for trace in traces) or any(
        forest.linear is not None or forest.lookups is not None for forest in forests
    ):
        return []
    pivots = np.array([_pivots(b, [nodes[f] for f in used.tolist()]) for b, nodes in traces])
    has_pivot = (pivots >= 0).all(axis=0)
    features, pivots = used[has_pivot], pivots[:, has_pivot]
    leaves = max(len(forest.leaf_ids) / max(forest.n_trees, 1) for forest in forests)
    if len(features) < min(n for most, n in _FEWEST_FEATURES.items() if leaves < most):
        return []
    variants = [
        _two_values(builder, [nodes[f] for f in features.tolist()], own.tolist())
        for (builder, nodes), own in zip(traces, pivots, strict=True)
    ]
    if not all(variants):
        return []
    values, *others = {v.tobytes(): v for some in variants for v in some}.values()
    unfit = {f for forest in forests for f in _unfit_features(forest, features, values, others)}

    by_code: dict[tuple[Node, ...], dict[tuple[int, ...], int]] = {}
    for place, (feature, own) in enumerate(zip(features.tolist(), pivots.T.tolist(), strict=True)):
        tests = (trace.builder.indicators[p] for trace, p in zip(traces, own, strict=True))
        codes, tested = zip(*tests, strict=True)
        if feature not in unfit:
            by_code.setdefault(codes, {}).setdefault(tested, place)
    n_splits = max(len(forest.nodes) // 2 for forest in forests)
    largest = min(max(_BITS_OF_SETS // n_splits, _LARGEST_FOR_ANY_FOREST), _LARGEST_GROUP)
    return [
        Group(features[part].tolist(), values[:, part])
        for places in by_code.values()
        if len(places) >= _SMALLEST_GROUP
        for part in np.array_split([*places.values()], math.ceil(len(places) / largest))
    ]


def _pivots(builder: Builder, nodes: Sequence[Node]) -> list[Node]:
    """Return the one indicator that each node depends on, or a negative number."""

    def pivot(node: Node) -> Node:
        op, operands, _, _ = builder.operations[node]
        if node in builder.indicators or not operands:
            return node if operands else _CONSTANT if op == Op.CONSTANT else _MIXED
        if node not in known:
            found = set(map(pivot, operands)) - {_CONSTANT}
            known[node] = _MIXED if len(found) > 1 else found.pop() if found else _CONSTANT
        return known[node]

    known: dict[Node, Node] = {}
    return list(map(pivot, nodes))


def _two_values(builder: Builder, nodes: list[Node], pivots: list[Node]) -> list[NDArray[Any]]:
    """Return the nodes' values for an indicator of 0 and of 1, for each choice of their types."""
    program = builder.finish(nodes, instead=dict.fromkeys(pivots, builder.number(0)))
    rules = sorted(set(program.types.tolist()))
    choices = [builder.types.roundings(rule) for rule in rules]
    if math.prod(map(len, choices)) > _MOST_VARIANTS:
        return []
    codes, variants = np.zeros(len(program.type_rules), int), []
    for codes[rules] in itertools.product(*choices):
        linked = link(program, codes.tolist())
        variants.append(Runner(linked).run(np.repeat([[0.0], [1.0]], len(linked.reads), axis=1)))
    return variants


class _Splits(NamedTuple):
    nodes: NDArray[np.intp]
    columns: NDArray[np.intp]
    places: NDArray[np.intp]
    """The place of each split's feature among those asked for."""


def _splits_on(forest: Forest, features: NDArray[Any]) -> _Splits:
    place_of = np.full(forest.inputs.n_features, -1)
    place_of[features] = np.arange(len(features))
    by_column = np.append(place_of[forest.column_features], -1)
    columns = (forest.nodes[:, 1] & ((1 << forest.column_bits) - 1)).astype(np.intp)
    nodes = np.flatnonzero((by_column >= 0)[columns])
    columns = columns[nodes]
    return _Splits(nodes, columns, by_column[columns])


def _unfit_features(
    forest: Forest, features: NDArray[Any], values: NDArray[Any], others: list[NDArray[Any]]
) -> list[int]:
    """Return the features that are categories already, or on whose sides the variants differ."""
    unfit: list[int] = forest.column_features[forest.first_categorical :].tolist()
    if others:
        splits = _splits_on(forest, features)
        sides = _goes_right(forest, splits, values)
        for variant in others:
            differs = (_goes_right(forest, splits, variant) != sides).any(axis=0)
            unfit += np.unique(features[splits.places[differs]]).tolist()
    return unfit


def _goes_right(forest: Forest, splits: _Splits, values: NDArray[Any]) -> NDArray[np.bool_]:
    """Return the side of each split for each row of `values`, by the rules of forest.py."""
    rules, key_type = forest.inputs, forest.nodes.dtype
    with np.errstate(over="ignore"):
        rounded = values.astype(rules.dtype).astype(f"f{key_type.itemsize}")
        missing_value = np.array(rules.missing_value, rules.dtype)
    rounded[np.abs(rounded) <= rules.zero_band] = 0
    zero, magnitudes = key_type.type(1 << 8 * key_type.itemsize - 1), np.abs(rounded).view(key_type)
    keys = np.where(rounded < 0, zero - magnitudes, zero + magnitudes)
    keys[np.isnan(rounded) | (rounded == missing_value)] = 0
    keys, (thresholds, edges) = keys[:, splits.places], forest.nodes[splits.nodes].T
    zero_is_missing = forest.column_readings[splits.columns] == Reading.ZERO_IS_MISSING
    is_missing = (keys == 0) | ((keys == zero) & zero_is_missing)
    missing_right = (edges >> forest.column_bits & 1) == 1
    return np.asarray(np.where(is_missing, missing_right, keys > thresholds), bool)


def fold(forest: Forest, groups: Sequence[Group]) -> Forest:
    """Return a forest with one more feature for each group, which its splits use instead."""
    if not groups:
        return forest
    features = np.concatenate([group.features for group in groups])
    sizes = np.array([len(group.features) for group in groups])
    splits = _splits_on(forest, features)
    off, on = _goes_right(forest, splits, np.hstack([group.values for group in groups]))
    group_of = np.repeat(np.arange(len(groups)), sizes)
    is_used = np.bincount(group_of[splits.places], minlength=len(groups)) > 0
    is_kept = ~np.isin(forest.column_features, features)
    n_kept, n_columns = int(is_kept.sum()), int(is_kept.sum() + is_used.sum())

    group = group_of[splits.places]
    set_starts = starts_of((sizes[group] + 2 + 7) // 8)
    members = 2 + splits.places - starts_of(sizes)[group]
    sets = np.zeros(set_starts[-1], np.uint8)
    sets[set_starts[:-1] + members // 8] = (on != off) << members % 8

    bits, new_bits, key_type = forest.column_bits, n_columns.bit_length(), forest.nodes.dtype
    column_of = np.append(np.cumsum(is_kept) - 1, n_columns).astype(key_type)
    nodes, edges = forest.nodes.copy(), forest.nodes[:, 1]
    nodes[:, 1] = edges >> bits << new_bits | column_of[edges & (1 << bits) - 1]
    nodes[splits.nodes, 0] = 8 * (len(forest.category_sets) + set_starts[:-1])
    group_columns = (n_kept + np.cumsum(is_used) - 1).astype(key_type)
    nodes[splits.nodes, 1] = edges[splits.nodes] >> bits + 1 << new_bits + 1 | group_columns[group]

    # Members of a set go right, and a kernel's work grows with their number.
    leaves: Any = slice(None)
    if off.any():
        is_swapped = np.zeros(len(nodes), np.uint8)
        is_swapped[splits.nodes[off]] = 1
        nodes, leaves = swap_children(nodes, forest.node_starts, new_bits, is_swapped)
    n_features, used_sizes = forest.inputs.n_features, sizes[is_used]
    new_features = (n_features + np.flatnonzero(is_used)).astype(np.int32)
    new_readings = np.full(len(new_features), Reading.CATEGORY, np.uint8)
    return replace(
        forest,
        inputs=replace(forest.inputs, n_features=n_features + len(groups)),
        column_features=np.append(forest.column_features[is_kept], new_features),
        column_readings=np.append(forest.column_readings[is_kept], new_readings),
        nodes=nodes,
        leaf_values=forest.leaf_values[leaves],
        leaf_ids=forest.leaf_ids[leaves],
        leaf_weights=None if forest.leaf_weights is None else forest.leaf_weights[leaves],
        category_starts=starts_of([*np.diff(forest.category_starts), *used_sizes]),
        category_values=np.concatenate([forest.category_values, *map(np.arange, used_sizes)]),
        category_sets=np.concatenate([forest.category_sets, sets]),
    )
