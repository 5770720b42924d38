"""Small tree models of each library, and a comparison of every method with the source's."""

import pickle

import lightgbm
import numpy as np
import xgboost
from sklearn import ensemble
from sklearn.base import is_classifier

import fastforest
from support import assert_same_bits

X = np.random.default_rng(0).normal(size=(240, 4))
Y = np.exp(X[:, 0] / 2) + X[:, 1] ** 2
ROWS = np.random.default_rng(1).normal(size=(150, 4))
LIBRARIES = ("forest", "boosting", "histogram", "lightgbm", "xgboost")


def classes(count):
    return np.digitize(Y, np.quantile(Y, np.arange(1, count) / count))


def small(library, kind="Classifier", **options):
    module, name, size = {
        "forest": (ensemble, "RandomForest", {"n_estimators": 3}),
        "boosting": (ensemble, "GradientBoosting", {"n_estimators": 3}),
        "histogram": (ensemble, "HistGradientBoosting", {"max_iter": 3}),
        "lightgbm": (lightgbm, "LGBM", {"n_estimators": 3, "verbose": -1, "n_jobs": 1}),
        "xgboost": (xgboost, "XGB", {"n_estimators": 3, "n_jobs": 1}),
    }[library]
    return getattr(module, name + kind)(max_depth=3, random_state=0, **size, **options)


def assert_same_answers(model, rows=ROWS):
    """The wrapper, and a predictor that went through the model file, give the source's bits."""
    is_labelled = is_classifier(model)
    wrapper = fastforest.FastForestClassifier if is_labelled else fastforest.FastForestRegressor
    fast = wrapper(model)
    saved = pickle.loads(pickle.dumps(fast.predictor_))
    calls = {
        "predict": saved.classify if is_labelled else saved.predict,
        "predict_proba": saved.predict,
        "decision_function": lambda X: saved.predict(X, raw_score=True),
    }
    for method, call in calls.items():
        if hasattr(model, method):
            expected = getattr(model, method)(rows)
            for got in (getattr(fast, method)(rows), call(rows)):
                is_list = isinstance(expected, list)
                for pair in zip(got, expected, strict=True) if is_list else [(got, expected)]:
                    assert_same_bits(*pair, method)
    if hasattr(model, "predict_log_proba"):
        with np.errstate(divide="ignore"):
            assert_same_bits(fast.predict_log_proba(rows), model.predict_log_proba(rows))
    return fast
