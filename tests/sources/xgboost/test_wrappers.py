"""The estimators answer as XGBoost's scikit-learn wrappers and its `Booster` do."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRanker, XGBRegressor, XGBRFClassifier, XGBRFRegressor

import fastforest
from support import assert_every_variant_gives, assert_same_bits
from support.explaining import assert_close
from support.versions import has
from support.xgboost_models import CLASSES, TARGETS, X, Y, fit, matrix, train

FRAME = pd.DataFrame(X, columns=["a", "b c", "d", "é", "f"])
DART = {"booster": "dart", "rate_drop": 0.5}
VECTORS = {"multi_strategy": "multi_output_tree"}


def squared_error(label, margin):
    return margin - label, np.ones_like(margin)


MODELS = {
    "regressor": (XGBRegressor, {}),
    "regressor, one tree": (XGBRegressor, {"n_estimators": 1}),
    "regressor, logistic": (XGBRegressor, {"label": Y > 0, "objective": "binary:logistic"}),
    "regressor, dart": (XGBRegressor, {"label": Y + 7} | DART),
    "regressor, own objective": (XGBRegressor, {"objective": squared_error}),
    "multi-output": (XGBRegressor, {"label": TARGETS}),
    "multi-output, dart": (XGBRegressor, {"label": TARGETS + np.array([1, 7, 30])} | DART),
    "vector leaves": (XGBRegressor, {"label": TARGETS} | VECTORS),
    "binary": (XGBClassifier, {"label": Y > 0}),
    "binary, dart": (XGBClassifier, {"label": Y > 1} | DART),
    "binary, tied": (XGBClassifier, {"label": Y > 0, "learning_rate": 0, "base_score": 0.5}),
    "binary, hinge": (XGBClassifier, {"label": Y > 0, "objective": "binary:hinge"}),
    "binary, logitraw": (XGBClassifier, {"label": Y > 0, "objective": "binary:logitraw"}),
    "binary, squared error": (XGBClassifier, {"label": Y > 0, "objective": "reg:squarederror"}),
    "binary, softprob": (
        XGBClassifier,
        {"label": Y > 0, "objective": "multi:softprob", "num_class": 2},
    ),
    "binary, softmax": (
        XGBClassifier,
        {"label": Y > 0, "objective": "multi:softmax", "num_class": 2},
    ),
    "multiclass": (XGBClassifier, {"label": CLASSES}),
    "multiclass, dart": (XGBClassifier, {"label": CLASSES} | DART),
    "multiclass, softmax": (XGBClassifier, {"label": CLASSES, "objective": "multi:softmax"}),
    "multiclass, vectors": (XGBClassifier, {"label": CLASSES} | VECTORS),
    "multi-label": (XGBClassifier, {"label": TARGETS > 0}),
    "two labels": (XGBClassifier, {"label": TARGETS[:, :2] > 0}),
    "forest regressor": (XGBRFRegressor, {}),
    "forest classifier": (XGBRFClassifier, {"label": CLASSES}),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    kind, parameters = MODELS[request.param]
    return fit(kind, **parameters)


def assert_same_calls(fast, model, rows, **options):
    for method in ("predict", "predict_proba"):
        if hasattr(model, method):
            expected = getattr(model, method)(rows, **options)
            assert_same_bits(getattr(fast, method)(rows, **options), expected, method)


def test_methods(model):
    fast = fastforest.accelerate(model)
    for rows in (X, X[:1], X[:3], sparse.csr_matrix(X)):
        assert_same_calls(fast, model, rows)
        assert_same_bits(fast.apply(rows), model.apply(rows))
    assert_same_bits(fast.predict(X, output_margin=True), model.predict(X, output_margin=True))
    assert fast.n_features_in_ == model.n_features_in_


def test_keywords(model):
    fast, rounds = fastforest.accelerate(model), model.get_booster().num_boosted_rounds()
    for iterations in ((0, 1), (rounds // 2, rounds), (1, 0)):
        assert_same_calls(fast, model, X, iteration_range=iterations)
    assert_same_bits(fast.apply(X, iteration_range=(0, 1)), model.apply(X, iteration_range=(0, 1)))
    margins = np.random.default_rng(0).normal(size=model.predict(X, output_margin=True).shape)
    if model.booster != "dart":
        assert_same_calls(fast, model, X, base_margin=margins)
        return
    # The wrappers of XGBoost 3.2 count the margin once for each tree, so a DMatrix is the judge.
    expected = model.get_booster().predict(matrix(X, base_margin=margins), output_margin=True)
    assert_close(fast.predict(X, base_margin=margins, output_margin=True), expected, 1e-5)


def test_predictor_on_every_kernel(model):
    predictor = fastforest.load(model)
    assert_every_variant_gives(predictor, X, model.get_booster().inplace_predict(X))
    if isinstance(model, XGBClassifier):
        assert_every_variant_gives(predictor, X, model.predict(X), "classify")
        assert_same_bits(predictor.classify(X.tolist()), model.predict(X))


def test_saved_and_pickled(model, tmp_path):
    fast = fastforest.accelerate(model)
    assert_same_calls(pickle.loads(pickle.dumps(fast)), model, X)
    fast.predictor_.save(tmp_path / "model")
    loaded = fastforest.load(tmp_path / "model", mmap=True)
    assert_same_bits(loaded.predict(X), model.get_booster().inplace_predict(X))
    if isinstance(model, XGBClassifier):
        assert_same_bits(loaded.classify(X), model.predict(X))


def test_wrapper_that_loaded_a_file(model, tmp_path):
    model.save_model(tmp_path / "model.ubj")
    loaded = type(model)(n_jobs=1)
    loaded.load_model(tmp_path / "model.ubj")
    assert_same_calls(fastforest.accelerate(loaded), loaded, X)


@pytest.mark.parametrize("name", ["binary", "binary, logitraw", "multiclass", "multi-label"])
def test_a_bare_booster_gives_the_labels_of_a_classifier(name):
    model = fit(XGBClassifier, **MODELS[name][1])
    assert_same_bits(fastforest.load(model.get_booster()).classify(X), model.predict(X))


def test_wrappers_stop_at_the_best_iteration_and_boosters_do_not(tmp_path):
    model = XGBClassifier(n_estimators=50, early_stopping_rounds=3, learning_rate=1, n_jobs=1)
    model.fit(X[:200], CLASSES[:200], eval_set=[(X[200:], CLASSES[200:])], verbose=False)
    booster, fast = model.get_booster(), fastforest.accelerate(model)
    best, whole = model.predict_proba(X), booster.predict(matrix(X))
    assert not np.array_equal(best, whole)
    assert_same_calls(fast, model, X)
    assert_same_calls(fast, model, X, iteration_range=(0, 0))
    assert_same_bits(fast.apply(X), model.apply(X))
    assert_every_variant_gives(fast.predictor_, X, best)
    assert_same_bits(fast.predictor_.predict(X, num_iteration=0), whole)
    assert_same_bits(fastforest.load(booster).predict(X), whole)
    model.save_model(tmp_path / "model.json")
    assert_same_bits(fastforest.load(tmp_path / "model.json").predict(X), whole)
    fast.predictor_.save(tmp_path / "model")
    assert_same_bits(fastforest.load(tmp_path / "model").predict(X), best)


@pytest.mark.parametrize("missing", [0, -999, 0.1, 2**24 + 1, np.inf])
def test_missing(missing, tmp_path):
    model = fit(XGBRegressor, np.where(np.isnan(X), missing, X), missing=missing)
    near = [missing, np.nextafter(missing, 1), np.float32(missing), -missing, -0.0, np.nan]
    rng = np.random.default_rng(0)
    rows = np.where(rng.random(X.shape) < 0.3, rng.choice(near, X.shape), X)
    fastforest.load(model).save(tmp_path / "model")
    predictor = fastforest.load(tmp_path / "model")
    for given in (rows, rows.astype(np.float32), sparse.csr_matrix(rows), pd.DataFrame(rows)):
        assert_every_variant_gives(predictor, given, model.predict(given))


@pytest.mark.needs("xgboost>=2.0")
def test_ranker_ignores_its_column_of_queries():
    queries = FRAME.assign(qid=np.arange(len(X)) // 30)
    model = fit(XGBRanker, queries, CLASSES)
    fast = fastforest.accelerate(model)
    for rows in (queries, FRAME):
        assert_same_calls(fast, model, rows)
        assert_same_bits(fast.apply(rows), model.apply(rows))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_names_are_checked_unless_asked_not_to(convert):
    model = fit(XGBRegressor, FRAME)
    fast, reordered = fastforest.accelerate(model), FRAME.iloc[:, ::-1]
    assert list(fast.feature_names_in_) == list(FRAME)
    assert_same_bits(fast.predict(convert(FRAME)), model.predict(FRAME))
    assert_same_bits(fast.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="same order"):
        fast.predict(convert(reordered))
    expected = model.predict(reordered, validate_features=False)
    assert_same_bits(fast.predict(convert(reordered), validate_features=False), expected)


@pytest.mark.parametrize(
    "columns", [range(5), [4, 3, 2, 1, 0], pd.MultiIndex.from_product([["a"], range(5)])]
)
def test_labels_of_columns_that_are_not_text(columns):
    frame = pd.DataFrame(X, columns=columns)
    model = fit(XGBRegressor, frame)
    fast = fastforest.accelerate(model)
    assert_same_bits(fast.predict(frame), model.predict(frame))
    with pytest.raises(ValueError, match="same order"):
        fast.predict(frame.iloc[:, ::-1])


def test_dtypes_of_columns():
    whole = np.nan_to_num(X * 4).round()
    # Older releases round a frame to float64 first.
    past_a_tie = int(has("xgboost>=2.1"))
    frame = pd.DataFrame(
        {
            "large": 2**60 + whole[:, 0].astype(np.int64) * 2**36 + past_a_tie,
            "small": whole[:, 1].astype(np.int8),
            "flag": whole[:, 2] > 0,
            "nullable": pd.array((X[:, 3] * 4).round(), "Int64"),
            "double": X[:, 4].astype(np.float64),
        }
    )
    model = fit(XGBRegressor, frame)
    fast, expected = fastforest.accelerate(model), model.predict(frame)
    for rows in (frame, pl.from_pandas(frame), pa.Table.from_pandas(frame)):
        assert_same_bits(fast.predict(rows), expected)
        assert_same_bits(fast.predict(rows[:2]), expected[:2])


@pytest.mark.parametrize("strict_shape", [False, True])
@pytest.mark.parametrize("kind", [None, "output_margin", "pred_leaf"])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"rounds": 1},
        {"label": CLASSES, "objective": "multi:softmax", "num_class": 3},
        {"label": CLASSES, "objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2},
    ],
)
def test_keywords_of_a_booster(parameters, kind, strict_shape):
    booster = train(**parameters)
    fast = fastforest.FastForestRegressor(booster)
    for iterations in ((0, 0), (0, 1)):
        options = {"strict_shape": strict_shape, "iteration_range": iterations}
        options |= {kind: True} if kind else {}
        assert_same_bits(fast.predict(X, **options), booster.predict(matrix(X), **options))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"iteration_range": (0, 6)}, "within the 5 iterations"),
        ({"iteration_range": (3, 2)}, "within the 5 iterations"),
        ({"iteration_range": (-1, 2)}, "within the 5 iterations"),
        ({"approx_contribs": True}, "not supported"),
        ({"pred_leaf": True, "output_margin": True}, "only one of"),
        ({"base_margin": np.zeros(3)}, "base_margin has shape"),
    ],
)
def test_bad_keywords(options, cause):
    with pytest.raises(ValueError, match=cause):
        fastforest.FastForestRegressor(train()).predict(X, **options)


def test_fit_and_pipeline():
    source = XGBClassifier(n_estimators=3, n_jobs=1)
    fast = fastforest.FastForestClassifier(source)
    with pytest.raises(NotFittedError):
        fast.predict(X)
    with pytest.raises(NotFittedError):
        fastforest.load(source)
    assert_same_calls(fast.fit(X, CLASSES), source.fit(X, CLASSES), X)
    assert_same_bits(fast.classes_, source.classes_)
    assert_same_bits(fast.feature_importances_, source.feature_importances_)
    assert fast.score(X, CLASSES) == source.score(X, CLASSES)
    pipeline = make_pipeline(StandardScaler(), source).fit(X, CLASSES)
    assert_same_calls(fastforest.accelerate(pipeline), pipeline, X)


def test_a_linear_wrapper_is_refused_before_it_is_fitted():
    with pytest.raises(TypeError, match="gblinear"):
        fastforest.FastForestRegressor(XGBRegressor(booster="gblinear")).fit(X, Y)


def test_a_subclass_that_predicts_otherwise_is_refused():
    class Doubled(xgboost.XGBRegressor):
        def predict(self, X):
            return 2 * super().predict(X)

    with pytest.raises(TypeError, match="overrides predict"):
        fastforest.load(fit(Doubled))


@pytest.mark.parametrize("objective", ["binary:logistic", "count:poisson"])
@pytest.mark.parametrize("base_score", [None, 0.3])
def test_no_rounds(objective, base_score):
    kind = xgboost.XGBClassifier if objective == "binary:logistic" else xgboost.XGBRegressor
    model = kind(n_estimators=0, objective=objective, base_score=base_score).fit(X, Y > 1)
    for options in ({}, {"output_margin": True}):
        got = fastforest.accelerate(model).predict(X, **options)
        assert_same_bits(got, model.predict(X, **options))
