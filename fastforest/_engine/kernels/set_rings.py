"""Sets of categories whose masks are made tree by tree; see cpp/kernels/set_rings.hpp."""

import numpy as np

from fastforest._engine.kernels.category_sets import (
    AT_ONCE,
    NO_RINGS,
    RingTables,
    bits_by_code,
    distinct_sets,
    is_worth_transposing,
    join_bits,
    member_counts,
)
from fastforest._engine.kernels.conditions import MOST_MASKS
from fastforest._engine.kernels.splits import Integers, category_sets, code_counts, unpack_sets
from fastforest._engine.kernels.trees import Trees

# A ring makes a shared set again for each of its splits.
_MOST_SPLITS_PER_SET = 1.1
_LEAST_TURNS = 3


def build_rings(trees: Trees) -> tuple[RingTables, Integers, Integers]:
    """Return a ring for each column whose sets would go round it several times.

    Also return the splits that the rings serve, and the mask of each.
    """
    forest, empty = trees.forest, np.empty(0, np.int64)
    columns: list[int] = []
    splits: list[Integers] = [empty]
    masks, bits = [empty], []
    batches = [NO_RINGS.batches]
    counts, n_masks, n_bytes = code_counts(forest), 0, 0
    for k, (chosen, packed) in enumerate(category_sets(forest, trees.splits.tests)):
        tree, n_codes = trees.splits.tree[chosen], counts[k]
        # One tree's sets may start at the very end of a batch.
        size = (1 - -np.bincount(tree).max(initial=1) // AT_ONCE) * AT_ONCE
        if len(chosen) < _LEAST_TURNS * size or n_masks + size > MOST_MASKS:
            continue
        if len(chosen) > _MOST_SPLITS_PER_SET * len(distinct_sets(packed)[0]):
            continue
        flags = unpack_sets(packed, n_codes)
        if not is_worth_transposing(member_counts(flags), n_codes):
            continue
        bits.append(bits_by_code(flags))
        first = np.arange(0, len(chosen), AT_ONCE)
        last, step = np.minimum(first + AT_ONCE, len(chosen)) - 1, len(bits[-1]) // len(first)
        start = n_bytes + first // AT_ONCE * step
        ring = np.full_like(first, len(columns))
        fields = [tree[first], tree[last] + 1, ring, n_masks + first % size, start, start + step]
        batches.append(np.column_stack(fields))
        columns.append(forest.first_categorical + k)
        splits.append(chosen)
        masks.append(n_masks + np.arange(len(chosen)) % size)
        n_masks, n_bytes = n_masks + int(size), n_bytes + len(bits[-1])
    all_batches = np.concatenate(batches)
    by_tree = all_batches[np.argsort(all_batches[:, 0], kind="stable")]
    tables = RingTables(
        by_tree, np.array(columns, np.int32), join_bits(bits), len(columns), n_masks
    )
    return tables, np.concatenate(splits), np.concatenate(masks)
