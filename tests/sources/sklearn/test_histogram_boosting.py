import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn._loss.link import IdentityLink
from sklearn._loss.loss import HalfBinomialLoss, HalfSquaredError, HalfTweedieLoss
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import fastforest
from support.sklearn_models import assert_matches_source, assert_same_calls, awkward_rows, make_data

SMALL = {"max_iter": 5, "min_samples_leaf": 3, "random_state": 0}


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.mark.parametrize(
    ("params", "n_classes"),
    [
        ({"loss": "squared_error"}, None),
        ({"loss": "absolute_error"}, None),
        ({"loss": "gamma"}, None),
        ({"loss": "poisson"}, None),
        ({"loss": "quantile", "quantile": 0.3}, None),
        ({"loss": HalfTweedieLoss(power=1.2)}, None),
        ({}, 2),
        ({}, 3),
        ({}, 11),
    ],
)
@settings(max_examples=3)
@given(seed=st.integers(0, 1000), leaves=st.integers(2, 40), missing=st.sampled_from([0.2, 0.0]))
def test_every_loss(params, n_classes, seed, leaves, missing):
    X, y = make_data(seed, n_classes=n_classes, missing=missing)
    kind = HistGradientBoostingClassifier if n_classes else HistGradientBoostingRegressor
    model = kind(max_leaf_nodes=leaves, **SMALL, **params).fit(X, y)
    assert_matches_source(model, awkward_rows(model, X, infinity=True))


def test_a_regressor_with_a_logistic_loss():
    X, y = make_data()
    model = HistGradientBoostingRegressor(loss=HalfBinomialLoss(), **SMALL).fit(X, y / y.max())
    assert_matches_source(model, X)


def test_an_unknown_link_is_refused_by_name():
    class Doubling(IdentityLink):
        def inverse(self, raw_prediction, out=None):
            return 2 * raw_prediction

    loss = HalfSquaredError()
    loss.link = Doubling()
    model = HistGradientBoostingRegressor(loss=loss, **SMALL).fit(*make_data())
    with pytest.raises(ValueError, match=r"link.*Doubling"):
        fastforest.load(model)


def test_a_split_on_missingness_alone():
    X = np.array([[1.0], [2.0], [np.nan]] * 10)
    model = HistGradientBoostingRegressor(**SMALL).fit(X, np.isnan(X[:, 0]))
    assert_matches_source(model, np.array([[1.0], [np.inf], [-np.inf], [np.nan], [1e308]]))


def test_a_score_of_zero_gives_the_first_class():
    model = HistGradientBoostingClassifier(**SMALL).fit([[0], [0]], ["a", "b"])
    assert model.decision_function([[0]]) == 0
    assert fastforest.accelerate(model).predict([[0]]) == model.predict([[0]]) == ["a"]


def test_one_class():
    X, y = make_data(n_classes=1)
    assert_matches_source(HistGradientBoostingClassifier(**SMALL).fit(X, y), X)


@settings(max_examples=10)
@given(
    seed=st.integers(0, 1000),
    categorical=st.lists(st.integers(0, 3), min_size=1, unique=True),
    n_categories=st.sampled_from([3, 40, 250]),
    missing=st.sampled_from([0.1, 0.0]),
)
def test_numbers_as_categories(seed, categorical, n_categories, missing):
    rng = np.random.default_rng(seed)
    X, y = make_data(seed, n_rows=3000)
    known = np.r_[0.0, -5, 2.5, 1000, 0.1, np.arange(3, 300)][:n_categories]
    for feature in categorical:
        codes = rng.integers(n_categories, size=len(X))
        X[:, feature], y = known[codes], y + rng.normal(size=n_categories)[codes]
    X[rng.random(X.shape) < missing] = np.nan
    model = HistGradientBoostingRegressor(categorical_features=categorical, **SMALL).fit(X, y)
    unusual = rng.choice([-0.0, -0.5, -1, 2, 2.9, 256, 2.0**32, 1e300, np.nan], (500, 4))
    rows = np.where(rng.random((500, 4)) < 0.3, unusual, X[:500])
    assert_matches_source(model, rows)
    assert_same_calls(fastforest.accelerate(model), model, np.clip(rows, -9, 2e3).astype("f4"))


@pytest.mark.parametrize(
    ("known", "unseen", "dtype"),
    [
        (["pear", "é", "apple", "fig"], "kiwi", "category"),
        (["pear", "apple", None, np.nan], "kiwi", object),
        ([30, -1, 7, 2], 5, "category"),
        ([30, -1, 7, None], 5, "Int64"),
        ([2**60, 2**60 + 1, 2**60 + 2, 5], 2**60 + 3, "int64"),
        ([True, False], True, bool),
    ],
)
def test_categories_of_a_frame_are_matched_by_value(known, unseen, dtype):
    def frame(values):
        column = pd.Series([values[row % len(values)] for row in range(len(X))], dtype=dtype)
        return pd.DataFrame({"a": X[:, 0], "kind": column, "b": X[:, 1]})

    X, y = make_data()
    model = HistGradientBoostingClassifier(categorical_features=["kind"], **SMALL)
    model.fit(frame(known), np.arange(len(X)) % len(known) % 3 + (y > 2))
    rows = frame([unseen, *known[::-1]])
    assert_matches_source(model, rows)
    assert_same_calls(fastforest.accelerate(model), model, rows[["b", "kind", "a"]].assign(c=1))


def test_numbers_are_not_taken_for_the_codes_of_text():
    X = np.array([["a"], ["b"]] * 10, object)
    model = HistGradientBoostingRegressor(categorical_features=[0], **SMALL).fit(X, [0, 1] * 10)
    assert_matches_source(model, X)
    with pytest.raises(TypeError, match="text"):
        fastforest.accelerate(model).predict(np.ones((1, 1)))


@pytest.mark.parametrize("codes", [[0, 1], [0, None], [0.5, 1.5], [True, False]], ids=str)
def test_a_category_column_of_numbers_is_not_taken_for_unseen_text(codes):
    X = pd.DataFrame({"kind": pd.Categorical(["a", "b"] * 10)})
    model = HistGradientBoostingRegressor(categorical_features="from_dtype", **SMALL)
    model.fit(X, [0, 1] * 10)
    with pytest.raises(TypeError, match="'kind' holds numbers"):
        fastforest.accelerate(model).predict(pd.DataFrame({"kind": pd.Categorical(codes)}))
    assert_matches_source(model, X.where(X == "c"))


def test_the_array_of_a_frame_with_a_null_category():
    X = pd.DataFrame({"kind": pd.array([3, 7, None] * 10), "size": np.arange(30.0)})
    model = HistGradientBoostingRegressor(categorical_features=[0], **SMALL)
    model.fit(X.to_numpy(float, na_value=np.nan), [0, 1, 5] * 10)
    assert X.to_numpy()[2, 0] is pd.NA
    assert_same_calls(fastforest.accelerate(model), model, X.to_numpy())


def test_an_infinite_category_is_missing():
    X = np.array([[3], [7], [np.nan]] * 10)
    model = HistGradientBoostingRegressor(categorical_features=[0], **SMALL).fit(X, [0, 1, 5] * 10)
    got = fastforest.accelerate(model).predict(np.array([[np.inf], [-np.inf]]))
    np.testing.assert_array_equal(got, model.predict([[np.nan]] * 2))


def test_sparse_input_is_refused_as_in_the_source():
    X, y = make_data()
    model = HistGradientBoostingRegressor(**SMALL).fit(X, y)
    for predicts in (model, fastforest.accelerate(model)):
        with pytest.raises(TypeError, match=r"[Ss]parse"):
            predicts.predict(sparse.csr_array(X))
