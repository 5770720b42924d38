"""The walk for trees with few distinct sets of categories, such as folded one-hot columns."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.kernels.kernel import ROWS, Kernel, Times, adding_time, reading_time
from fastforest._engine.kernels.splits import category_sets, code_counts, unpack_sets
from fastforest._engine.kernels.trees import Trees
from fastforest._model.ragged import starts_of

_MOST_SLOTS = 512
# Smaller trees go across. For larger ones, a copy of the nodes takes too much memory.
_MEAN_LEAVES = range(128, 1400)


class IndicatorTables(NamedTuple):
    """See cpp/kernels/indicators.cpp."""

    nodes: NDArray[np.unsignedinteger[Any]]
    code_starts: NDArray[np.int64]
    slots: NDArray[np.int64]
    n_slots: int
    slot_bits: int
    usual_depth: int


def _takes(trees: Trees) -> NDArray[np.bool_]:
    forest = trees.forest
    return trees.chosen & (
        forest.first_categorical < forest.n_columns
        and code_counts(forest).sum() + forest.n_columns < _MOST_SLOTS
        and int(trees.n_leaves.mean()) in _MEAN_LEAVES
    )


def _build(trees: Trees) -> IndicatorTables | None:
    """Return the tables, or None if there are too many sets for a row or for an edge."""
    forest, splits = trees.forest, trees.splits
    slot_of, n_slots = splits.tests.column.copy(), forest.n_columns + 1
    counts, slots = [], []
    for (chosen, sets), n_codes in zip(
        category_sets(forest, splits.tests), code_counts(forest), strict=True
    ):
        rows = sets.view(f"V{sets.shape[1]}").ravel()
        _, examples, places = np.unique(rows, return_index=True, return_inverse=True)
        codes, holders = np.nonzero(unpack_sets(sets[examples], n_codes).T)
        counts.append(np.bincount(codes, minlength=n_codes))
        slots.append(n_slots + holders)
        slot_of[chosen] = n_slots + places
        n_slots += len(examples)

    nodes, slot_bits = forest.nodes.copy(), (n_slots - 1).bit_length()
    offsets_and_flags = nodes[splits.node, 1].astype(np.int64) >> forest.column_bits
    edges = offsets_and_flags << slot_bits | slot_of
    if n_slots > _MOST_SLOTS or edges.max(initial=0) > np.iinfo(nodes.dtype).max:
        return None
    is_set = slot_of > forest.n_columns
    edges[is_set] &= ~(1 << slot_bits)
    nodes[splits.node, 1], nodes[splits.node[is_set], 0] = edges, 0
    code_starts, depth = starts_of(np.concatenate(counts)), max(1, round(trees.mean_depth))
    return IndicatorTables(nodes, code_starts, np.concatenate(slots), n_slots, slot_bits, depth)


def _cost(trees: Trees, tables: IndicatorTables, isa: str) -> Times:
    forest = trees.forest
    step = 1.6 if forest.nodes.dtype == np.uint64 else 1.1
    per_tree = adding_time(forest) + 2.5 + step * trees.mean_depth
    return ROWS * (reading_time(forest, 1.2) + 0.2 * tables.n_slots + trees.count * per_tree)


KERNEL: Kernel = Kernel(name="indicators", routes=("walk",), takes=_takes, build=_build, cost=_cost)
