import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeRegressor

import fastforest
from support.sklearn_models import (
    assert_matches_source,
    assert_same,
    assert_same_calls,
    awkward_rows,
    make_data,
)


def fit(n_classes=None, seed=0, **params):
    X, y = make_data(seed, n_classes=n_classes)
    kind = GradientBoostingClassifier if n_classes else GradientBoostingRegressor
    return kind(**{"n_estimators": 5, "random_state": 0} | params).fit(X, y), X


@pytest.mark.parametrize(
    ("loss", "n_classes"),
    [
        ("squared_error", None),
        ("absolute_error", None),
        ("huber", None),
        ("quantile", None),
        ("log_loss", 2),
        ("log_loss", 3),
        ("log_loss", 11),
        ("exponential", 2),
    ],
)
@settings(max_examples=3)
@given(
    seed=st.integers(0, 1000),
    learning_rate=st.floats(0.01, 1.0),
    max_depth=st.integers(1, 6),
    init=st.sampled_from([None, "zero"]),
)
def test_every_loss(loss, n_classes, seed, learning_rate, max_depth, init):
    params = {"loss": loss, "learning_rate": learning_rate, "max_depth": max_depth, "init": init}
    model, X = fit(n_classes, seed, **params)
    assert_matches_source(model, awkward_rows(model, X, nan=False))


@pytest.mark.parametrize(
    ("init", "n_classes"),
    [
        (DummyRegressor(strategy="constant", constant=7), None),
        (LinearRegression(), None),
        (DecisionTreeRegressor(max_depth=2), None),
        (DummyClassifier(strategy="uniform"), 3),
        (DummyClassifier(strategy="stratified", random_state=0), 2),
        (GaussianNB(), 2),
        (GaussianNB(), 3),
    ],
    ids=repr,
)
def test_init_estimators(init, n_classes):
    model, X = fit(n_classes, init=init)
    assert_matches_source(model, X)
    assert_same_calls(pickle.loads(pickle.dumps(fastforest.accelerate(model))), model, X)


def test_init_gets_sparse_rows_and_is_copied():
    model, X = fit(init=LinearRegression())
    rows = sparse.csr_array(X)
    fast, expected = fastforest.accelerate(model), model.predict(rows)
    model.init_.coef_[:] = 0
    assert_same(fast.predict(rows), expected)


def test_a_score_of_zero_gives_the_second_class():
    model = GradientBoostingClassifier(n_estimators=2).fit([[0], [0]], ["a", "b"])
    assert model.decision_function([[0]]) == 0
    assert fastforest.accelerate(model).predict([[0]]) == model.predict([[0]]) == ["b"]


def test_early_stopping():
    model, X = fit(n_estimators=500, n_iter_no_change=1, learning_rate=1.0)
    assert model.n_estimators_ < 500
    assert_matches_source(model, X)


@pytest.mark.parametrize("n_classes", [None, 3])
def test_only_apply_takes_nan(n_classes):
    model, X = fit(n_classes)
    fast, rows = fastforest.accelerate(model), awkward_rows(model, X)
    assert_same(fast.apply(rows), model.apply(rows))
    for predicts in (model, fast):
        with pytest.raises(ValueError, match="NaN"):
            predicts.predict(rows)
        with pytest.raises(ValueError, match="infinity"):
            predicts.apply(np.full((1, 4), np.inf))


def test_a_range_of_iterations_is_a_stage():
    model, X = fit(3)
    predictor = fastforest.load(model)
    stages = zip(model.staged_predict_proba(X), model.staged_predict(X), strict=True)
    for count, (probabilities, labels) in enumerate(stages, 1):
        assert_same(predictor.predict(X, num_iteration=count), probabilities)
        assert_same(predictor.classify(X, num_iteration=count), labels)
