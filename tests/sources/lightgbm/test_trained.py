"""Models that LightGBM trains, compared with its own answers."""

import pickle

import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastforest
from support import assert_every_variant_gives, assert_same_bits
from support.lightgbm_models import (
    QUIET,
    assert_same_answers,
    hard_rows,
    labels,
    listed,
    train,
    training_data,
)

X, Y = training_data()
MODES = {
    "gbdt": {},
    "dart": {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0},
    "rf": {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7},
    "goss": {"data_sample_strategy": "goss"},
}
MISSING = [{}, {"zero_as_missing": True}, {"use_missing": False}]


def train_classes(n_classes, y=Y, X=X, **params):
    """A regression for one class."""
    if n_classes == 1:
        return train(X, y, **params)
    task = {"objective": "multiclass", "num_class": n_classes} if n_classes > 2 else {}
    return train(X, labels(y, n_classes), **{"objective": "binary", **task, **params})


@given(
    seed=st.integers(0, 2**16),
    n_classes=st.integers(1, 4),
    num_leaves=st.sampled_from([2, 5, 17, 33, 70]),
    mode=st.sampled_from(list(MODES.values())),
    missing=st.sampled_from(MISSING),
    linear=st.booleans(),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_random_models(seed, n_classes, num_leaves, mode, missing, linear, dtype):
    X, y = training_data(seed)
    linear = linear and "zero_as_missing" not in missing
    booster = train_classes(
        n_classes, y, X, num_leaves=num_leaves, linear_tree=linear, **mode, **missing
    )
    rows = np.concatenate([hard_rows(booster, dtype=dtype), X[:50].astype(dtype)])
    assert_same_answers(fastforest.load(booster), booster, rows)


@pytest.mark.parametrize("missing", MISSING, ids=str)
@pytest.mark.parametrize("mode", MODES)
def test_modes_and_missing_types(mode, missing, load_text):
    booster = train_classes(3, **MODES[mode], **missing)
    assert_same_answers(load_text(booster.model_to_string()), booster)


@pytest.mark.parametrize("sqrt", [False, True])
@pytest.mark.parametrize("objective", ["l2", "l1", "huber", "fair", "quantile", "mape"])
def test_regression_objectives(objective, sqrt):
    booster = train(X, 10 * Y, objective=objective, reg_sqrt=sqrt)
    assert_same_answers(fastforest.load(booster), booster)


@pytest.mark.parametrize(
    ("params", "target"),
    [
        ({"objective": "poisson"}, np.abs(Y)),
        ({"objective": "poisson", "reg_sqrt": True}, np.abs(Y)),
        ({"objective": "gamma"}, np.abs(Y)),
        ({"objective": "tweedie"}, np.abs(Y)),
        ({"objective": "cross_entropy"}, labels(Y, 10) / 10),
        ({"objective": "cross_entropy_lambda"}, labels(Y, 10) / 10),
        ({"objective": "binary", "sigmoid": 2.5}, labels(Y, 2)),
        ({"objective": "multiclass", "num_class": 2}, labels(Y, 2)),
        ({"objective": "multiclassova", "num_class": 3, "sigmoid": 0.7}, labels(Y, 3)),
        ({"objective": "lambdarank", "group": [100] * 3}, labels(Y, 4)),
        ({"objective": "rank_xendcg", "group": [100] * 3}, labels(Y, 4)),
        ({"monotone_constraints": [1, 0, -1, 0]}, 1e4 * Y),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_other_objectives(params, target):
    booster = train(X, target, **params)
    assert_same_answers(fastforest.load(booster), booster)


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("n_outputs", [1, 3])
def test_callable_objective(n_outputs, keep):
    def squared_error(scores, _):
        target = np.outer(Y, range(1, n_outputs + 1)).reshape(scores.shape)
        return scores - target, np.ones_like(scores)

    booster = train(X, labels(Y, 3), objective=squared_error, num_class=n_outputs, keep=keep)
    assert_same_answers(fastforest.load(booster), booster)


@pytest.mark.parametrize("task", [{}, {"objective": "multiclassova"}], ids=str)
def test_sigmoid_is_rounded_only_where_lightgbm_rounds_it(task):
    def fit(keep):
        return train_classes(3 if task else 2, sigmoid=0.123456789, keep=keep, **task)

    kept, reread = fit(keep=True), fit(keep=True)
    reread.model_from_string(reread.model_to_string())
    assert not np.array_equal(kept.predict(X), reread.predict(X))
    unpickled, freed = pickle.loads(pickle.dumps(kept)), fit(keep=True).free_dataset()
    for booster in (kept, reread, unpickled, freed, fit(keep=False)):
        assert_same_bits(fastforest.load(booster).predict(X), booster.predict(X))


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("n_classes", [1, 3])
def test_linear_trees(n_classes, keep):
    booster = train_classes(n_classes, linear_tree=True, keep=keep)
    assert listed(booster.model_to_string(), "leaf_coeff")
    assert_same_answers(fastforest.load(booster), booster, np.concatenate([X, hard_rows(booster)]))


def test_linear_trees_after_plain_ones():
    params = {**QUIET, "linear_tree": True}
    booster = lightgbm.train(params, lightgbm.Dataset(X, Y), 3, init_model=train(X, Y))
    assert set(listed(booster.model_to_string(), "is_linear")) == {"0", "1"}
    assert_same_answers(fastforest.load(booster), booster)


@pytest.mark.parametrize("linear", [False, True])
@pytest.mark.parametrize("n_classes", [1, 3])
def test_trees_that_are_one_leaf(n_classes, linear):
    booster = train_classes(n_classes, min_child_samples=1000, linear_tree=linear)
    assert set(listed(booster.model_to_string(), "num_leaves")) == {"1"}
    assert_same_answers(fastforest.load(booster), booster)


@pytest.mark.parametrize(
    "params", [{}, {"objective": "multiclass", "num_class": 3}, MODES["rf"]], ids=str
)
def test_no_trees(params, load_text):
    booster = lightgbm.Booster({**QUIET, **params}, lightgbm.Dataset(X, labels(Y, 3), params=QUIET))
    for predictor in (fastforest.load(booster), load_text(booster.model_to_string())):
        for raw in (False, True):
            expected = booster.predict(X, raw_score=raw)
            assert_every_variant_gives(predictor, X, expected, raw_score=raw)


def test_trees_of_more_than_256_leaves():
    X, y = training_data(n_rows=2000)
    booster = train(X, y, rounds=2, num_leaves=400)
    assert listed(booster.model_to_string(), "num_leaves") == ["400", "400"]
    assert_same_answers(fastforest.load(booster), booster)


def test_nan_that_training_never_saw():
    booster = train(np.nan_to_num(X), Y)
    rows = np.where(np.random.default_rng(0).random(X.shape) < 0.5, np.nan, X)
    assert_same_answers(fastforest.load(booster), booster, rows)


@pytest.mark.parametrize("mode", ["gbdt", "rf"])
@pytest.mark.parametrize("n_classes", [1, 3])
@pytest.mark.parametrize("best", [0, 3])
def test_iteration_ranges(mode, n_classes, best):
    booster = train_classes(n_classes, rounds=5, **MODES[mode])
    booster.best_iteration = best
    predictor, rows = fastforest.load(booster), X[:40]
    for start in (-1, 0, 2, 5, 9):
        for count in (None, -1, 0, 1, 4, 9):
            for raw in (False, True):
                arguments = {"start_iteration": start, "num_iteration": count, "raw_score": raw}
                expected = booster.predict(rows, num_threads=1, **arguments)
                assert_same_bits(predictor.predict(rows, **arguments), expected, str(arguments))
    arguments = {"start_iteration": 1, "num_iteration": 3}
    assert_every_variant_gives(predictor, rows, booster.predict(rows, **arguments), **arguments)


def test_early_stopping_keeps_the_later_trees():
    booster = lightgbm.train(
        QUIET,
        lightgbm.Dataset(X, Y),
        valid_sets=[lightgbm.Dataset(X, -Y)],
        callbacks=[lightgbm.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    assert 0 < booster.best_iteration < booster.current_iteration()
    predictor = fastforest.load(booster)
    assert_same_answers(predictor, booster)
    assert_same_bits(predictor.predict(X, num_iteration=-1), booster.predict(X, num_iteration=-1))
    # The text stops at the best iteration, so a booster read from it has no later trees.
    reloaded = fastforest.load(lightgbm.Booster(model_str=booster.model_to_string()))
    assert_same_bits(reloaded.predict(X, num_iteration=-1), booster.predict(X))


def test_integers_are_rounded_to_float32():
    rows = 2**24 + np.arange(40).repeat(4 * 5).reshape(-1, 4) * [1, 0, 0, 0] - [0, 0, 0, 2**24]
    booster = train(rows.astype(float), rows[:, 0] % 2, num_leaves=40)
    assert not np.array_equal(booster.predict(rows), booster.predict(rows.astype(float)))
    assert_same_answers(fastforest.load(booster), booster, rows)


def test_no_rows():
    booster = train(X, Y)
    assert_same_bits(fastforest.load(booster).predict(X[:0]), booster.predict(X[:0]))
