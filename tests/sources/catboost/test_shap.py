"""SHAP values equal CatBoost's for symmetric trees, and add up for all."""

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor, Pool

import fastforest
from fastforest._predictor import model_of
from support.catboost_models import (
    CATEGORICAL,
    TREE_KINDS,
    fit,
    frame,
    new_frame,
    numbers,
    raw_scores,
    with_combinations,
)
from support.random_forests import predictor_of

X, y = numbers()
ROWS = numbers(40, seed=1)[0]
WEIGHTS = {"sample_weight": np.arange(len(y)) % 3}


def assert_equals_catboost(model, rows, cat_features=None):
    pool = Pool(rows, cat_features=cat_features)
    theirs = model.get_feature_importance(pool, type="ShapValues", thread_count=1)
    predictor = fastforest.load(model)
    values = theirs[..., :-1] if theirs.ndim == 2 else theirs[..., :-1].transpose(0, 2, 1)
    np.testing.assert_allclose(predictor.shap_values(rows), values, rtol=0, atol=1e-12)
    np.testing.assert_allclose(predictor.expected_value, theirs[0, ..., -1], rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"depth": 8, "iterations": 3},
        {"fit_options": WEIGHTS, "nan_mode": "Max"},
        {"loss_function": "MAE", "depth": 6},
    ],
    ids=["plain", "empty leaves", "weights", "MAE"],
)
def test_numeric_regressors(options):
    assert_equals_catboost(fit(CatBoostRegressor, X, y, **options), ROWS)


def test_with_values_in_empty_leaves_only_catboost_counts_the_rows_as_training_rows():
    model = fit(CatBoostRegressor, X, y, depth=6, monotone_constraints={0: 1})
    assert model.get_leaf_values()[model.get_leaf_weights() == 0].any()
    predictor = fastforest.load(model)
    totals = predictor.shap_values(ROWS).sum(axis=1) + predictor.expected_value
    np.testing.assert_allclose(totals, raw_scores(model, ROWS), rtol=0, atol=1e-12)

    plan = model_of(predictor).plan
    weights = plan.forest.leaf_weights.copy()
    np.add.at(weights, plan.forest.leaf_starts[:-1] + predictor.apply(ROWS), 1)
    theirs = model.get_feature_importance(Pool(ROWS), type="ShapValues", thread_count=1)
    values = plan.forest.leaf_values * (weights[:, None] > 0)
    ours = predictor_of(plan, leaf_weights=weights, leaf_values=values).shap_values(ROWS)
    np.testing.assert_allclose(ours, theirs[:, :-1], rtol=0, atol=1e-12)


def test_several_classes():
    labels = np.digitize(y, [0, 1.5])
    assert_equals_catboost(fit(CatBoostClassifier, X, labels, class_weights=[1, 2, 3]), ROWS)


def test_combinations_share_their_credit():
    assert_equals_catboost(with_combinations(), new_frame(40), CATEGORICAL)


def test_one_hot_tests_of_a_column_are_one_player():
    model = fit(CatBoostRegressor, *frame(), cat_features=CATEGORICAL, one_hot_max_size=9)
    assert_equals_catboost(model, new_frame(40), CATEGORICAL)


@pytest.mark.parametrize("grow_policy", TREE_KINDS)
def test_values_add_up_to_the_scaled_raw_score(grow_policy):
    model, rows = with_combinations(grow_policy).copy(), new_frame(40)
    model.set_scale_and_bias(-1.5, 0.25)
    predictor = fastforest.load(model)
    totals = predictor.shap_values(rows).sum(axis=1) + predictor.expected_value
    np.testing.assert_allclose(totals, raw_scores(model, rows), rtol=0, atol=1e-12)
