"""`Predictor`'s own calls, around scikit-learn's models."""

import copy
import pickle

import numpy as np
import pytest
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import Ridge

import fastforest
from support.sklearn_models import assert_same, assert_same_calls, make_data
from support.versions import frozen

X, y = make_data(n_classes=3)
MODELS = {
    "forest": RandomForestRegressor(3).fit(X, y),
    "forest of classes": RandomForestClassifier(3).fit(X, y),
    "sigmoid": GradientBoostingClassifier(n_estimators=3).fit(X, y > 0),
    "softmax": GradientBoostingClassifier(n_estimators=3).fit(X, y),
    "init": GradientBoostingRegressor(n_estimators=3, init=Ridge()).fit(X, y),
    "isolation": IsolationForest(n_estimators=3).fit(X),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


def numbers_of(model, rows):
    name = next(n for n in ("predict_proba", "score_samples", "predict") if hasattr(model, n))
    return getattr(model, name)(rows)


@every_model
@pytest.mark.parametrize("step", [1, 2], ids=["contiguous", "strided"])
def test_out_receives_the_answer(model, step):
    expected = numbers_of(model, X)
    out = np.full((step * len(X), *expected.shape[1:]), np.nan)[::step]
    assert fastforest.load(model).predict(X, out=out) is out
    assert_same(out, expected)


@pytest.mark.parametrize(
    ("out", "error", "words"),
    [
        ([0.0] * len(X), TypeError, "NumPy array"),
        (np.empty(len(X) + 1), ValueError, "the answer is"),
        (np.empty(len(X), np.float32), ValueError, "the answer is"),
        (np.broadcast_to(0.0, len(X)), ValueError, "read-only"),
        (X[:, 0], ValueError, "share memory"),
    ],
)
def test_an_unfit_out_is_refused(out, error, words):
    with pytest.raises(error, match=words):
        fastforest.load(MODELS["forest"]).predict(X, out=out)


def test_out_cannot_hold_several_targets():
    predictor = fastforest.load(RandomForestClassifier(2).fit(X, np.c_[y, y]))
    with pytest.raises(ValueError, match="multi-output"):
        predictor.predict(X, out=np.empty((len(X), 6)))


@every_model
def test_answers_do_not_depend_on_chunks(model, monkeypatch):
    monkeypatch.setattr("fastforest._runtime.scorer.CHUNK_CELLS", 50)
    assert_same_calls(fastforest.accelerate(model), model, X)


def test_apply_gives_a_column_per_tree():
    model = MODELS["softmax"]
    expected = model.apply(X).reshape(len(X), -1).astype(np.int32)
    assert_same(fastforest.load(model).apply(X), expected)


def test_a_regressor_cannot_classify():
    with pytest.raises(TypeError, match="use predict"):
        fastforest.load(MODELS["forest"]).classify(X)


def test_base_margin_replaces_the_start():
    model = MODELS["sigmoid"]
    margins = np.where(np.arange(len(X)) % 2, 50.0, -50.0)
    assert_same(fastforest.load(model).classify(X, base_margin=margins), margins > 0)


@every_model
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda p: pickle.loads(pickle.dumps(p))])
def test_copies_give_the_same_answers(model, duplicate):
    twin = duplicate(fastforest.load(model, n_jobs=1))
    assert twin._model.engine.n_jobs == 1
    assert not twin._model.forest.nodes.flags.writeable
    assert_same(twin.predict(X), numbers_of(model, X))


@pytest.mark.parametrize("wrap", [frozen, fastforest.accelerate, fastforest.load])
def test_load_takes_a_wrapped_model(wrap):
    predictor = fastforest.load(wrap(MODELS["forest"]), n_jobs=2)
    assert predictor._model.engine.n_jobs == 2
    assert_same(predictor.predict(X), MODELS["forest"].predict(X))
