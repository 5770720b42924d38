"""When an estimator converts its model, what it keeps, and what it refuses."""

import copy
import inspect
import pickle
import weakref
from unittest import mock

import cloudpickle
import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import (
    BaggingRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
    RandomTreesEmbedding,
    StackingRegressor,
)
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fastforest
from fastforest import FastForestClassifier, FastForestOutlierDetector, FastForestRegressor
from support.sklearn_models import assert_same, assert_same_calls, make_data
from support.versions import frozen

X, y = make_data(n_classes=3)


@pytest.fixture
def forest():
    return RandomForestRegressor(3, random_state=0).fit(X, y)


def test_a_fitted_model_needs_no_fit(forest):
    fast = FastForestRegressor(forest)
    assert fast.estimator is forest
    assert isinstance(fast.predictor_, fastforest.Predictor)
    assert fast.score(X, y) == forest.score(X, y)


def test_fit_trains_a_clone():
    model = RandomForestClassifier(3, random_state=0)
    fast = FastForestClassifier(model).fit(X, y, sample_weight=1 + y)
    assert not hasattr(model, "estimators_")
    assert_same_calls(fast, fast.estimator_, X)
    assert_same_calls(fast, model.fit(X, y, sample_weight=1 + y), X)


def test_attributes_are_the_sources():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = RandomForestClassifier(3).fit(frame, y)
    fast = FastForestClassifier(model)
    for name in ("classes_", "feature_names_in_", "feature_importances_"):
        assert_same(getattr(fast, name), getattr(model, name), name)
    assert (fast.n_features_in_, fast.n_classes_, fast.n_outputs_) == (4, 3, 1)
    assert not hasattr(fast.fit(X, y), "feature_names_in_")


def test_what_the_source_lacks_is_absent():
    model = HistGradientBoostingRegressor(max_iter=1)
    for fast in (FastForestRegressor(model), FastForestRegressor(model).fit(X, y)):
        assert not hasattr(fast, "apply")
        assert not hasattr(fast, "feature_importances_")


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (DecisionTreeRegressor(), {"max_depth": 1}),
        (RandomForestRegressor(3), {"max_depth": 1}),
        (RandomForestRegressor(3), {"warm_start": True, "n_estimators": 6}),
        (GradientBoostingRegressor(n_estimators=3), {"warm_start": True, "n_estimators": 6}),
    ],
)
def test_later_changes_to_the_model_do_not_reach_it(model, change):
    fast = FastForestRegressor(model.fit(X, y))
    expected, importances = model.predict(X), model.feature_importances_
    model.set_params(**change).fit(X, X[:, 2])
    assert_same(fast.predict(X), expected)
    assert_same(fast.feature_importances_, importances)


def test_a_clone_is_unfitted_unless_the_model_is_frozen(forest):
    with pytest.raises(NotFittedError):
        clone(FastForestRegressor(forest)).predict(X)
    twin = clone(FastForestRegressor(frozen(forest)))
    assert_same_calls(twin, forest, X)
    assert_same_calls(twin.fit(X, -y), forest, X)


def test_setting_the_estimator_converts_again(forest):
    fast, other = FastForestRegressor(forest), DecisionTreeRegressor().fit(X, -y)
    assert_same_calls(fast.set_params(estimator=other), other, X)
    fast.estimator = forest
    assert_same_calls(fast, forest, X)
    fast.estimator = DecisionTreeRegressor()
    assert vars(fast).keys() == {"estimator", "n_jobs", "unseen_categories"}


def test_setting_a_parameter_of_the_model_calls_for_fit(forest):
    fast = FastForestRegressor(forest).set_params(estimator__max_depth=1)
    assert not hasattr(fast, "predictor_")
    with pytest.raises(NotFittedError):
        fast.predict(X)
    assert_same_calls(fast.fit(X, y), clone(forest).fit(X, y), X)


def test_n_jobs_applies_at_once_and_leaves_the_old_predictor(forest):
    fast = FastForestRegressor(forest, n_jobs=1)
    before = fast.predictor_
    fast.set_params(n_jobs=2)
    assert (before._model.engine.n_jobs, fast.predictor_._model.engine.n_jobs) == (1, 2)
    assert_same_calls(fast, forest, X)


@pytest.mark.parametrize(
    "params", [{"n_jobs": 0}, {"n_jobs": "2"}, {"estimator": Ridge().fit(X, y)}], ids=repr
)
def test_a_refused_parameter_changes_nothing(forest, params):
    fast = FastForestRegressor(forest)
    with pytest.raises((TypeError, ValueError), match=r"n_jobs|Ridge"):
        fast.set_params(**params)
    assert fast.get_params(deep=False) == {
        "estimator": forest,
        "n_jobs": None,
        "unseen_categories": None,
    }
    assert_same_calls(fast, forest, X)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda fast: pickle.loads(pickle.dumps(fast))]
)
def test_copies_keep_the_converted_model(forest, duplicate):
    fast, original = FastForestRegressor(forest), copy.deepcopy(forest)
    forest.fit(X, -y)
    twin = duplicate(fast)
    assert twin._try_predict(X) is not None
    assert_same_calls(twin, original, X)
    assert_same(twin.feature_importances_, original.feature_importances_)


def test_joblib_can_map_it_from_a_file(forest, tmp_path):
    joblib.dump(FastForestRegressor(forest), tmp_path / "model")
    assert_same_calls(joblib.load(tmp_path / "model", mmap_mode="r"), forest, X)


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError, match="RandomForestRegressor"):
        fastforest.load(RandomForestRegressor())
    with pytest.raises(NotFittedError, match="RandomForestRegressor"):
        FastForestRegressor(RandomForestRegressor()).predict(X)


@pytest.mark.parametrize(
    "model",
    [
        Ridge(),
        StackingRegressor([("tree", DecisionTreeRegressor())]),
        RandomTreesEmbedding(2),
        make_pipeline(Ridge()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_unsupported_model_is_refused_by_name(model):
    at_fault = model[-1] if hasattr(model, "steps") else model
    words = f"{type(at_fault).__name__} is not a supported model"
    with pytest.raises(TypeError, match=words):
        FastForestRegressor(model).fit(X, y)
    for convert in (FastForestRegressor, fastforest.load):
        with pytest.raises(TypeError, match=words):
            convert(model.fit(X, y))


@pytest.mark.parametrize("thing", [None, "model.txt", {}, RandomForestRegressor])
def test_what_is_no_model_is_refused_on_first_use(thing):
    fast = FastForestRegressor(thing)
    for use in (lambda: fast.predict(X), lambda: fast.fit(X, y)):
        with pytest.raises(TypeError, match=r"not a supported model|not the class"):
            use()


@pytest.mark.parametrize(
    ("wrapper", "model", "advice"),
    [
        (FastForestRegressor, RandomForestClassifier(2), "FastForestClassifier"),
        (FastForestClassifier, IsolationForest(n_estimators=2), "FastForestOutlierDetector"),
        (FastForestOutlierDetector, RandomForestRegressor(2), "FastForestRegressor"),
    ],
)
def test_the_wrong_wrapper_names_the_right_one(wrapper, model, advice):
    with pytest.raises(ValueError, match=f"use {advice}"):
        wrapper(model).fit(X, y)
    with pytest.raises(ValueError, match=f"use {advice}"):
        wrapper(model.fit(X, y))


@pytest.mark.parametrize("method", ["predict", "apply", "_validate_X_predict"])
def test_a_subclass_that_overrides_prediction_is_refused(method):
    def override(self, X, **options):
        return getattr(DecisionTreeRegressor, method)(self, X + 1, **options)

    subclass = type("Shifted", (DecisionTreeRegressor,), {method: override})
    for model in (subclass(), BaggingRegressor(subclass(), 2)):
        with pytest.raises(TypeError, match=f"Shifted .* overrides {method}"):
            fastforest.load(model.fit(X, y))


def test_a_patched_instance_is_refused(forest):
    forest.predict = np.zeros_like
    with pytest.raises(TypeError, match="overrides predict"):
        FastForestRegressor(forest)


def test_a_subclass_that_only_fits_differently_is_taken():
    class Negated(RandomForestRegressor):
        def fit(self, X, y):
            return super().fit(X, -y)

    model = Negated(3).fit(X, y)
    assert_same_calls(FastForestRegressor(model), model, X)


def test_another_librarys_keyword_is_refused(forest):
    with pytest.raises(TypeError, match="raw_score"):
        FastForestRegressor(forest).predict(X, raw_score=True)


def test_a_score_of_the_models_own_is_not_replaced_by_ours():
    class ScoredByMedian(RandomForestRegressor):
        def score(self, X, y):
            return -np.median(abs(self.predict(X) - y))

    model = ScoredByMedian(2).fit(X, y)
    assert FastForestRegressor(model).score(X, y) == model.score(X, y)
    assert hasattr(FastForestRegressor(frozen(RandomForestRegressor(2).fit(X, y))), "score")


@pytest.mark.parametrize("method", ["apply", "predict", "predict_proba"])
def test_a_lone_tree_takes_check_input(method):
    model, rows = DecisionTreeClassifier().fit(X, y), X.astype(np.float32)
    got = getattr(FastForestClassifier(model), method)(rows, check_input=False)
    assert_same(got, getattr(model, method)(rows, check_input=False))


@pytest.mark.parametrize("dumps", [pickle.dumps, cloudpickle.dumps])
def test_a_bound_method_can_be_sent_to_a_worker(dumps):
    model = RandomForestClassifier(3, random_state=0).fit(X, y)
    fast = FastForestClassifier(model)
    for method in (fast.predict, fast.predict_proba, fastforest.load(model).predict):
        expected = method(X)
        assert_same(pickle.loads(dumps(method))(X), expected)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (fastforest.Predictor, "predict"),
        (FastForestRegressor, "predict"),
        (FastForestClassifier, "predict_proba"),
    ],
)
def test_a_method_can_be_mocked_with_its_signature(kind, name):
    method = getattr(mock.create_autospec(kind, instance=True), name)
    method(1)
    method.assert_called_once_with(X=1)
    instance = object.__new__(kind)
    with mock.patch.object(kind, name, autospec=True) as patched:
        getattr(instance, name)(1)
    patched.assert_called_once_with(instance, 1)


def test_a_bound_method_can_be_held_weakly(forest):
    fast = FastForestRegressor(forest)
    held = weakref.WeakMethod(fast.predict)
    assert_same(held()(X), forest.predict(X))


def test_a_bound_method_shows_its_keywords(forest):
    assert "return_std" in inspect.getfullargspec(FastForestRegressor(forest).predict).kwonlyargs
