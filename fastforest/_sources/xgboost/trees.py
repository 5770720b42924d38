"""Puts XGBoost's trees in the plain form that `build_plan` takes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model import CategorySets, Reading, SourceTrees
from fastforest._model.ragged import starts_of
from fastforest._sources.xgboost.document import Part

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

# XGBoost takes no larger number for a category, since float32 could not tell it from the next.
_CATEGORIES_BELOW = 2**24
_MOST_PADDED_VALUES = 2**24


class Tree(NamedTuple):
    """An item per node, except in the last three."""

    left: NDArray[np.int64]
    right: NDArray[np.int64]
    feature: NDArray[np.int64]
    condition: NDArray[np.float32]
    default_left: NDArray[np.int64]
    split_type: NDArray[np.int64]
    value: NDArray[np.float32]
    hessian: NDArray[np.float32] | None
    set_nodes: NDArray[np.int64]
    set_sizes: NDArray[np.int64]
    members: NDArray[np.int64]


def read_trees(model: Part, n_outputs: int) -> list[Tree]:
    parts = model.parts("trees", "tree")
    if len(parts) != (stated := model.part("gbtree_model_param").count("num_trees")):
        raise model.fault("trees", f"has {len(parts)} items, but num_trees is {stated}")
    for index, part in enumerate(parts):
        # XGBoost places a tree by its id.
        if part.count("id") != index:
            raise part.fault("id", "is not its place in the list")
    return [_read_tree(part, n_outputs) for part in parts]


def _read_tree(tree: Part, n_outputs: int) -> Tree:
    tree.refuse_unknown(_KEYS)
    parameters = tree.part("tree_param")
    n_nodes, width = parameters.count("num_nodes"), max(parameters.count("size_leaf_vector"), 1)
    if width not in (1, n_outputs):
        raise tree.fault("size_leaf_vector", f"is {width}, but there are {n_outputs} outputs")
    left, right = tree.integers("left_children", n_nodes), tree.integers("right_children", n_nodes)
    condition = tree.floats("split_conditions", n_nodes)
    return Tree(
        left,
        right,
        tree.integers("split_indices", n_nodes),
        condition,
        tree.integers("default_left", n_nodes),
        tree.integers("split_type", n_nodes),
        condition[:, None] if width == 1 else _leaf_vectors(tree, left, right, width),
        tree.floats("sum_hessian", n_nodes) if "sum_hessian" in tree else None,
        *_read_sets(tree, n_nodes),
    )


def _leaf_vectors(
    tree: Part, left: NDArray[np.int64], right: NDArray[np.int64], width: int
) -> NDArray[np.float32]:
    if "leaf_weights" not in tree:
        return tree.floats("base_weights", len(left) * width).reshape(-1, width)
    # Since 3.2 a leaf's right child is its row in a table of its own.
    is_leaf = left == -1
    rows = right[is_leaf]
    table = tree.floats("leaf_weights", len(rows) * width).reshape(-1, width)
    if len(left) > 2 * len(rows) or np.any((rows < 0) | (rows >= len(rows))):
        raise tree.fault("right_children", "does not give each leaf a row of leaf_weights")
    vectors = np.zeros((len(left), width), np.float32)
    vectors[is_leaf] = table[rows]
    return vectors


def _read_sets(tree: Part, n_nodes: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    nodes, members = tree.integers("categories_nodes"), tree.integers("categories")
    sizes = tree.integers("categories_sizes", len(nodes))
    segments = tree.integers("categories_segments", len(nodes))
    if len(nodes) or len(members):
        if np.any((nodes < 0) | (nodes >= n_nodes)) or np.any(np.diff(nodes) <= 0):
            raise tree.fault("categories_nodes", "does not list nodes in ascending order")
        bounds = np.append(segments, len(members))
        if np.any((sizes < 0) | (sizes > len(members))) or np.any(starts_of(sizes) != bounds):
            raise tree.fault("categories_segments", "does not agree with categories_sizes")
        if np.any((members < 0) | (members >= _CATEGORIES_BELOW)):
            raise tree.fault("categories", f"has a code outside 0 to {_CATEGORIES_BELOW - 1:,}")
    return nodes, sizes, members


def join_trees(
    trees: list[Tree], outputs: NDArray[np.int64]
) -> tuple[SourceTrees, CategorySets, NDArray[np.int64]]:
    """All the trees as one batch, their category sets, and the first output of each."""

    def joined(field: str, dtype: Any = np.int64) -> NDArray[Any]:
        return np.concatenate([np.empty(0, dtype), *(getattr(tree, field) for tree in trees)])

    starts = starts_of([len(tree.left) for tree in trees])
    split_types, default_left = joined("split_type"), joined("default_left")
    if np.any((split_types | default_left) >> 1):
        raise ValueError("invalid model: a split_type or default_left is neither 0 nor 1")
    thresholds = _largest_below(joined("condition", np.float32))
    set_nodes = joined("set_nodes") + np.repeat(starts[:-1], [len(t.set_nodes) for t in trees])
    set_of_node = np.full(len(thresholds), -1)
    set_of_node[set_nodes] = np.arange(len(set_nodes))
    has_hessians = all(tree.hessian is not None for tree in trees)
    values, outputs = _join_values(trees, outputs, starts)
    batch = SourceTrees(
        starts=starts,
        left=joined("left"),
        right=joined("right"),
        feature=joined("feature"),
        threshold=np.where(split_types, set_of_node, thresholds),
        missing_left=default_left,
        value=values,
        weight=joined("hessian", np.float32) if has_hessians else None,
        reading=np.where(split_types, Reading.CATEGORY, Reading.NUMBER).astype(np.uint8),
    )
    return batch, CategorySets(starts_of(joined("set_sizes")), joined("members")), outputs


def _largest_below(conditions: NDArray[np.float32]) -> NDArray[np.float32]:
    """Turns `x < condition` into `x <= threshold`. Nothing is below minus infinity."""
    return np.where(conditions == -np.inf, np.nan, np.nextafter(conditions, -np.inf))


def _join_values(
    trees: list[Tree], outputs: NDArray[np.int64], starts: NDArray[np.int64]
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """Where only some trees have vector leaves, the others get vectors that add nothing else."""
    widths = np.array([tree.value.shape[1] for tree in trees], np.int64)
    width = int(widths.max(initial=1))
    if np.all(widths == width):
        return np.concatenate([np.empty((0, width), "f"), *(t.value for t in trees)]), outputs
    if int(starts[-1]) * width > _MOST_PADDED_VALUES:
        raise ValueError(
            "a model that mixes vector leaves with plain ones is supported up to "
            f"{_MOST_PADDED_VALUES:,} nodes times outputs"
        )
    # Adding -0.0 changes no number, not even the sign of a zero.
    values = np.full((starts[-1], width), -0.0, np.float32)
    for tree, start, output in zip(trees, starts, np.where(widths == 1, outputs, 0), strict=False):
        values[start : start + len(tree.value), output : output + tree.value.shape[1]] = tree.value
    return values, np.zeros_like(outputs)
