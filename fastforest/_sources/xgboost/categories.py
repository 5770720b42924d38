"""The sets of XGBoost's categorical splits."""

import warnings

import numpy as np
from numpy.typing import NDArray

from fastforest._model import CategorySets, SourceTrees
from fastforest._model.ragged import owners_of, starts_of
from fastforest._sources.xgboost.document import Parts

# XGBoost takes no larger number for a category, since float32 could not tell it from the next.
_CATEGORIES_BELOW = 2**24
_WORD_BITS = 32
_MOST_INVERTED_CODES = 2**22


def read_sets(parts: Parts, starts: NDArray[np.int64]) -> tuple[NDArray[np.int64], CategorySets]:
    """Return the nodes that have a set, counted through all trees, and their sets."""
    nodes, n_sets = parts.lists("categories_nodes")
    members, n_members = parts.lists("categories")
    sizes, first_members = parts.integers("categories_sizes", n_sets), starts_of(n_members)
    trees = owners_of(starts_of(n_sets))

    in_tree = (nodes >= 0) & (nodes < np.diff(starts)[trees])
    nodes = nodes + starts[trees]
    rising = in_tree & (np.diff(nodes, prepend=-1) > 0)
    parts.require(rising, "categories_nodes", "does not list nodes in ascending order", trees)

    key, problem = "categories_segments", "does not agree with categories_sizes"
    parts.require((sizes >= 0) & (sizes <= n_members[trees]), key, problem, trees)
    bounds = starts_of(sizes)
    parts.require(bounds[starts_of(n_sets)[1:]] == first_members[1:], key, problem)
    segments = parts.integers(key, n_sets) + first_members[trees]
    parts.require(bounds[:-1] == segments, key, problem, trees)

    problem = f"has a code outside 0 to {_CATEGORIES_BELOW - 1:,}"
    in_range = (members >= 0) & (members < _CATEGORIES_BELOW)
    parts.require(in_range, "categories", problem, owners_of(first_members))
    return nodes, CategorySets(bounds, members)


def follow_old_rule(
    trees: SourceTrees, sets: CategorySets, set_nodes: NDArray[np.int64]
) -> tuple[SourceTrees, CategorySets]:
    """Send a negative code, or one past the last word of a split's bit set, the default way.

    A kernel sends all but a set's members left. So where the default is right, the children change
    places and the set becomes that of the other codes in those words.
    """
    owners, members = owners_of(sets.starts), np.asarray(sets.values, np.int64)
    inverts = (trees.missing_left[set_nodes] == 0) & (trees.left[set_nodes] >= 0)
    inverts &= np.asarray(trees.reading)[set_nodes] != 0
    is_inverted = inverts[owners]
    spans = np.zeros(len(set_nodes), np.int64)
    np.maximum.at(spans, owners[is_inverted], (members[is_inverted] | _WORD_BITS - 1) + 1)
    if spans.sum() > max(_MOST_INVERTED_CODES, 4 * len(members)):
        warnings.warn(
            "XGBoost 1.6 to 1.7.2 sends a category past the end of a split's set the default way. "
            "This model's sets are past the limit up to which fastforest does the same, so its "
            "answers are those of later releases, which send such a category left.",
            stacklevel=2,
        )
        return trees, sets
    first_codes = starts_of(spans)
    is_other = np.ones(first_codes[-1], bool)
    is_other[first_codes[owners[is_inverted]] + members[is_inverted]] = False
    other_owners = owners_of(first_codes)[is_other]
    others = np.flatnonzero(is_other) - first_codes[other_owners]
    owners = np.concatenate([owners[~is_inverted], other_owners])
    members = np.concatenate([members[~is_inverted], others])[np.argsort(owners, kind="stable")]

    swaps = np.zeros(len(trees.left), bool)
    swaps[set_nodes[inverts]] = True
    swapped = trees._replace(
        left=np.where(swaps, trees.right, trees.left),
        right=np.where(swaps, trees.left, trees.right),
        missing_left=trees.missing_left | swaps,
    )
    return swapped, CategorySets(starts_of(np.bincount(owners, minlength=len(spans))), members)
