"""Trees so large that the across kernel takes steps only through their tops."""

import numpy as np
import pytest

from fastforest._model import Reading
from support import assert_same_bits, every_variant, tables_by_kernel
from support.random_forests import random_forest


def check(forest):
    predictor, X = forest.predictor(), forest.rows(43)
    sums, leaves = forest.predict(X), forest.leaves(X)
    for name, variant in every_variant(predictor):
        assert_same_bits(variant.apply(X), leaves, name)
        for rows in (slice(None), slice(0, 1), slice(1, 2), slice(2, 7)):
            assert_same_bits(variant.predict(X[rows]), sums[rows], name)
    return tables_by_kernel(predictor)["across"]


@pytest.mark.parametrize("n_trees", [1, 33, 64, 130])
@pytest.mark.parametrize("readings", [(Reading.NUMBER,), tuple(Reading)])
def test_trees_of_mixed_sizes(readings, n_trees):
    forest = random_forest(n_trees=n_trees, n_leaves=256, readings=readings, n_features=3)
    assert check(forest).n_twigs > n_trees


@pytest.mark.parametrize("scoring", [{"dtype": "float32"}, {"n_outputs": 3}])
def test_other_sums(scoring):
    assert check(random_forest(n_trees=6, n_leaves=200, **scoring)).n_twigs


@pytest.mark.parametrize("n_features", [17, 40, 60, 90, 125])
def test_any_number_of_planes(n_features):
    tables = check(random_forest(n_trees=40, n_leaves=220, n_features=n_features, is_even=True))
    assert tables.n_twigs
    assert tables.n_planes > 0.8 * n_features


def test_splits_without_a_plane():
    tables = check(random_forest(n_trees=40, n_leaves=220, n_features=134, is_even=True))
    assert tables.n_twigs
    assert tables.n_lone_splits


def test_a_chain_has_no_top_worth_keeping():
    assert not check(random_forest(n_trees=2, n_leaves=256, chain=True)).n_twigs


def test_ranges_of_trees_that_start_and_stop_within_a_group():
    forest = random_forest(n_trees=140, n_leaves=256)
    predictor, X = forest.predictor(), forest.rows(3)
    assert tables_by_kernel(predictor)["across"].n_twigs
    for first, count in [(0, 1), (5, 20), (40, 30), (63, 2), (64, 64), (100, 40)]:
        trees = forest.trees[first : first + count]
        sums = forest._replace(trees=trees, tree_outputs=np.zeros(count, int)).predict(X)
        for name, variant in every_variant(predictor):
            for rows in (slice(1), slice(None)):
                got = variant.predict(X[rows], start_iteration=first, num_iteration=count)
                assert_same_bits(got, sums[rows], name)
