"""Columns with so many sets of categories that the sweep makes their masks tree by tree."""

import numpy as np
import pytest

from fastforest._engine.kernels import conditions, set_rings, sweep
from fastforest._engine.kernels.trees import Trees
from fastforest._model import Reading
from support import assert_every_variant_gives, tables_by_kernel
from support.random_forests import random_forest, with_large_sets


def forest_and_rows(readings=(Reading.CATEGORY,), **shape):
    forest = with_large_sets(random_forest(readings=readings, **shape))
    X = forest.rows(600)
    X[::2] = np.random.default_rng(0).integers(-1, 72, X[::2].shape)
    return forest, X


@pytest.mark.parametrize(
    ("shape", "n_rings", "n_masks"),
    [
        ({"n_trees": 180, "n_leaves": 40, "n_features": 2}, 2, 1024),
        ({"n_trees": 7, "n_leaves": 257, "n_features": 1, "is_even": True}, 1, 512),
        ({"n_trees": 10, "n_leaves": 258, "n_features": 1, "is_even": True}, 1, 768),
        ({"n_trees": 5, "n_leaves": 257, "n_features": 1, "is_even": True}, 0, 0),
    ],
)
def test_a_ring_holds_the_sets_of_any_one_tree(shape, n_rings, n_masks):
    forest, X = forest_and_rows(**shape)
    predictor, leaves = forest.predictor(), forest.leaves(X)
    rings = tables_by_kernel(predictor)["sweep"].rings
    assert (rings.n_rings, rings.n_masks) == (n_rings, n_masks)
    for n_rows in (5, 100, 200, 600):
        assert_every_variant_gives(predictor, X[:n_rows], leaves[:n_rows], "apply")


@pytest.mark.parametrize("joins_digits", [False, True])
def test_rings_beside_numbers(joins_digits):
    readings = (Reading.NUMBER, Reading.CATEGORY)
    forest, X = forest_and_rows(readings, n_trees=180, n_leaves=40, n_features=1)
    if not joins_digits:
        trees = [tree._replace(threshold=tree.threshold.round()) for tree in forest.trees]
        forest = forest._replace(trees=trees)
    tables = tables_by_kernel(forest.predictor())["sweep"]
    assert (tables.rings.n_rings, tables.joins_digits) == (1, joins_digits)
    assert_every_variant_gives(forest.predictor(), X, forest.predict(X))


def test_masks_too_many_for_a_short_split_are_named_as_digits(monkeypatch):
    forest, X = forest_and_rows(n_trees=180, n_leaves=40, n_features=2)
    assert tables_by_kernel(forest.predictor())["sweep"].splits.words.dtype == np.uint32
    monkeypatch.setattr(sweep, "MOST_SINGLE_MASKS", 1024)
    predictor = forest.predictor()
    assert tables_by_kernel(predictor)["sweep"].splits.words.dtype == np.uint64
    assert_every_variant_gives(predictor, X, forest.predict(X))


def test_sets_that_splits_share_get_no_ring():
    forest, X = forest_and_rows(n_trees=100, n_leaves=40, n_features=1)
    forest = forest._replace(sets=[forest.sets[k // 2] for k in range(len(forest.sets))])
    assert not tables_by_kernel(forest.predictor())["sweep"].rings.n_rings
    assert_every_variant_gives(forest.predictor(), X, forest.predict(X))


def test_a_sweep_may_start_at_any_tree():
    forest, X = forest_and_rows(n_trees=120, n_leaves=40, n_features=1)
    # A tree that the sweep does not take cuts it into two runs.
    forest.trees[70:71] = random_forest(n_trees=1, n_leaves=2100, n_features=1).trees
    predictor = forest.predictor()
    assert tables_by_kernel(predictor)["sweep"].rings.n_rings
    for start, count in [(0, 120), (13, 1), (40, 50), (71, 49), (119, 1)]:
        part = slice(start, start + count)
        expected = forest._replace(trees=forest.trees[part], tree_outputs=forest.tree_outputs[part])
        iterations = {"start_iteration": start, "num_iteration": count}
        assert_every_variant_gives(predictor, X, expected.predict(X), **iterations)


def test_sets_past_the_limit_are_refused_before_they_are_unpacked(monkeypatch):
    forest = forest_and_rows(n_trees=120, n_leaves=40, n_features=1)[0].plan().forest
    trees = Trees(forest, np.ones(forest.n_trees, bool))
    monkeypatch.setattr(conditions, "_MOST_SET_BYTES", len(forest.category_sets) - 1)
    monkeypatch.delattr(set_rings, "unpack_sets")
    assert sweep.KERNEL.build(trees) is None
