"""Numeric models: their trees, scale and bias, from objects and from both kinds of file."""

import catboost
import numpy as np
import pytest
from catboost import CatBoostRegressor
from scipy import sparse

import fastforest
from support.catboost_models import TREE_KINDS, assert_same, edge_rows, fit, numbers, raw_scores

X, y = numbers()


def assert_agrees(model, rows, folder):
    model.save_model(str(folder / "model.cbm"))
    model.save_model(str(folder / "model.json"), format="json")
    for source in (model, folder / "model.cbm", folder / "model.json"):
        predictor = fastforest.load(source)
        assert_same(predictor.predict(rows, raw_score=True), raw_scores(model, rows))
        assert_same(predictor.predict(rows[:1], raw_score=True), raw_scores(model, rows[:1]))
        np.testing.assert_array_equal(predictor.apply(rows), model.calc_leaf_indexes(rows))


@pytest.mark.parametrize("nan_mode", ["Min", "Max"])
@pytest.mark.parametrize("grow_policy", TREE_KINDS)
def test_rows_at_the_borders_reach_the_same_leaves(grow_policy, nan_mode, tmp_path):
    model = fit(CatBoostRegressor, X, y, grow_policy=grow_policy, nan_mode=nan_mode, depth=5)
    assert_agrees(model, edge_rows(model), tmp_path)


@pytest.mark.parametrize("nan_mode", ["Max", "Forbidden"])
def test_nan_that_training_never_saw_is_above_no_border(nan_mode, tmp_path):
    model = fit(CatBoostRegressor, np.nan_to_num(X), y, nan_mode=nan_mode)
    assert_agrees(model, edge_rows(model), tmp_path)


@pytest.mark.parametrize("grow_policy", TREE_KINDS)
def test_leaves_of_several_values(grow_policy, tmp_path):
    targets = np.column_stack([y, -y, X[:, 0]])
    model = fit(CatBoostRegressor, X, targets, grow_policy=grow_policy, loss_function="MultiRMSE")
    assert_agrees(model, edge_rows(model), tmp_path)


@pytest.mark.parametrize("depth", [0, 1, 9])
def test_the_shallowest_and_deeper_trees(depth, tmp_path):
    model = fit(CatBoostRegressor, X, y, depth=depth, iterations=3, border_count=16)
    assert_agrees(model, edge_rows(model), tmp_path)


def test_a_feature_with_more_borders_than_a_byte_counts(tmp_path):
    rng = np.random.default_rng(0)
    rows, noise = rng.normal(size=(2000, 1)), rng.normal(size=2000)
    model = fit(CatBoostRegressor, rows, noise, border_count=1500, iterations=190, depth=3)
    assert len(model.get_borders()[0]) > 255
    assert_agrees(model, edge_rows(model, 1500), tmp_path)


@pytest.mark.parametrize("grow_policy", TREE_KINDS)
def test_a_model_cut_at_its_best_iteration(grow_policy, tmp_path):
    options = {"eval_set": (X[:100], y[:100] / 2)}
    model = fit(CatBoostRegressor, X, y, options, grow_policy=grow_policy)
    assert model.tree_count_ < 8
    assert_agrees(model, X, tmp_path)


def test_a_sum_of_models(tmp_path):
    parts = [fit(CatBoostRegressor, X, y, depth=depth) for depth in (2, 5)]
    assert_agrees(catboost.sum_models(parts, [0.3, 0.7]), X, tmp_path)


def test_the_sum_is_scaled_and_only_ranges_from_the_start_get_the_bias(tmp_path):
    model = fit(CatBoostRegressor, X, y)
    model.set_scale_and_bias(-0.3, 1e3 / 3)
    assert_agrees(model, X, tmp_path)
    fastforest.load(model).save(tmp_path / "model.ff")
    predictor = fastforest.load(tmp_path / "model.ff")
    for start, end in [(0, 3), (2, 5), (7, 8)]:
        got = predictor.predict(X, start_iteration=start, num_iteration=end - start)
        assert_same(got, raw_scores(model, X, ntree_start=start, ntree_end=end))
    np.testing.assert_allclose(
        predictor.predict_per_tree(X).sum(axis=1) + 1e3 / 3, model.predict(X)
    )


@pytest.mark.parametrize(
    "convert",
    [
        lambda rows: rows.astype(np.float32),
        np.asfortranarray,
        lambda rows: np.nan_to_num(rows * 2).astype(np.int64),
        lambda rows: rows > 0,
        lambda rows: rows.astype(str),
        lambda rows: np.where(np.isnan(rows), None, rows),
        lambda rows: rows.tolist(),
        lambda rows: sparse.csr_matrix(np.where(rows < 0, 0, rows)),
        lambda rows: rows[:0],
    ],
)
def test_containers(convert):
    model, rows = fit(CatBoostRegressor, X, y), convert(X[:40])
    assert_same(fastforest.load(model).predict(rows), model.predict(rows))
