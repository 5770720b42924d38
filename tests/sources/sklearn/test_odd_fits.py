"""Boosters, bagging and isolation forests that were fitted on one row, or changed after `fit`."""

import pytest
from sklearn.base import clone
from sklearn.ensemble import (
    BaggingClassifier,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    IsolationForest,
)
from threadpoolctl import threadpool_limits

from support.sklearn_models import assert_matches_source, make_data

X, y = make_data(n_classes=3)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.mark.parametrize("count", [2, 50])
@pytest.mark.parametrize(
    ("kind", "parameter"),
    [
        (GradientBoostingClassifier, "n_estimators"),
        (HistGradientBoostingClassifier, "max_iter"),
        (IsolationForest, "n_estimators"),
    ],
)
def test_the_number_of_trees_changed_after_fit(kind, parameter, count):
    model = kind(**{parameter: 4}, random_state=0).fit(X, y)
    assert_matches_source(model.set_params(**{parameter: count}), X)


@pytest.mark.parametrize(
    "model",
    [
        BaggingClassifier(n_estimators=3),
        GradientBoostingRegressor(n_estimators=3),
        HistGradientBoostingRegressor(max_iter=3),
        IsolationForest(n_estimators=3),
    ],
    ids=lambda model: type(model).__name__,
)
def test_one_training_row_gives_single_leaves(model):
    assert_matches_source(clone(model).fit(X[:1], y[:1]), X)
