"""LightGBM's Python objects, and what the adapter records besides the trees."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import fastforest
from support import assert_same_bits
from support.lightgbm_models import (
    QUIET,
    assert_same_answers,
    labels,
    model_text,
    train,
    training_data,
    tree_block,
)

X, Y = training_data()
SMALL = {**QUIET, "n_estimators": 3}


class OwnRegressor(lightgbm.LGBMRegressor):
    pass


@pytest.mark.parametrize(
    ("wrapper", "target", "arguments"),
    [
        (lightgbm.LGBMRegressor, Y, {"categorical_feature": [3]}),
        (OwnRegressor, Y, {}),
        (lightgbm.LGBMClassifier, labels(Y, 2), {}),
        (lightgbm.LGBMClassifier, labels(Y, 3), {}),
        (lightgbm.LGBMRanker, labels(Y, 3), {"group": [150, 150]}),
    ],
)
def test_wrappers_give_what_their_booster_gives(wrapper, target, arguments):
    model = wrapper(**SMALL).fit(X, target, **arguments)
    assert_same_answers(fastforest.load(model), model.booster_)


@pytest.mark.parametrize(
    "wrapper", [lightgbm.LGBMRegressor, lightgbm.LGBMClassifier, lightgbm.LGBMRanker]
)
def test_unfitted(wrapper):
    with pytest.raises(NotFittedError):
        fastforest.load(wrapper())


@pytest.mark.parametrize("other", [lightgbm.Dataset(X), lightgbm.CVBooster()])
def test_other_lightgbm_objects(other):
    with pytest.raises(TypeError, match=f"{type(other).__name__} is not a supported model"):
        fastforest.load(other)


@pytest.mark.parametrize("on", [True, "true", "+"])
def test_pred_early_stop_is_refused_until_switched_off(on):
    early = {"pred_early_stop_freq": 1, "pred_early_stop_margin": 0.01}
    model = lightgbm.LGBMClassifier(**SMALL, pred_early_stop=on, **early).fit(X, labels(Y, 3))
    stopped = model.predict_proba(X)
    with pytest.raises(ValueError, match="pred_early_stop is not supported"):
        fastforest.load(model)
    assert_same_answers(fastforest.load(model.booster_), model.booster_)
    model.set_params(pred_early_stop=False)
    assert_same_bits(fastforest.load(model).predict(X), model.predict_proba(X))
    assert not np.array_equal(stopped, model.predict_proba(X))


def test_later_training_does_not_reach_the_predictor():
    booster = train(X, Y, keep=True)
    predictor, before = fastforest.load(booster), booster.predict(X)
    booster.update()
    assert_same_bits(predictor.predict(X), before)
    assert_same_answers(fastforest.load(booster), booster)


def test_classes():
    def classes(model):
        return [list(target) for target in fastforest.load(model)._model.task.classes]

    names = np.array(["pear", "apple", "fig"])[labels(Y, 3)]
    model = lightgbm.LGBMClassifier(**SMALL).fit(X, names)
    assert classes(model) == [["apple", "fig", "pear"]]
    assert classes(model.booster_) == [[0, 1, 2]]
    assert classes(train(X, Y > 0, objective="binary")) == [[0, 1]]
    assert classes(train(X, Y)) == []
    assert classes(lightgbm.LGBMRegressor(**SMALL, objective="binary").fit(X, Y > 0)) == []


def test_a_classifier_with_a_callable_objective_has_no_labels():
    def squared_error(target, scores):
        return scores - target, np.ones_like(scores)

    model = lightgbm.LGBMClassifier(**SMALL, objective=squared_error).fit(X, Y > 0)
    predictor = fastforest.load(model)
    assert_same_bits(predictor.predict(X), model.predict(X, raw_score=True))
    with pytest.raises(TypeError, match="use predict"):
        predictor.classify(X)


def test_names_and_categories(load_text):
    frame = pd.DataFrame(X[:, :3], columns=["Tree", "größe in\u00a0m", "a=b\tc"])
    frame["word"] = pd.Categorical.from_codes(labels(Y, 3), ["z", "end of trees\n", "é"])
    frame["number"] = pd.Categorical.from_codes(labels(Y, 2), [2.5, 1.0])
    booster = lightgbm.train(QUIET, lightgbm.Dataset(frame, Y), 3)
    for predictor in (fastforest.load(booster), load_text(booster.model_to_string())):
        rules = predictor._model.schema
        assert rules.feature_names == ("Tree", "größe_in\u00a0m", "a=b\tc", "word", "number")
        assert rules.ordered_categories == (("z", "end of trees\n", "é"), (2.5, 1.0))
        assert_same_answers(predictor, booster)


def test_automatic_names_are_no_names():
    rules = fastforest.load(train(X, Y))._model.schema
    assert (rules.feature_names, rules.ordered_categories) == (None, None)


def test_leaf_weights_count_the_training_rows(load_text):
    booster = train(X, Y, rounds=1)
    forest = fastforest.load(booster)._model.forest
    reached = np.bincount(booster.predict(X, pred_leaf=True).ravel())
    np.testing.assert_array_equal(forest.leaf_weights, reached[forest.leaf_ids])
    assert load_text(model_text(tree_block()))._model.forest.leaf_weights is None
