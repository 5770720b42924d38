"""Puts XGBoost's trees in the plain form that `build_plan` takes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model import CategorySets, Reading, SourceTrees
from fastforest._model.ragged import starts_of
from fastforest._sources.xgboost.categories import follow_old_rule, read_sets
from fastforest._sources.xgboost.document import Part, Parts
from fastforest._sources.xgboost.objectives import Version

_KEYS = {
    "base_weights",
    "categories",
    "categories_nodes",
    "categories_segments",
    "categories_sizes",
    "default_left",
    "id",
    "leaf_weights",
    "left_children",
    "loss_changes",
    "parents",
    "right_children",
    "split_conditions",
    "split_indices",
    "split_type",
    "sum_hessian",
    "tree_param",
}
_MOST_PADDED_VALUES = 2**24


class Trees(NamedTuple):
    """All the trees of a model."""

    nodes: SourceTrees
    sets: CategorySets
    outputs: NDArray[np.int64]
    """The first output of each tree."""

    def per_node(self, items: NDArray[Any]) -> NDArray[Any]:
        """Return a column that has each tree's item for all of its nodes."""
        return np.repeat(items, np.diff(self.nodes.starts))[:, None]

    def with_values(self, values: NDArray[Any]) -> "Trees":
        return self._replace(nodes=self.nodes._replace(value=values))


# A damaged file's numbers may overflow or be signalling NaN, which is no cause for a warning.
@np.errstate(all="ignore")
def read_trees(model: Part, n_outputs: int, version: Version) -> Trees:
    """Read each key for all trees at once: calls for each tree would take most of the time."""
    parts = model.parts("trees", "tree")
    if len(parts) != (stated := model.part("gbtree_model_param").count("num_trees")):
        raise model.fault("trees", f"has {len(parts)} items, but num_trees is {stated}")
    parts.refuse_unknown(_KEYS)
    # XGBoost places a tree by its id.
    parts.require(parts.counts("id") == np.arange(stated), "id", "is not its place in the list")
    parameters = parts.parts("tree_param")
    sizes, widths = parameters.counts("num_nodes"), parameters.counts("size_leaf_vector").clip(1)
    for tree in np.flatnonzero((widths != 1) & (widths != n_outputs))[:1]:
        problem = f"is {widths[tree]}, but there are {n_outputs} outputs"
        raise parts[tree].fault("size_leaf_vector", problem)
    outputs = model.integers("tree_info", stated)
    if np.any((outputs < 0) | (outputs >= n_outputs)):
        raise model.fault("tree_info", f"names an output outside 0 to {n_outputs - 1}")

    conditions = parts.floats("split_conditions", sizes)
    is_set, default_left = (_flags(parts, key, sizes) for key in ("split_type", "default_left"))
    starts = starts_of(sizes)
    set_nodes, sets = read_sets(parts, starts)
    thresholds = _largest_below(conditions).astype(np.float64)
    thresholds[is_set] = -1
    thresholds[set_nodes] = np.where(
        is_set[set_nodes], np.arange(len(set_nodes)), thresholds[set_nodes]
    )
    values, outputs = _values(parts, conditions, starts, widths, outputs)
    nodes = SourceTrees(
        starts=starts,
        left=parts.integers("left_children", sizes),
        right=parts.integers("right_children", sizes),
        feature=parts.integers("split_indices", sizes),
        threshold=thresholds,
        missing_left=default_left,
        value=values,
        weight=parts.floats("sum_hessian", sizes) if "sum_hessian" in parts else None,
        reading=is_set * np.uint8(Reading.CATEGORY),
    )
    if (1, 6) <= version < (1, 7, 3):
        nodes, sets = follow_old_rule(nodes, sets, set_nodes)
    return Trees(nodes, sets, outputs)


def _flags(parts: Parts, key: str, sizes: NDArray[np.int64]) -> NDArray[np.bool_]:
    values = parts.integers(key, sizes)
    if values.view(np.uint64).max(initial=0) > 1:
        raise ValueError(f"invalid model: a {key} is neither 0 nor 1")
    return values.astype(bool)


def _largest_below(conditions: NDArray[np.float32]) -> NDArray[np.float32]:
    """Turn `x < condition` into `x <= threshold`. Nothing is below minus infinity."""
    # np.nextafter takes ten times as long. Both zeros go through the bits of -0.0.
    bits = (-(0 - conditions)).view(np.int32)
    below = (bits - (bits >> 31 | 1)).view(np.float32)
    below[np.isnan(conditions)] = np.nan
    return below


def _values(
    parts: Parts,
    conditions: NDArray[np.float32],
    starts: NDArray[np.int64],
    widths: NDArray[np.int64],
    outputs: NDArray[np.int64],
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Return what the nodes hold, and each tree's first output."""
    width = int(widths.max(initial=1))
    if width == 1:
        return conditions[:, None], outputs
    sizes = np.diff(starts).tolist()
    wide = np.flatnonzero(widths > 1).tolist()
    vectors = {tree: _leaf_vectors(parts[tree], sizes[tree], width) for tree in wide}
    if len(vectors) == len(parts):
        return np.concatenate(list(vectors.values())), outputs
    if int(starts[-1]) * width > _MOST_PADDED_VALUES:
        raise ValueError(
            "a model that mixes vector leaves with plain ones is supported up to a limit of "
            f"{_MOST_PADDED_VALUES:,} nodes times outputs"
        )
    # Plain leaves become vectors. Adding -0.0 changes no number, not even the sign of a zero.
    values = np.full((starts[-1], width), -0.0, np.float32)
    values[np.arange(len(values)), np.repeat(outputs, sizes)] = conditions
    for tree, own in vectors.items():
        values[starts[tree] : starts[tree + 1]] = own
    return values, np.zeros_like(outputs)


def _leaf_vectors(tree: Part, n_nodes: int, width: int) -> NDArray[np.float32]:
    if "leaf_weights" not in tree:
        return tree.floats("base_weights", n_nodes * width).reshape(-1, width)
    # Since 3.2 a leaf's right child is its row in a table of its own.
    is_leaf = tree.integers("left_children", n_nodes) == -1
    rows = tree.integers("right_children", n_nodes)[is_leaf]
    table = tree.floats("leaf_weights", len(rows) * width).reshape(-1, width)
    if n_nodes > 2 * len(rows) or np.any((rows < 0) | (rows >= len(rows))):
        raise tree.fault("right_children", "does not give each leaf a row of leaf_weights")
    vectors = np.zeros((n_nodes, width), np.float32)
    vectors[is_leaf] = table[rows]
    return vectors
