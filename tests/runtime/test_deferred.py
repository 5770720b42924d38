"""A model from another library's file answers once before its tables are built."""

import copy
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastforest
from fastforest._engine import Engine
from fastforest._runtime.deferred import _MOST_WALKED_ROWS
from support import assert_same_bits
from support.xgboost_models import X, train

BOOSTER = train(rounds=5, max_depth=3)
EAGER = fastforest.load(BOOSTER)
USES = {
    "a large call": lambda p: p.predict(np.resize(X, (_MOST_WALKED_ROWS + 1, X.shape[1]))),
    "leaves": lambda p: p.apply(X[:3]),
    "sparse rows": lambda p: p.predict(sparse.csr_array(X[:3])),
    "a base margin": lambda p: p.predict(X[:3], base_margin=np.ones(3)),
    "SHAP": lambda p: p.shap_values(X[:3]),
    "a copy": lambda p: copy.copy(p).predict(X[:3]),
}


@pytest.fixture
def path(tmp_path):
    BOOSTER.save_model(tmp_path / "model.ubj")
    return tmp_path / "model.ubj"


def has_tables(predictor):
    model = predictor._model
    engines = [model.engine, *(scorer.engine for scorer in model._scorers.values())]
    return all(type(engine) is Engine for engine in engines)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, np.ndarray.tolist])
def test_the_second_small_call_builds_the_tables(container, path):
    predictor, rows = fastforest.load(path), container(X[:3])
    for is_built in (False, True, True):
        assert_same_bits(predictor.predict(rows), EAGER.predict(rows))
        assert has_tables(predictor) == is_built
    assert predictor._model.engine.settings == EAGER._model.engine.settings


@pytest.mark.parametrize("name", USES)
def test_any_other_use_builds_them_at_once(name, path):
    predictor = fastforest.load(path)
    assert_same_bits(USES[name](predictor), USES[name](EAGER))
    assert has_tables(predictor)


def test_a_saved_model_has_its_tables_when_it_is_loaded(path):
    fastforest.load(path).save(path.with_suffix(".ff"))
    assert has_tables(fastforest.load(path.with_suffix(".ff")))
    assert has_tables(pickle.loads(pickle.dumps(fastforest.load(path))))


def test_the_stand_in_does_not_keep_its_model_alive(path):
    predictor = fastforest.load(path)
    predictor.predict(X[:1])
    model = weakref.ref(predictor._model)
    del predictor
    assert model() is None
