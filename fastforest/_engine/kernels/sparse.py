"""The kernel for sparse rows. cpp/kernels/sparse.cpp has the method."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._engine.kernels.kernel import adding_time
from fastforest._engine.kernels.trees import Trees
from fastforest._model import Forest, Reading
from fastforest._model.ragged import owners_of, starts_of

_STATE_BITS = CONSTANTS["kStateBits"]
_ALL_BITS = np.uint64(2**_STATE_BITS - 1)
_LEAF_FLAG, _SKIPPED_AT_ONCE = 2**31, 8
_MOST_FEATURES = 2**26
# Times are nanoseconds.
_ENTRY_TIME, _USED_ENTRY_TIME, _TURN_TIME, _STEP_TIME = 0.8, 6.0, 0.9, 1.2

_Integers = NDArray[np.integer[Any]]


class SparseTables(NamedTuple):
    """See cpp/kernels/sparse.cpp."""

    columns: NDArray[np.uint32]
    last_feature: int
    turn_starts: NDArray[np.uint32]
    turns: NDArray[np.void]
    first_states: NDArray[np.uint64]
    n_trees: int
    bit_leaves: NDArray[np.uint8] | None
    chain_columns: NDArray[np.uint32] | None = None
    links: NDArray[np.void] | None = None


class _Listed(NamedTuple):
    """The splits that go in the index, and the state that a turn at each leaves in its tree."""

    nodes: _Integers
    trees: _Integers
    states: NDArray[np.uint64]


class _Sides:
    """Tells the child of a split that an absent entry takes from the other one."""

    def __init__(self, forest: Forest, absent_is_missing: bool) -> None:
        self.forest, self.blank_keys = forest, _blank_keys(forest, absent_is_missing)

    def is_numeric_split(self, nodes: _Integers) -> NDArray[np.bool_]:
        return self.columns(nodes) < self.forest.first_categorical

    def columns(self, nodes: _Integers) -> _Integers:
        return np.asarray(self.forest.nodes[nodes, 1] & (1 << self.forest.column_bits) - 1, np.intp)

    def goes_right(self, nodes: _Integers) -> NDArray[np.bool_]:
        thresholds, edges = self.forest.nodes[nodes].T
        keys = self.blank_keys[edges & (2 << self.forest.column_bits) - 1]
        right: NDArray[np.bool_] = keys > thresholds
        has_set = ~self.is_numeric_split(nodes)
        bits = thresholds[has_set] + keys[has_set]
        right[has_set] = self.forest.category_sets[bits // 8] >> bits % 8 & 1
        return right

    def turning_keys(self, nodes: _Integers) -> tuple[_Integers, _Integers]:
        """Return the `low` and `span` of the keys that turn at each split."""
        thresholds, edges = self.forest.nodes[nodes].T
        missing_goes_right = (edges >> self.forest.column_bits & 1) * (~thresholds > 0)
        # Keys from `missing_goes_right` to the threshold go left, and all the others right.
        n_left = thresholds + 1 - missing_goes_right
        turns_left, has_set = self.goes_right(nodes), ~self.is_numeric_split(nodes)
        low = np.select([has_set, turns_left], [thresholds, missing_goes_right], thresholds + 1)
        return low, np.select([has_set, turns_left], [turns_left, n_left], -n_left)

    def children(self, nodes: _Integers) -> tuple[_Integers, _Integers]:
        """Return the children on the absent side, and those that a turn leads to."""
        offsets = self.forest.nodes[nodes, 1] >> self.forest.column_bits + 1
        lefts, right = nodes + offsets.astype(np.int64), self.goes_right(nodes)
        return lefts + right, lefts + ~right


class _Chains:
    """Gives each node a place, just before that of its child on the absent side."""

    def __init__(self, sides: _Sides) -> None:
        self._sides, forest = sides, sides.forest
        heads = np.arange(len(forest.nodes))
        is_split = sides.columns(heads) < forest.n_columns
        self._splits = np.flatnonzero(is_split)
        absent, turned = sides.children(self._splits)
        heads[absent] = self._splits
        while not np.array_equal(higher := heads[heads], heads):
            heads = higher
        # Children follow their parents. A leaf that is a chain by itself needs no place.
        order = heads.argsort(kind="stable")
        self._nodes = order[is_split[heads[order]]]
        self._places = np.zeros_like(heads)
        self._places[self._nodes] = np.arange(len(self._nodes))
        self._targets = np.where(is_split, self._places, forest.nodes[:, 0].astype(np.int64))
        self._targets[~is_split] += _LEAF_FLAG
        self._turn_targets = self._targets[self._nodes]
        self._turn_targets[self._places[self._splits]] = self._targets[turned]

    def tables(self) -> tuple[NDArray[np.uint32], NDArray[np.void]]:
        """Return the kernel's `chain_columns` and `links`."""
        key, places = self._sides.forest.nodes.dtype, self._places[self._splits]
        layout = [("low", key), ("span", key), ("column", np.uint32), ("target", np.uint32)]
        links = np.zeros(len(self._nodes), layout)
        links["span"] = 1
        links["low"][places], links["span"][places] = self._sides.turning_keys(self._splits)
        links["column"], links["target"] = self._sides.columns(self._nodes), self._turn_targets
        return np.pad(links["column"], (0, _SKIPPED_AT_ONCE)), links

    def blank_paths(self) -> tuple[_Listed, NDArray[np.uint64]]:
        """Return the splits on the empty row's paths, up to one of a category, and first states.

        A state is a place above the target to go on from.
        """
        roots = self._sides.forest.node_starts[:-1]
        ends = np.flatnonzero(~self._sides.is_numeric_split(self._nodes))
        is_listed, firsts = self._sides.is_numeric_split(roots), self._places[roots]
        stops = np.where(is_listed, ends[ends.searchsorted(firsts)], firsts)
        starts = starts_of(stops - firsts)
        trees = owners_of(starts)
        places = np.arange(len(trees)) + (firsts - starts[:-1])[trees]
        states = (places << 32) + self._turn_targets[places]
        first_states = (stops << 32) + self._targets[np.where(is_listed, self._nodes[stops], roots)]
        listed = _Listed(self._nodes[places], trees, states.astype(np.uint64))
        return listed, first_states.astype(np.uint64)


def takes(forest: Forest) -> bool:
    """Return whether each feature has at most one column, and only splits read the columns."""
    used = forest.used_features
    is_bare = forest.linear is None and forest.lookups is None
    return is_bare and 0 < len(used) == forest.n_columns and used[-1] < _MOST_FEATURES


def build(forest: Forest, absent_is_missing: bool) -> SparseTables:
    """Return the tables for rows whose absent entries are missing, or else zero."""
    sides, bit_leaves, chain_columns, links = _Sides(forest, absent_is_missing), None, None, None
    is_small = np.diff(forest.leaf_starts).max() <= _STATE_BITS
    if is_small and forest.first_categorical == forest.n_columns:
        listed, bit_leaves = _list_every_split(sides)
        first_states = np.full(forest.n_trees, _ALL_BITS)
    else:
        chains = _Chains(sides)
        listed, first_states = chains.blank_paths()
        chain_columns, links = chains.tables()
    last_feature = int(forest.column_features.max()) + 1
    columns = np.full(last_feature + 1, forest.n_columns, np.uint32)
    columns[forest.column_features] = np.arange(forest.n_columns)
    starts, turns = _index(sides, listed, np.minimum if bit_leaves is None else np.bitwise_and)
    index = starts, turns, first_states, forest.n_trees
    return SparseTables(columns, last_feature, *index, bit_leaves, chain_columns, links)


def row_time(trees: Trees, tables: SparseTables) -> float:
    """Return the time of a row, without that of its entries."""
    steps = 0 if tables.bit_leaves is not None else 5 + trees.mean_depth / 4
    return trees.count * (1 + adding_time(trees.forest) + _STEP_TIME * steps)


def entry_times(tables: SparseTables) -> NDArray[np.float64]:
    """Return the time of an entry in each column, and lastly of one in no column."""
    in_columns = _USED_ENTRY_TIME + _TURN_TIME * np.diff(tables.turn_starts)
    return np.asarray(_ENTRY_TIME + np.append(in_columns, 0))


def _blank_keys(forest: Forest, absent_is_missing: bool) -> _Integers:
    """Return the keys of a row that stores nothing, and again with missing as the highest."""
    rules, n_columns, second_run = forest.inputs, forest.n_columns, 1 << forest.column_bits
    keys = np.zeros(second_run + n_columns, forest.nodes.dtype)
    highest = np.iinfo(keys.dtype).max
    with np.errstate(over="ignore"):
        zero_is_missing = abs(np.dtype(rules.dtype).type(rules.missing_value)) <= rules.zero_band
    if not (absent_is_missing or zero_is_missing):
        keys[:n_columns][forest.column_readings == Reading.NUMBER] = highest // 2 + 1
        codes = keys[forest.first_categorical : n_columns]
        zeros = np.flatnonzero(forest.category_values == 0)
        owners = forest.category_starts.searchsorted(zeros, "right") - 1
        codes[:] = 1
        codes[owners] = 2 + zeros - forest.category_starts[owners]
    keys[second_run:] = keys[:n_columns]
    keys[second_run:][keys[:n_columns] == 0] = highest
    return keys


def _list_every_split(sides: _Sides) -> tuple[_Listed, NDArray[np.uint8]]:
    """Return all the splits, and the leaf that each bit of each tree stands for."""
    forest, levels = sides.forest, []
    nodes = forest.node_starts[:-1]
    while len(nodes := nodes[sides.is_numeric_split(nodes)]):
        absent, turned = sides.children(nodes)
        levels.append((nodes, absent, turned))
        nodes = np.concatenate([absent, turned])
    n_leaves = np.ones(len(forest.nodes), np.uint64)
    first_bits, cleared = np.zeros_like(n_leaves), np.zeros_like(n_leaves)
    for nodes, absent, turned in reversed(levels):
        n_leaves[nodes] = n_leaves[absent] + n_leaves[turned]
    for nodes, absent, turned in levels:
        first_bits[absent] = first_bits[nodes]
        first_bits[turned] = first_bits[nodes] + n_leaves[absent]
        cleared[nodes] = ~(_ALL_BITS << n_leaves[absent]) << first_bits[nodes]
    trees = np.arange(forest.n_trees).repeat(np.diff(forest.node_starts))
    splits, leaves = np.flatnonzero(cleared), np.flatnonzero(cleared == 0)
    bit_leaves = np.zeros((forest.n_trees, _STATE_BITS), np.uint8)
    bit_leaves[trees[leaves], first_bits[leaves]] = forest.nodes[leaves, 0]
    return _Listed(splits, trees[splits], ~cleared[splits]), bit_leaves


def _index(
    sides: _Sides, listed: _Listed, join: np.ufunc
) -> tuple[NDArray[np.uint32], NDArray[np.void]]:
    """Return where each column's turns start, and the turns. Equal ones in a tree are joined."""
    forest = sides.forest
    low, span = sides.turning_keys(listed.nodes)
    key_fields = {"low": low, "span": span, "tree": listed.trees}
    columns = sides.columns(listed.nodes)
    order = np.lexsort([*key_fields.values(), columns])
    is_new = np.arange(len(order)) == 0
    for field in (*key_fields.values(), columns):
        is_new[1:] |= np.diff(field[order]) != 0
    firsts = np.flatnonzero(is_new)
    layout = [(name, forest.nodes.dtype) for name in (*key_fields, "padding")]
    turns = np.zeros(len(firsts), [("state", np.uint64), *layout])
    turns["state"] = join.reduceat(listed.states[order], firsts)
    for name, field in key_fields.items():
        turns[name] = field[order[firsts]]
    starts = columns[order[firsts]].searchsorted(np.arange(forest.n_columns + 1))
    return starts.astype(np.uint32), turns
