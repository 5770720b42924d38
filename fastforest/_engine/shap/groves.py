"""Lays the splits out for the kernel that explains one row; see cpp/kernels/shap_row.cpp."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._engine.shap.paths import Paths
from fastforest._engine.shap.survey import trace_chains
from fastforest._model.ragged import owners_of, starts_of

_LANES = CONSTANTS["kChainLanes"]
_STEP_CELLS = 2 * _LANES * CONSTANTS["kChainPoints"]
_BUNDLE = np.dtype([("ends", "f8", _LANES), ("parent_cells", "u4", _LANES), ("n_steps", "i8")])
# Larger groves waste fewer lanes, and smaller ones need less of the cache.
_GROVE_SPLITS = 720

_Integers = NDArray[np.integer[Any]]


class GroveTables(NamedTuple):
    """The kernel's `RowTables`, after the players and the rules."""

    members: NDArray[np.int64]
    groves: NDArray[np.int64]
    bundles: NDArray[np.void]
    repeats: NDArray[np.uint32]
    splits: NDArray[np.uint32]
    thresholds: _Integers
    key_places: NDArray[np.uint32]
    is_mirrored: NDArray[np.uint8]
    left_shares: NDArray[np.float64]
    passed_shares: NDArray[np.float64]
    right_leaves: NDArray[np.float64]
    most_slots: int
    n_gains: int


class _Members:
    """The pairs of a tree and a leaf value that have splits, grove after grove."""

    def __init__(self, paths: Paths, is_blank: NDArray[np.uint8], sizes: NDArray[np.int32]) -> None:
        counts = np.column_stack([paths.by_tree(np.add, 1 - b.astype("i4")) for b in is_blank.T])
        trees, values = counts.nonzero()
        kinds = (paths.forest.tree_outputs[trees] + values << 32) + sizes[trees]
        order = kinds.argsort(kind="stable")
        self.trees, self.values, self._shape = trees[order], values[order], counts.shape
        self.split_starts = starts_of(counts[self.trees, self.values])
        is_first = _changes(kinds[order]) | _changes(self.split_starts[:-1] // _GROVE_SPLITS)
        self._is_first = is_first | (sizes[self.trees] > CONSTANTS["kPointsPerPass"])
        self.grove_starts = np.append(self.split_starts[:-1][self._is_first], self.split_starts[-1])
        """The first split of each grove."""
        self.grove_sizes = sizes[self.trees[self._is_first]]

    def table(self) -> NDArray[np.int64]:
        """Return the kernel's `Member` for every tree and leaf value."""
        members, starts = np.zeros((*self._shape, 4), np.int64), self.split_starts
        earlier_trees = np.where(self._is_first, -1, np.roll(self.trees, 1))
        fields = self._is_first.cumsum() - 1, earlier_trees, starts[:-1], starts[1:]
        members[self.trees, self.values] = np.column_stack(fields)
        return members


def lay_out(
    paths: Paths,
    left_shares: NDArray[np.float64],
    is_blank: NDArray[np.uint8],
    sizes: NDArray[np.int32],
) -> GroveTables:
    """Return the tables for trees whose rules have `sizes`."""
    forest, members = paths.forest, _Members(paths, is_blank, sizes)
    splits, chains, children_first = trace_chains(
        forest.nodes,
        forest.node_starts,
        forest.column_bits,
        forest.leaf_values,
        paths.players[0],
        left_shares,
        is_blank,
        members.trees,
        members.values,
    )
    chain_starts, grove_starts = np.append(chains["head"], len(splits)), members.grove_starts
    lengths = np.diff(chain_starts)
    chain_groves = grove_starts.searchsorted(chains["head"], "right") - 1
    in_lanes, bundle_groves = _bundle(chain_groves, chains["right_turns"], lengths)
    n_steps = lengths[in_lanes[:, 0]]
    step_starts, grove_numbers = starts_of(n_steps), np.arange(len(grove_starts))
    first_bundles = bundle_groves.searchsorted(grove_numbers)
    first_slots = step_starts[first_bundles] * _LANES

    # Each slot's split, which is the last of a chain that has ended.
    step_bundles = owners_of(step_starts)
    slot_chains = in_lanes[step_bundles]
    places = (np.arange(len(step_bundles)) - step_starts[step_bundles])[:, None]
    has_ended = (places >= lengths[slot_chains]) | (slot_chains < 0)
    in_slots = chain_starts[:-1][slot_chains] + np.minimum(places, lengths[slot_chains] - 1)
    right_leaves = splits["right_leaf"][in_slots]
    right_leaves[has_ended] = chains["end_leaf"][slot_chains[has_ended]]
    slots = np.empty(len(splits), np.int64)
    slots[in_slots[~has_ended]] = np.flatnonzero(~has_ended)
    slots -= first_slots[:-1].repeat(np.diff(grove_starts))

    bundles, parents = np.zeros(len(in_lanes), _BUNDLE), chains["parent"][in_lanes]
    parent_cells = (slots[parents] // _LANES + 1) * _STEP_CELLS + slots[parents] % _LANES
    bundles["parent_cells"] = np.where((in_lanes < 0) | (parents < 0), 0, parent_cells)
    bundles["ends"], bundles["n_steps"] = chains["end_leaf"][in_lanes], n_steps

    repeated = np.flatnonzero(splits["earlier"] >= 0)
    earlier, turns = np.divmod(splits["earlier"][repeated], 2)
    first_gains, n_gains = _place_gains(members.grove_sizes, np.diff(first_slots))
    gains = slots + first_gains[:-1].repeat(np.diff(grove_starts))
    thresholds, edges = forest.nodes[splits["node"][in_slots.ravel()]].T
    first_repeats = repeated.searchsorted(grove_starts)
    return GroveTables(
        members.table(),
        np.column_stack([first_slots, first_bundles, first_repeats, first_gains]),
        bundles,
        np.column_stack([slots[repeated], slots[earlier], turns]).astype(np.uint32),
        np.column_stack([gains, splits["player"]]).astype(np.uint32)[children_first],
        thresholds.copy(),
        (edges & (2 << forest.column_bits) - 1).astype(np.uint32),
        splits["is_mirrored"][in_slots],
        splits["left_share"][in_slots],
        splits["passed_share"][in_slots],
        right_leaves,
        int(np.diff(first_slots).max(initial=0)),
        n_gains,
    )


def _changes(values: _Integers) -> NDArray[np.bool_]:
    """Return which of some values, none negative, start a run of equal ones."""
    return np.asarray(np.diff(values, prepend=-1) != 0)


def _bundle(
    groves: _Integers, right_turns: _Integers, lengths: _Integers
) -> tuple[_Integers, _Integers]:
    """Return each bundle's chains, longest first and -1 in a spare lane, and its grove."""
    # Chains below equally many right turns do not depend on each other.
    order = np.lexsort([-lengths, right_turns, groves])
    groves, ranks = groves[order], np.arange(len(order))
    is_first = _changes(groves) | _changes(right_turns[order])
    lanes = (ranks - np.maximum.accumulate(ranks * is_first)) % _LANES
    in_lanes = np.full((np.count_nonzero(lanes == 0), _LANES), -1)
    in_lanes[(lanes == 0).cumsum() - 1, lanes] = order
    return in_lanes, groves[lanes == 0]


def _place_gains(sizes: _Integers, n_slots: _Integers) -> tuple[_Integers, int]:
    """Return where each grove's gains start, and the room for all. Each rule has its own."""
    distinct, rules = np.unique(sizes, return_inverse=True)
    room = np.zeros(len(distinct), np.int64)
    np.maximum.at(room, rules, n_slots)
    return np.append(starts_of(room)[rules], 0), int(room.sum())
