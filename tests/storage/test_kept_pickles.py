"""Pickles made by earlier releases load, and new ones name only public paths."""

import pickle
import pickletools

import numpy as np
import pytest

import fastforest
from support.kept_pickles import Reader, X, Y, source
from support.model_files import KEPT

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
FITTED = ["forest", "boosting", "isolation", "lightgbm", "xgboost", "booster", "predictor"]


@pytest.fixture(scope="module")
def kept():
    with (KEPT / "version_1" / "objects.pickle").open("rb") as file:
        return Reader(file).load()


@pytest.mark.parametrize("name", FITTED)
def test_a_kept_object_gives_the_answers_of_its_source(kept, name):
    fast, answers = kept[name]
    assert answers
    for model in (fast, pickle.loads(pickle.dumps(fast))):
        for method, expected in answers.items():
            got = getattr(model, method)(X)
            # Platforms differ in the last bits of exp, and of the custom init's matrix product.
            ulps = 4 * np.finfo(got.dtype).eps if got.dtype.kind == "f" else 0
            np.testing.assert_allclose(got, expected, rtol=ulps, atol=ulps)


def test_a_kept_unfitted_estimator_can_be_fitted(kept):
    fast = kept["unfitted"][0].fit(X, Y)
    np.testing.assert_array_equal(fast.predict(X), fast.estimator_.predict(X))


def test_a_kept_tuning_result_keeps_its_predictor(kept):
    result = kept["tuning"][0]
    assert result.summary()
    np.testing.assert_array_equal(result.predictor.predict(X), kept["forest"][1]["predict_proba"])


@pytest.mark.parametrize("name", ["forest", "isolation", "lightgbm", "xgboost", "booster"])
def test_a_new_pickle_names_only_public_paths(name):
    words = [
        word for _, word, _ in pickletools.genops(pickle.dumps(fastforest.accelerate(source(name))))
    ]
    assert {word for word in words if str(word).startswith("fastforest")} == {"fastforest"}
