import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fastforest import FastForestClassifier, FastForestRegressor, accelerate
from support.sklearn_models import METHODS, assert_same, assert_same_calls, make_data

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


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_matrix])
@pytest.mark.parametrize("name", ["regressor", "binary"])
def test_a_wrapper_refuses_no_rows(name, container):
    model = MODELS[name]()
    for predicts in (model, accelerate(model)):
        for method in filter(lambda method: hasattr(model, method), METHODS):
            with pytest.raises(ValueError, match=r"0 sample|non empty"):
                getattr(predicts, method)(container(X[:0]))


def test_no_rows_are_fine_in_a_polars_frame_or_for_a_booster():
    model = MODELS["regressor"]()
    assert accelerate(model).predict(pl.DataFrame(X)[:0]).shape == (0,)
    assert_same_calls(accelerate(model.booster_), model.booster_, X[:0])


def test_num_threads_may_be_none():
    model = MODELS["regressor"]()
    assert_same(accelerate(model).predict(X, num_threads=None), model.predict(X))


@pytest.mark.parametrize("name", ["regressor", "ranker", "multiclass", "binary booster"])
def test_score_is_there_only_if_the_source_has_it(name):
    model = MODELS[name]()
    fast = accelerate(model)
    assert hasattr(fast, "score") == hasattr(model, "score")
    if hasattr(model, "score"):
        assert fast.score(X, y, sample_weight=1 + y) == model.score(X, y, sample_weight=1 + y)


@pytest.mark.parametrize(("version", "shape"), [("4.5.0", (120,)), ("4.10.0.99", (120, 1))])
def test_the_leaves_of_one_tree_are_shaped_as_by_the_installed_release(monkeypatch, version, shape):
    monkeypatch.setattr(lightgbm, "__version__", version)
    fast = accelerate(MODELS["regressor"]())
    assert fast.predict(X, pred_leaf=True, num_iteration=1).shape == shape


def test_a_wrapper_refuses_an_array_of_strings():
    model = MODELS["regressor"]()
    for predicts in (model, accelerate(model)):
        for text in (X.astype(str), X.astype(str).tolist()):
            with pytest.raises(ValueError, match="strings"):
                predicts.predict(text)
