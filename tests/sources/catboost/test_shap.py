"""SHAP values equal CatBoost's for symmetric trees, and add up for all."""

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor, Pool

import fastforest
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
        {"langevin": True, "depth": 6},
    ],
    ids=["plain", "empty leaves", "weights", "MAE", "noise in empty leaves"],
)
def test_numeric_regressors(options):
    assert_equals_catboost(fit(CatBoostRegressor, X, y, **options), ROWS)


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
