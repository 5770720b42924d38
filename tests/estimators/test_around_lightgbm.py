import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastforest import FastForestClassifier, FastForestRegressor, accelerate
from sklearn_models import METHODS, assert_same, assert_same_calls, make_data

lightgbm = pytest.importorskip("lightgbm")

SMALL = {"n_estimators": 6, "min_child_samples": 3, "n_jobs": 1, "verbose": -1}
X, y = make_data(n_classes=3, missing=0.1)
OPTIONS = [
    {},
    {"raw_score": True},
    {"pred_leaf": True},
    {"num_iteration": 2},
    {"start_iteration": 2},
    {"start_iteration": 1, "num_iteration": 3, "raw_score": True},
    {"start_iteration": 1, "num_iteration": 2, "pred_leaf": True},
    {"num_iteration": -1, "validate_features": True, "num_threads": 1},
]


def squared_error(y_true, y_pred):
    return y_pred - y_true, np.ones_like(y_pred)


def stopped_early():
    model = lightgbm.LGBMClassifier(**SMALL | {"n_estimators": 50})
    stop = lightgbm.early_stopping(3, verbose=False)
    return model.fit(X[:80], y[:80], eval_set=[(X[80:], y[80:])], callbacks=[stop])


MODELS = {
    "regressor": lambda: lightgbm.LGBMRegressor(objective="poisson", **SMALL).fit(X, y),
    "binary regressor": lambda: lightgbm.LGBMRegressor(objective="binary", **SMALL).fit(X, y > 0),
    "ranker": lambda: lightgbm.LGBMRanker(**SMALL).fit(X, y, group=[60, 60]),
    "binary": lambda: lightgbm.LGBMClassifier(**SMALL).fit(X, np.where(y, "yes", "no")),
    "multiclass": lambda: lightgbm.LGBMClassifier(**SMALL).fit(X, 10 * y),
    "one class": lambda: lightgbm.LGBMClassifier(**SMALL).fit(X, 0 * y),
    "own objective": lambda: lightgbm.LGBMClassifier(objective=squared_error, **SMALL).fit(
        X, y > 0
    ),
    "stopped early": stopped_early,
    "binary booster": lambda: MODELS["binary"]().booster_,
    "multiclass booster": lambda: MODELS["multiclass"]().booster_,
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.filterwarnings("ignore")
def test_every_call_and_keyword(name):
    model = MODELS[name]()
    fast = accelerate(model)
    assert_same_calls(fast, model, X)
    # Models of a single iteration have no later ones to choose from.
    for options in OPTIONS[:3] if name in ("one class", "stopped early") else OPTIONS:
        for method in METHODS:
            takes_them = method != "decision_function" or not {"raw_score", "pred_leaf"} & {
                *options
            }
            if hasattr(model, method) and takes_them:
                expected = getattr(model, method)(X, **options)
                assert_same(getattr(fast, method)(X, **options), expected, f"{method} {options}")


def test_attributes_and_pickling():
    model = MODELS["binary"]()
    fast = pickle.loads(pickle.dumps(FastForestClassifier(model)))
    assert fast.n_features_in_ == model.n_features_in_
    assert_same(fast.classes_, model.classes_)
    assert_same(fast.feature_importances_, model.feature_importances_)
    assert_same_calls(fast, model, X)


def test_fit_passes_its_arguments_on():
    model = lightgbm.LGBMRanker(**SMALL)
    with pytest.raises(NotFittedError):
        FastForestRegressor(model).predict(X)
    fast = FastForestRegressor(model).fit(X, y, group=[60, 60])
    assert_same_calls(fast, MODELS["ranker"](), X)


def test_inside_a_pipeline():
    model = make_pipeline(StandardScaler(), lightgbm.LGBMClassifier(**SMALL)).fit(X, y)
    fast = accelerate(model)
    assert isinstance(fast[-1], FastForestClassifier)
    assert_same(fast.predict(X, num_iteration=2), model.predict(X, num_iteration=2))


def test_a_booster_goes_into_the_regressor_and_cannot_be_fitted():
    booster = MODELS["binary booster"]()
    with pytest.raises(ValueError, match="use FastForestRegressor"):
        FastForestClassifier(booster)
    fast = clone(FastForestRegressor(booster))
    with pytest.raises(TypeError, match="cannot be fitted"):
        fast.fit(X, y)
    assert_same_calls(fast, booster, X)


def test_a_subclass_that_overrides_prediction_is_refused():
    class Clipped(lightgbm.LGBMRegressor):
        def predict(self, X):
            return super().predict(X).clip(0, 1)

    with pytest.raises(TypeError, match="overrides predict"):
        FastForestRegressor(Clipped(**SMALL).fit(X, y))
