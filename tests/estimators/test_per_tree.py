"""`predict_per_tree` and `return_std`, with the sources' own trees as the judge."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import ensemble
from sklearn.tree import DecisionTreeRegressor

from fastforest import FastForestClassifier, FastForestRegressor, load
from support import assert_same_bits, every_variant

RNG = np.random.default_rng(0)
X = RNG.normal(size=(700, 5))
Y = np.column_stack([X[:, k % 4] * X[:, 4] + RNG.normal(size=len(X)) for k in range(7)])
ROWS = RNG.normal(size=(600, 5))
LIGHTGBM_FOREST = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1, "verbose": -1}


def one_by_one(model, rows, method="predict"):
    return np.stack([getattr(tree, method)(rows) for tree in model.estimators_], axis=1)


def rounds_one_by_one(model, rows):
    booster = model.booster_
    rounds = range(booster.current_iteration())
    return np.column_stack(
        [booster.predict(rows, start_iteration=i, num_iteration=1, raw_score=True) for i in rounds]
    )


def assert_spread_on_every_variant(model, per_tree):
    for name, variant in every_variant(load(model)):
        for n_rows in (1, 7, 15, len(ROWS)):
            mean, std = variant._model.mean_and_std(ROWS[:n_rows])
            assert_same_bits(mean, variant.predict(ROWS[:n_rows]), name)
            expected = per_tree[:n_rows].std(axis=1)
            assert (std.shape, std.dtype) == (expected.shape, expected.dtype)
            np.testing.assert_allclose(std, expected, rtol=1e-11, err_msg=name)


@pytest.mark.parametrize("n_targets", [1, 2, 7])
@pytest.mark.parametrize("max_leaf_nodes", [12, 30, 100, None])
def test_a_random_forest(n_targets, max_leaf_nodes):
    model = ensemble.RandomForestRegressor(9, max_leaf_nodes=max_leaf_nodes, random_state=0)
    model.fit(X, Y[:, :n_targets].squeeze())
    expected = one_by_one(model, ROWS)
    assert_same_bits(FastForestRegressor(model).predict_per_tree(ROWS), expected)
    assert_spread_on_every_variant(model, expected)


@pytest.mark.parametrize("linear_tree", [False, True])
def test_a_lightgbm_forest(linear_tree):
    model = lgb.LGBMRegressor(n_estimators=330, num_leaves=6, linear_tree=linear_tree)
    model.set_params(**LIGHTGBM_FOREST).fit(X, Y[:, 0])
    expected = rounds_one_by_one(model, ROWS)
    assert_same_bits(FastForestRegressor(model).predict_per_tree(ROWS), expected)
    assert_spread_on_every_variant(model, expected)


@pytest.mark.parametrize("linear_tree", [False, True])
def test_the_trees_of_a_multiclass_booster_take_turns(linear_tree):
    model = lgb.LGBMClassifier(n_estimators=4, linear_tree=linear_tree, verbose=-1)
    model.fit(X, Y[:, :3].argmax(axis=1))
    assert_same_bits(load(model).predict_per_tree(ROWS), rounds_one_by_one(model, ROWS))


def test_boosted_trees_include_the_learning_rate():
    model = ensemble.GradientBoostingRegressor(n_estimators=5).fit(X, Y[:, 0])
    trees = np.column_stack([tree.predict(ROWS) for tree in model.estimators_[:, 0]])
    assert_same_bits(load(model).predict_per_tree(ROWS), model.learning_rate * trees)


def test_a_classifier_gives_each_tree_s_probabilities():
    model = ensemble.ExtraTreesClassifier(4, min_samples_leaf=9).fit(X, Y[:, :3].argmax(axis=1))
    expected = one_by_one(model, ROWS, "predict_proba")
    assert_same_bits(FastForestClassifier(model).predict_per_tree(ROWS), expected)


def test_a_multi_output_classifier_gives_an_array_per_target():
    targets = np.column_stack([Y[:, :3].argmax(axis=1), Y[:, 0] > 0])
    model = ensemble.RandomForestClassifier(4, min_samples_leaf=9).fit(X, targets)
    by_tree = [tree.predict_proba(ROWS) for tree in model.estimators_]
    got = FastForestClassifier(model).predict_per_tree(ROWS)
    for values, expected in zip(got, zip(*by_tree, strict=True), strict=True):
        assert_same_bits(values, np.stack(expected, axis=1))


@pytest.mark.parametrize("container", [np.asarray, list, pd.DataFrame, scipy.sparse.csr_array])
def test_return_std_takes_every_container(container):
    model = ensemble.BaggingRegressor(n_estimators=6, random_state=0).fit(X, Y[:, 0])
    mean, std = FastForestRegressor(model).predict(container(ROWS), return_std=True)
    assert_same_bits(mean, model.predict(ROWS))
    np.testing.assert_allclose(std, one_by_one(model, ROWS).std(axis=1), rtol=1e-11)


def test_a_small_spread_survives_a_large_mean():
    model = ensemble.RandomForestRegressor(20, random_state=0).fit(X, Y[:, 0])
    for tree in model.estimators_:
        tree.tree_.value[:] += 1e9
    _, std = FastForestRegressor(model).predict(ROWS, return_std=True)
    np.testing.assert_allclose(std, (one_by_one(model, ROWS) - 1e9).std(axis=1), rtol=1e-5)


def test_trees_that_agree_have_no_spread():
    model = ensemble.RandomForestRegressor(7, bootstrap=False, max_depth=2).fit(X, Y[:, 0])
    model.estimators_[:] = [model.estimators_[0]] * 7
    assert not FastForestRegressor(model).predict(ROWS, return_std=True)[1].any()


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (ensemble.GradientBoostingRegressor(n_estimators=2), "does not average"),
        (DecisionTreeRegressor(max_depth=2), "does not average"),
        (lgb.LGBMRegressor(objective="poisson", n_estimators=2, **LIGHTGBM_FOREST), "link 'exp'"),
    ],
)
def test_return_std_is_refused_where_it_would_mislead(model, reason):
    fast = FastForestRegressor(model.fit(X, np.abs(Y[:, 0])))
    with pytest.raises(ValueError, match=reason):
        fast.predict(ROWS, return_std=True)
