"""Each tool gives the same result around the wrapper as around the model."""

import pytest
import sklearn
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastforest import FastForestClassifier, accelerate
from support.sklearn_models import assert_same, make_data
from support.versions import frozen

X, y = make_data(n_classes=2)


@pytest.fixture(params=[RandomForestClassifier, GradientBoostingClassifier])
def model(request):
    return request.param(n_estimators=4, max_depth=3, random_state=0)


def assert_same_outcome(use, model):
    assert_same(use(FastForestClassifier(model)), use(model))


def test_pipeline(model):
    assert_same_outcome(
        lambda step: make_pipeline(StandardScaler(), step).fit(X, y).predict_proba(X), model
    )


def test_pipeline_around_a_fitted_model(model):
    assert_same_outcome(lambda step: make_pipeline(step).predict(X), model.fit(X, y))


def test_sample_weight_is_routed(model):
    with sklearn.config_context(enable_metadata_routing=True):
        step = FastForestClassifier(model).set_fit_request(sample_weight=True)
        pipeline = make_pipeline(step).fit(X, y, sample_weight=1 + y)
    assert_same(pipeline.predict_proba(X), model.fit(X, y, sample_weight=1 + y).predict_proba(X))


def test_the_models_requests_for_metadata_apply(model):
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight="weight").set_score_request(sample_weight=True)
        pipeline = make_pipeline(model).fit(X, y, weight=1 + y)
        expected = pipeline.score(X, y, sample_weight=1 + y)
        fast = accelerate(pipeline)
        assert fast.score(X, y, sample_weight=1 + y) == expected
        assert clone(fast).fit(X, y, weight=1 + y).score(X, y, sample_weight=1 + y) == expected
        fast[-1].set_score_request(sample_weight=False)
        with pytest.raises(TypeError, match="not routed"):
            fast.score(X, y, sample_weight=1 + y)


def test_grid_search(model):
    def scores(estimator, name):
        search = GridSearchCV(estimator, {name: [1, 4]}, scoring="roc_auc", cv=2)
        return search.fit(X, y).cv_results_["mean_test_score"]

    fast = FastForestClassifier(model)
    assert_same(scores(fast, "estimator__max_depth"), scores(model, "max_depth"))


def test_calibration(model):
    def calibrated(estimator):
        return CalibratedClassifierCV(estimator, cv=2).fit(X, y).predict_proba(X)

    assert_same_outcome(calibrated, model)
    assert_same_outcome(lambda fitted: calibrated(frozen(fitted)), model.fit(X, y))


def test_permutation_importance(model):
    assert_same_outcome(
        lambda fitted: permutation_importance(fitted, X, y, random_state=0).importances,
        model.fit(X, y),
    )


def test_partial_dependence(model):
    assert_same_outcome(
        lambda fitted: (
            partial_dependence(fitted, X, [0], method="brute", grid_resolution=5).average
        ),
        model.fit(X, y),
    )
