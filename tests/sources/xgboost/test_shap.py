"""SHAP values agree with XGBoost's `pred_contribs` and with shap."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from xgboost import XGBClassifier, XGBRegressor

import fastforest
from fastforest._engine import available_isas
from support import assert_same_bits
from support.explaining import assert_close, explain
from support.xgboost_models import CLASSES, TARGETS, VERSION, X, Y, fit, matrix, train

TOLERANCE = 1e-5
SOFTPROB = {"label": CLASSES, "objective": "multi:softprob", "num_class": 3}
FRAME = pd.DataFrame(X).assign(kind=pd.Categorical((Y * 3).astype(int) % 7))
MODELS = {
    "regression": {},
    "weighted": {"rows": matrix(X, Y, weight=np.exp(Y))},
    "logistic": {"label": Y > 0.7, "objective": "binary:logistic"},
    "poisson": {"label": np.exp(Y), "objective": "count:poisson"},
    "absolute error": {"objective": "reg:absoluteerror"},
    "softprob": SOFTPROB,
    "softmax": SOFTPROB | {"objective": "multi:softmax"},
    "multi-output": {"label": TARGETS},
    "dart": {"booster": "dart", "rate_drop": 0.5},
    "forest": {"num_parallel_tree": 3, "subsample": 0.5},
    "pruned": {"tree_method": "exact", "gamma": 8, "max_depth": 6},
    "only leaves": {"gamma": 1e9},
    "deep": {"max_depth": 0, "grow_policy": "lossguide", "min_child_weight": 0},
}


def assert_same_contributions(predictor, booster, rows, **options):
    expected = booster.predict(matrix(rows, **options), pred_contribs=True)
    for isa in available_isas():
        values, base = explain(predictor, rows, isa=isa)
        assert values.dtype == np.float32
        assert_close(values, np.moveaxis(expected[..., :-1], -1, 1), TOLERANCE)
        assert_close(base, expected[0, ..., -1], TOLERANCE)
    assert_close(values.sum(axis=1) + base, predictor.predict(rows, raw_score=True), TOLERANCE)


@pytest.mark.parametrize("name", MODELS)
def test_against_pred_contribs(name, tmp_path):
    booster = train(**MODELS[name])
    predictor = fastforest.load(booster)
    assert_same_contributions(predictor, booster, X)
    predictor.save(tmp_path / "model")
    assert_same_bits(fastforest.load(tmp_path / "model").shap_values(X), predictor.shap_values(X))


def test_categories_sparse_rows_and_missing():
    booster = train(FRAME)
    assert_same_contributions(fastforest.load(booster), booster, FRAME)
    model = fit(XGBRegressor, missing=0)
    assert_same_contributions(fastforest.load(model), model.get_booster(), X, missing=0)
    booster = train()
    assert_same_contributions(fastforest.load(booster), booster, sparse.csr_matrix(X))


@pytest.mark.parametrize("name", ["regression", "softmax", "dart"])
@pytest.mark.parametrize("options", [{}, {"strict_shape": True}, {"iteration_range": (0, 2)}])
@pytest.mark.parametrize("kind", ["pred_contribs", "pred_interactions"])
def test_explanations_of_a_wrapped_booster(name, options, kind):
    booster = train(**MODELS[name])
    fast, options = fastforest.FastForestRegressor(booster), {kind: True} | options
    assert_close(fast.predict(X, **options), booster.predict(matrix(X), **options), TOLERANCE)
    margins = np.random.default_rng(0).normal(size=fast.predict(X, output_margin=True).shape)
    expected = booster.predict(matrix(X, base_margin=margins), **options)
    assert_close(fast.predict(X, base_margin=margins, **options), expected, TOLERANCE)


@pytest.mark.parametrize("label", [Y > 0, CLASSES], ids=["binary", "multiclass"])
def test_an_estimator_against_shap_stops_at_the_best_iteration(label):
    shap = pytest.importorskip("shap")
    model = XGBClassifier(n_estimators=50, early_stopping_rounds=3, learning_rate=1, n_jobs=1)
    model.fit(X[:200], label[:200], eval_set=[(X[200:], label[200:])], verbose=False)
    fast, explainer = fastforest.accelerate(model), shap.TreeExplainer(model)
    assert_close(fast.shap_values(X), explainer.shap_values(X), TOLERANCE)
    assert_close(fast.expected_value, explainer.expected_value, TOLERANCE)


def test_vector_leaves_add_up():
    booster = train(label=TARGETS, multi_strategy="multi_output_tree")
    predictor = fastforest.load(booster)
    if VERSION < (3, 2):
        with pytest.raises(ValueError, match="does not record the training weights"):
            predictor.shap_values(X)
        return
    values, margins = predictor.shap_values(X), booster.predict(matrix(X))
    assert_close(values.sum(axis=1) + predictor.expected_value, margins, TOLERANCE)
    assert_close(predictor.expected_value, margins.mean(axis=0), TOLERANCE)
