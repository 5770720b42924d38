"""The walk for sparse rows. cpp/kernels/sparse_walk.cpp has the method."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.kernels.kernel import ROWS, Times, adding_time
from fastforest._engine.kernels.sparse_entries import EntryTables, blank_keys
from fastforest._engine.kernels.trees import Trees
from fastforest._model import Forest
from fastforest._model.ragged import owners_of, starts_of

_LEAF_FLAG, _SKIPPED_AT_ONCE = 2**31, 8
# Times are nanoseconds.
_USED_ENTRY_TIME, _TURN_TIME, _STEP_TIME = 6.0, 0.9, 1.2

_Integers = NDArray[np.integer[Any]]


class SparseWalkTables(NamedTuple):
    """See cpp/kernels/sparse_walk.cpp."""

    entries: EntryTables
    turn_starts: NDArray[np.uint32]
    turns: NDArray[np.void]
    first_states: NDArray[np.uint64]
    n_trees: int
    chain_columns: NDArray[np.uint32]
    links: NDArray[np.void]


class _Listed(NamedTuple):
    """The splits that go in the index, and the state that a turn at each leaves in its tree."""

    nodes: _Integers
    trees: _Integers
    states: NDArray[np.uint64]


class _Sides:
    """Tells the child of a split that an absent entry takes from the other one."""

    def __init__(self, forest: Forest, absent_is_missing: bool) -> None:
        self.forest, self.blank_keys = forest, blank_keys(forest, absent_is_missing)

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


def build(trees: Trees, entries: EntryTables, absent_is_missing: bool) -> SparseWalkTables:
    """Return the tables for rows whose absent entries are missing, or else zero."""
    sides = _Sides(trees.forest, absent_is_missing)
    chains = _Chains(sides)
    listed, first_states = chains.blank_paths()
    index = _index(sides, listed)
    return SparseWalkTables(entries, *index, first_states, trees.count, *chains.tables())


def block_times(trees: Trees, tables: SparseWalkTables) -> Times:
    """Return the time of each number of rows, without that of their entries."""
    steps = 5 + trees.mean_depth / 3
    return ROWS * trees.count * (1 + adding_time(trees.forest) + _STEP_TIME * steps)


def entry_times(tables: SparseWalkTables) -> NDArray[np.float64]:
    """Return the time of an entry in each column."""
    return np.asarray(_USED_ENTRY_TIME + _TURN_TIME * np.diff(tables.turn_starts))


def _index(sides: _Sides, listed: _Listed) -> tuple[NDArray[np.uint32], NDArray[np.void]]:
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
    turns["state"] = np.minimum.reduceat(listed.states[order], firsts)
    for name, field in key_fields.items():
        turns[name] = field[order[firsts]]
    starts = columns[order[firsts]].searchsorted(np.arange(forest.n_columns + 1))
    return starts.astype(np.uint32), turns
