"""Forests that fill a kernel's tables exactly, and forests with one item too many."""

import numpy as np
import pytest

from support import assert_every_variant_gives, edge_values, tables_by_kernel
from support.random_forests import random_forest


def with_thresholds(n_thresholds, n_leaves, n_features=1, dtype="float32"):
    """Each column has exactly `n_thresholds` distinct thresholds, and every leaf can be reached."""
    shape = {"n_trees": 1, "n_leaves": n_leaves, "n_features": n_features}
    forest = random_forest(**shape, inputs={"dtype": dtype})
    (tree,) = forest.trees
    in_order, pending = np.zeros(len(tree.left), int), [(0, False)]
    n_seen = 0
    while pending:
        node, left_is_done = pending.pop()
        if left_is_done:
            in_order[node], n_seen = n_seen, n_seen + 1
        elif tree.left[node] >= 0:
            pending += [(tree.right[node], False), (node, True), (tree.left[node], False)]
    rng = np.random.default_rng(n_thresholds)
    trees = [
        tree._replace(
            feature=np.full(len(in_order), feature),
            threshold=np.minimum(first + in_order, n_thresholds - 1) + 0.1,
            missing_left=rng.random(len(in_order)) < 0.5,
        )
        for feature in range(n_features)
        for first in range(0, n_thresholds, n_leaves - 1)
    ]
    return forest._replace(trees=trees, tree_outputs=np.zeros(len(trees), int))


def descend(tree, X):
    """A level at a time, which is quicker on large trees than `RandomForest.leaves`."""
    at = np.zeros(len(X), np.int32)
    while (inner := tree.left[at] >= 0).any():
        x = X[np.arange(len(X)), tree.feature[at]]
        left = np.where(np.isnan(x), tree.missing_left[at], x <= tree.threshold[at])
        at[inner] = np.where(left, tree.left[at], tree.right[at])[inner]
    return at


def check(forest, thresholds):
    inputs = forest.inputs
    values = edge_values(np.asarray(thresholds) + 0.1, inputs.dtype)
    values = np.concatenate([values, [np.nan, -np.inf, np.inf]])
    X = np.column_stack([np.roll(values, shift) for shift in range(inputs.n_features)])
    predictor = forest.predictor()
    leaves = np.column_stack([descend(tree, X) for tree in forest.trees])
    assert_every_variant_gives(predictor, X, leaves, "apply")
    return tables_by_kernel(predictor)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("n_thresholds", "n_planes"), [(253, 1), (254, 1), (255, 2), (256, 2), (508, 2), (509, 3)]
)
def test_thresholds_at_the_end_of_a_plane(n_thresholds, n_planes, dtype):
    tables = check(with_thresholds(n_thresholds, 20, dtype=dtype), range(n_thresholds))
    assert tables["across"].n_planes == n_planes


@pytest.mark.parametrize("n_features", [16, 17, 49, 65, 97, 128, 129])
def test_the_most_planes(n_features):
    forest = with_thresholds(40, 11, n_features)
    tables = check(forest, range(40))["across"]
    assert (tables.n_planes, tables.n_lone_splits) in [(n_features, 0), (n_features - 1, 40)]
    assert tables.n_planes <= 128


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_columns_that_few_splits_read_get_no_plane(dtype):
    rare, busy = with_thresholds(2, 3, 300, dtype), with_thresholds(300, 31, 1, dtype)
    trees = rare.trees + busy.trees
    forest = rare._replace(trees=trees, tree_outputs=np.zeros(len(trees), int))
    tables = check(forest, [0, 1, 253, 254, 299])["across"]
    assert tables.n_lone_splits > 300


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n_leaves", [1, 2, 7, 15, 16, 17, 31, 32, 33])
def test_trees_whose_values_just_fit_the_registers(n_leaves, dtype):
    forest = random_forest(n_trees=21, n_leaves=n_leaves, n_outputs=3, dtype=dtype)
    X = forest.rows(171)
    assert_every_variant_gives(forest.predictor(), X, forest.predict(X))


@pytest.mark.parametrize("values", [[-0.0], [5e-324, -1e-310], [1.7e308, -1.7e308, np.inf, 1.0]])
def test_extreme_values_add_alike_from_registers(values):
    forest = random_forest(n_trees=70, n_leaves=16, base=(-0.0,))
    rng = np.random.default_rng(0)
    trees = [tree._replace(value=rng.choice(values, tree.value.shape)) for tree in forest.trees]
    forest, X = forest._replace(trees=trees), forest.rows(171)
    with np.errstate(all="ignore"):
        assert_every_variant_gives(forest.predictor(), X, forest.predict(X))


def test_every_leaf_of_trees_of_every_size():
    sizes = np.random.default_rng(0).permutation([*range(2, 74), *range(124, 134)])
    forests = [with_thresholds(size - 1, size) for size in sizes]
    trees = [tree for forest in forests for tree in forest.trees]
    forest = forests[0]._replace(trees=trees, tree_outputs=np.zeros(len(trees), int))
    assert "sweep" in check(forest, range(133))


@pytest.mark.parametrize("n_leaves", [255, 256, 257, 2048, 2049])
def test_every_leaf_of_the_largest_trees(n_leaves):
    forest = with_thresholds(n_leaves - 1, n_leaves)
    # Small trees bring the mean size down, so that the large one is swept whole.
    trees = forest.trees + with_thresholds(7, 2).trees
    forest = forest._replace(trees=trees, tree_outputs=np.zeros(len(trees), int))
    tables = check(forest, range(n_leaves - 1))
    assert ("across" in tables) == (n_leaves <= 256)
    assert (tables["sweep"].splits.most_leaves == n_leaves) == (n_leaves <= 2048)


@pytest.mark.parametrize("n_thresholds", [65_534, 65_535])
def test_the_most_ranks(n_thresholds):
    forest = with_thresholds(n_thresholds, 400)
    tables = check(forest, [0, 255, 256, 32_766, 32_767, 32_768, 65_532, 65_533, 65_534])
    is_swept_whole = "sweep" in tables
    assert is_swept_whole == (n_thresholds == 65_534)


@pytest.mark.parametrize("n_trees", [1, 65])
@pytest.mark.parametrize("n_rows", [1, 5, 600])
def test_forests_without_a_split(n_trees, n_rows):
    forest = random_forest(n_trees=n_trees, n_leaves=1, n_outputs=2)
    X = forest.rows(n_rows)
    assert_every_variant_gives(forest.predictor(), X, forest.predict(X))


@pytest.mark.parametrize("aggregate", ["sum", "mean"])
@pytest.mark.parametrize("n_outputs", [2, 3, 5, 9])
@pytest.mark.parametrize("n_rows", [16, 17, 1030])
def test_wide_leaves_that_are_added_in_the_answer(n_rows, n_outputs, aggregate):
    forest = random_forest(n_outputs=n_outputs, vector_leaves=True, aggregate=aggregate)
    X, memory = forest.rows(n_rows), np.full((n_rows + 2, n_outputs), 7.0)
    assert_every_variant_gives(forest.predictor(), X, forest.predict(X))
    forest.predictor().predict(X, out=memory[1:-1])
    np.testing.assert_array_equal(memory[1:-1], forest.predict(X))
    assert (memory[[0, -1]] == 7).all()
