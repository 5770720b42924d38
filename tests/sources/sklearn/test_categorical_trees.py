"""Trees and forests with `categorical_features`, which they have from scikit-learn 1.10 on."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import ensemble, tree

import fastforest
from support.sklearn_models import assert_matches_source, assert_same_calls

pytestmark = pytest.mark.needs("scikit-learn>=1.10")

REGRESSORS = [
    tree.DecisionTreeRegressor,
    tree.ExtraTreeRegressor,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesRegressor,
]
CLASSIFIERS = [
    tree.DecisionTreeClassifier,
    tree.ExtraTreeClassifier,
    ensemble.RandomForestClassifier,
    ensemble.ExtraTreesClassifier,
]


def make_data(seed=0, n_levels=70, missing=0.0):
    """A number, a category of fractions and a category of integers."""
    rng = np.random.default_rng(seed)
    few, many = rng.integers(5, size=600), rng.integers(n_levels, size=600)
    X = np.column_stack([rng.normal(size=600), few / 10, many * 3 - 7])
    y = X[:, 0] + few % 2 + np.sin(many)
    return np.where(rng.random(X.shape) < missing, np.nan, X), y


def fit(kind, X, y, **params):
    model = kind(**{"categorical_features": [1, 2], "random_state": 0, **params})
    if hasattr(model, "n_estimators"):
        model.set_params(n_estimators=4)
    return model.fit(X, y > 0.5 if kind in CLASSIFIERS else y)


@pytest.mark.parametrize("kind", REGRESSORS + CLASSIFIERS)
@pytest.mark.parametrize("missing", [0.0, 0.2])
def test_known_unseen_and_missing_categories(kind, missing):
    model = fit(kind, *make_data(missing=missing))
    rows = make_data(1, n_levels=90, missing=0.1)[0]
    # As float32 this would be a known category.
    rows[::7, 1] += 1e-12
    assert_matches_source(model, rows)
    assert_same_calls(fastforest.accelerate(model), model, rows.astype(np.float32))


def test_random_splits_take_more_categories_than_a_bitset_holds():
    X, y = make_data(n_levels=2000)
    assert_matches_source(fit(ensemble.ExtraTreesRegressor, X, np.column_stack([y, -y])), X)


def test_frames_are_matched_by_value_also_after_saving():
    X, y = make_data()
    names = np.array(["e", "d", "c", "b", "a"])[(X[:, 1] * 10).round().astype(int)]
    frame = pd.DataFrame({"x": X[:, 0], "name": pd.Categorical(names)})
    model = fit(ensemble.RandomForestRegressor, frame, y, categorical_features="from_dtype")
    rows = frame.assign(name=pd.Categorical(["z", None, *names[2:]], list("zedcba")))
    assert_same_calls(pickle.loads(pickle.dumps(fastforest.accelerate(model))), model, rows)
    with pytest.raises(ValueError, match="same order"):
        fastforest.load(model).predict(rows[["name", "x"]])


def test_shap_values_add_up():
    X, y = make_data(missing=0.1)
    model = fit(ensemble.RandomForestRegressor, X, y, max_depth=5)
    predictor = fastforest.load(model)
    total = predictor.shap_values(X).sum(axis=1) + predictor.expected_value
    np.testing.assert_allclose(total, model.predict(X), atol=1e-12)


def test_sparse_rows_are_refused():
    X, y = make_data()
    with pytest.raises(TypeError, match="dense data is required"):
        fastforest.load(fit(tree.DecisionTreeRegressor, X, y)).predict(scipy.sparse.csr_array(X))


def test_bagging_is_refused_since_each_tree_has_its_own_codes():
    model = ensemble.BaggingRegressor(tree.DecisionTreeRegressor(categorical_features=[1]), 2)
    with pytest.raises(ValueError, match="categorical_features"):
        fastforest.load(model.fit(*make_data()))


def test_too_many_listed_categories_are_refused(monkeypatch):
    monkeypatch.setattr("fastforest._sources.sklearn.categories._MOST_MEMBERS", 100)
    with pytest.raises(ValueError, match="more than 100 categories"):
        fastforest.load(fit(tree.ExtraTreeRegressor, *make_data()))
