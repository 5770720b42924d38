"""Losses, labels and thresholds, and the keywords of the estimators."""

import functools
import pickle

import catboost
import numpy as np
import pytest
from catboost import CatBoost, CatBoostClassifier, CatBoostRanker, CatBoostRegressor
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastforest
from fastforest import FastForestClassifier, FastForestRegressor, accelerate
from support.catboost_models import (
    QUIET,
    assert_same,
    assert_within_4_ulp,
    fit,
    new_frame,
    numbers,
    with_combinations,
)

X, y = numbers(200)
THREE, POSITIVE = np.digitize(y, [0, 1.5]), np.exp(y / 3)
SHARES = np.column_stack([1 / (1 + np.exp(-y)), X[:, 0] > 0, np.cos(y) ** 2])
GROUPS = {"group_id": np.arange(len(y)) // 10}

CLASSIFIERS = {
    "text": (np.array(["no", "ja"])[THREE % 2], {}),
    "booleans": (y > 0, {}),
    "floats": (np.where(y > 0, 2.5, -1.0), {}),
    "named": (np.array(["no", "ja"])[THREE % 2], {"class_names": ["no", "ja"]}),
    "border": (y, {"loss_function": "Logloss", "target_border": 0.7}),
    "CrossEntropy": (SHARES[:, 0], {"loss_function": "CrossEntropy"}),
    "Focal": (y > 0, {"loss_function": "Focal:focal_alpha=0.4;focal_gamma=2"}),
    "MultiClass": (THREE * 7 - 3, {}),
    "MultiClass of two": (THREE % 2, {"loss_function": "MultiClass"}),
    "many classes": (np.digitize(y, np.arange(-2, 4)).astype(str), {}),
    "absent classes": (THREE * 2, {"loss_function": "MultiClass", "classes_count": 6}),
    "absent names": (
        np.array(list("xyz"))[THREE],
        {"loss_function": "MultiClassOneVsAll", "class_names": list("zqyx")},
    ),
    "MultiLogloss": ((SHARES > 0.5) * 1, {"loss_function": "MultiLogloss"}),
    "MultiCrossEntropy": (SHARES, {"loss_function": "MultiCrossEntropy"}),
}
REGRESSORS = {
    **dict.fromkeys(("RMSE", "MAE", "Quantile:alpha=0.2", "Huber:delta=1", "LogCosh"), y),
    **dict.fromkeys(("Poisson", "Tweedie:variance_power=1.4", "RMSEWithUncertainty"), POSITIVE),
    "MultiQuantile:alpha=0.1,0.5,0.9": y,
    "MultiRMSE": SHARES,
    "Cox": POSITIVE,
    "SurvivalAft": np.column_stack([POSITIVE, POSITIVE + 1]),
}


@functools.cache
def classifier(name):
    labels, parameters = CLASSIFIERS[name]
    return fit(CatBoostClassifier, X, labels, **parameters)


def files_of(model, folder):
    for name in ("cbm", "json"):
        model.save_model(str(folder / name), format=name)
    fastforest.load(model).save(folder / "saved")
    return [fastforest.load(folder / name) for name in ("cbm", "json", "saved")]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers(name, tmp_path):
    model = classifier(name)
    fast = FastForestClassifier(model)
    assert_same(fast.classes_, model.classes_)
    for trees in ({}, {"ntree_end": 3}, {"ntree_start": 2, "ntree_end": 7, "thread_count": 1}):
        assert_same(fast.predict(X, **trees), model.predict(X, **trees))
        assert_within_4_ulp(fast.predict_proba(X, **trees), model.predict_proba(X, **trees))
        assert_within_4_ulp(fast.predict_log_proba(X, **trees), model.predict_log_proba(X, **trees))
        raw = {"prediction_type": "RawFormulaVal", **trees}
        assert_same(fast.predict(X, **raw), model.predict(X, **raw))
    for predictor in files_of(model, tmp_path):
        assert_within_4_ulp(predictor.predict(X), model.predict_proba(X))
        assert_same(predictor.classify(X), model.predict(X).squeeze())


@pytest.mark.parametrize("name", ["text", "MultiLogloss"])
@pytest.mark.parametrize("threshold", [0.0, 0.3, 0.8, 1.0])
def test_the_probability_threshold_decides_the_label(name, threshold, tmp_path):
    model = classifier(name).copy()
    model.set_probability_threshold(threshold)
    assert np.any(model.predict(X) != classifier(name).predict(X))
    assert_same(FastForestClassifier(model).predict(X), model.predict(X))
    for predictor in files_of(model, tmp_path):
        assert_same(predictor.classify(X), model.predict(X))


@pytest.mark.parametrize("loss", REGRESSORS)
def test_regressors(loss, tmp_path):
    model = fit(CatBoostRegressor, X, REGRESSORS[loss], loss_function=loss, iterations=4)
    fast = FastForestRegressor(model)
    for kind in (None, "RawFormulaVal", "Exponent", "Probability"):
        options = {"prediction_type": kind}
        assert_within_4_ulp(fast.predict(X, **options), model.predict(X, **options))
    for predictor in (fast, *files_of(model, tmp_path)):
        assert_within_4_ulp(predictor.predict(X), model.predict(X))


@pytest.mark.parametrize("scale", [30, 1000])
def test_links_far_from_zero(scale):
    for name in ("text", "many classes"):
        model = classifier(name).copy()
        model.set_scale_and_bias(scale, model.get_scale_and_bias()[1])
        with np.errstate(divide="ignore"):
            for kind in ("Probability", "LogProbability", "Exponent"):
                got = FastForestClassifier(model).predict(X, prediction_type=kind)
                np.testing.assert_allclose(got, model.predict(X, kind), 4 * 2**-53, 3e-308)


@pytest.mark.parametrize("loss", ["YetiRank", "QueryRMSE", "PairLogit"])
def test_rankers(loss):
    model = fit(CatBoostRanker, X, THREE, GROUPS, loss_function=loss, iterations=3)
    assert_same(FastForestRegressor(model).predict(X), model.predict(X))


@pytest.mark.parametrize("name", ["text", "absent classes", "MultiLogloss"])
def test_the_plain_class_gives_raw_scores_unless_asked(name):
    labels, parameters = CLASSIFIERS[name]
    model = fit(CatBoost, X, labels, **{"loss_function": "Logloss"} | parameters)
    fast = FastForestRegressor(model)
    assert_same(fast.predict(X), model.predict(X))
    assert_same(fastforest.load(model).predict(X), model.predict(X))
    assert_same(fast.predict(X, prediction_type="Class"), model.predict(X, "Class"))
    probabilities = fast.predict(X, prediction_type="Probability")
    assert_within_4_ulp(probabilities, model.predict(X, "Probability"))


def test_a_sum_of_classifiers_keeps_its_loss_and_labels(tmp_path):
    model = catboost.sum_models([classifier("text")] * 2)
    for predictor in files_of(model, tmp_path)[:2]:
        assert_same(predictor.classify(X), model.predict(X, "Class"))
        assert_within_4_ulp(predictor.predict(X), model.predict(X, "Probability"))


def test_leaf_indexes_of_a_range():
    model = classifier("text")
    assert_same(FastForestClassifier(model).calc_leaf_indexes(X, 2), model.calc_leaf_indexes(X, 2))
    for trees in ({}, {"ntree_start": 3}, {"ntree_start": 1, "ntree_end": 2}):
        assert_same(
            FastForestClassifier(model).apply(X, **trees), model.calc_leaf_indexes(X, **trees)
        )


def test_one_flat_row_has_no_axis_of_rows():
    mixed = new_frame().iloc[0]
    for model, row in [(classifier("text"), X[0]), (with_combinations(), mixed)]:
        fast = FastForestClassifier(model)
        for cells in (row, row.tolist()):
            assert fast.predict(cells) == model.predict(cells)
            assert_within_4_ulp(fast.predict_proba(cells), model.predict_proba(cells))


@pytest.mark.parametrize(
    "options",
    [
        {"ntree_start": 3},
        {"ntree_start": 3, "ntree_end": 3},
        {"ntree_end": 9},
        {"ntree_start": -1, "ntree_end": 2},
        {"prediction_type": "raw"},
        {"thread_count": 0},
    ],
)
def test_keywords_that_catboost_refuses(options):
    with pytest.raises(catboost.CatBoostError):
        classifier("text").predict(X, **options)
    with pytest.raises(ValueError, match=next(iter(options))):
        FastForestClassifier(classifier("text")).predict(X, **options)


def test_the_data_go_by_catboost_s_names_for_them():
    model = classifier("text")
    fast = FastForestClassifier(model)
    assert_same(fast.predict(data=X, ntree_end=2), model.predict(data=X, ntree_end=2))
    assert_same(fast.predict(data=X), model.predict(data=X))
    assert_same(fast.calc_leaf_indexes(data=X), model.calc_leaf_indexes(data=X))
    assert_within_4_ulp(fast.predict_proba(X=X), model.predict_proba(X=X))
    assert_within_4_ulp(fast.predict_log_proba(data=X), model.predict_log_proba(data=X))
    assert_within_4_ulp(fast.predict_log_proba(X, 0, 2), model.predict_log_proba(X, 0, 2))
    with pytest.raises(TypeError, match="missing its argument 'data'"):
        fast.predict()


def test_fitting_pickling_and_pipelines():
    unfitted = CatBoostClassifier(iterations=3, **QUIET)
    with pytest.raises(NotFittedError):
        fastforest.load(unfitted)
    fast = FastForestClassifier(unfitted).fit(X, THREE)
    copied = pickle.loads(pickle.dumps(fast))
    assert_same(copied.predict(X, verbose=False), fast.estimator_.predict(X))
    assert_same(copied.feature_importances_, fast.estimator_.feature_importances_)
    assert copied.score(X, THREE) == fast.estimator_.score(X, THREE)
    pipeline = make_pipeline(StandardScaler(), unfitted).fit(X, THREE)
    assert_within_4_ulp(accelerate(pipeline).predict_proba(X), pipeline.predict_proba(X))


def test_text_and_embedding_features_are_refused_by_name():
    words = np.array(["a good day", "a bad day"], object)[(y > 0) * 1]
    vectors = list(np.nan_to_num(X))
    for kind, column in (("text", words), ("embedding", vectors)):
        rows = new_frame(len(y))[["noise"]].assign(more=column)
        model = fit(CatBoostClassifier, rows, y > 0, iterations=2, **{f"{kind}_features": ["more"]})
        with pytest.raises(ValueError, match=f"{kind} features are not supported"):
            fastforest.load(model)


@pytest.mark.parametrize("bias", [-708.3963, -708.0, -1e-4, 709.0, 709.7824, 709.7826])
def test_exponentials_at_the_ends_of_their_range(bias):
    model = fit(CatBoostRegressor, X, THREE, loss_function="Poisson")
    model.set_scale_and_bias(2e-5, bias)
    assert_within_4_ulp(fastforest.load(model).predict(X), model.predict(X))
