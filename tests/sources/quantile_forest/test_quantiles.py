"""Quantile forests give the bits of the quantile-forest package."""

import pickle

import numpy as np
import pytest
from quantile_forest import ExtraTreesQuantileRegressor, RandomForestQuantileRegressor

import fastforest
from support import assert_same_bits
from support.meta_estimators import ROWS, X, Y, assert_same_answers, small

LEVELS = [0.95, 0, 0.001, 0.05, 1 / 3, 0.5, 0.75, 1]


def fitted(y=Y, kind=RandomForestQuantileRegressor, n_estimators=12, weights=None, **options):
    model = kind(n_estimators, **{"min_samples_leaf": 3, "random_state": 0, **options})
    return model.fit(X, y, sample_weight=weights)


@pytest.mark.parametrize("max_samples_leaf", [1, 3, 0.02, None])
@pytest.mark.parametrize(
    "y", [Y, Y.round().astype(int), np.c_[Y, -X[:, 2]]], ids=["real", "ties", "two"]
)
@pytest.mark.parametrize("kind", [RandomForestQuantileRegressor, ExtraTreesQuantileRegressor])
def test_quantiles_and_the_mean(kind, y, max_samples_leaf):
    model = fitted(y, kind, max_samples_leaf=max_samples_leaf)
    fast = assert_same_answers(model)
    saved = pickle.loads(pickle.dumps(fast.predictor_))
    for quantiles in (LEVELS, 0.9, [0.1], "mean"):
        assert_same_bits(saved.predict(ROWS, quantiles=quantiles), model.predict(ROWS, quantiles))
        for weighted in (True, False):
            options = {"quantiles": quantiles, "weighted_quantile": weighted}
            assert_same_bits(fast.predict(ROWS, **options), model.predict(ROWS, **options))
    assert_same_bits(fast.apply(ROWS), model.apply(ROWS))


@pytest.mark.parametrize(
    "options",
    [
        {"default_quantiles": None},
        {"default_quantiles": [0.1, 0.9], "max_samples_leaf": None},
        {"n_estimators": 1, "max_samples_leaf": None, "min_samples_leaf": 1},
        {"n_estimators": 1},
        {"monotonic_cst": [1, -1, 0, 0]},
        {"weights": np.arange(len(X)) % 3, "max_samples_leaf": None},
    ],
    ids=str,
)
def test_options_of_training(options):
    model = fitted(**options)
    fast = assert_same_answers(model)
    assert_same_bits(fast.predict(ROWS, quantiles=LEVELS), model.predict(ROWS, quantiles=LEVELS))


@pytest.mark.parametrize(
    ("n_rows", "options"),
    [
        (2**14, {"max_samples": 300}),
        (2**14 + 1, {"max_samples": 300}),
        (2**14 + 1, {"max_depth": 1}),
        (9000, {"n_estimators": 8, "min_samples_split": 10**6}),
        (5, {"n_estimators": 20}),
    ],
    ids=["most short entries", "long entries", "large leaves", "long counts", "many repeats"],
)
def test_any_number_of_samples(n_rows, options):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n_rows, 2))
    model = RandomForestQuantileRegressor(3, max_samples_leaf=None, random_state=0)
    model.set_params(**options).fit(rows, rows[:, 0] + rng.normal(size=n_rows))
    fast = fastforest.FastForestRegressor(model)
    for quantiles in (LEVELS, "mean"):
        for weighted in (True, False):
            call = {"X": rows[:5], "quantiles": quantiles, "weighted_quantile": weighted}
            assert_same_bits(fast.predict(**call), model.predict(**call))


@pytest.mark.parametrize("n_rows", [900, 2**14 + 1], ids=["short entries", "long entries"])
@pytest.mark.parametrize("n_estimators", [1, 4])
def test_large_leaves_at_every_level(n_rows, n_estimators):
    """One level at a time, most bands of targets go uncounted, and some ranks lie at their ends."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n_rows, 2))
    model = RandomForestQuantileRegressor(
        n_estimators, max_samples_leaf=None, min_samples_leaf=70, max_samples=900, random_state=0
    )
    model.fit(rows, rows[:, 0] + rng.normal(size=n_rows))
    fast, levels = fastforest.FastForestRegressor(model), np.linspace(0, 1, 21).tolist()
    for weighted in (True, False):
        options = {"X": rows[:140], "weighted_quantile": weighted}
        found = [fast.predict(quantiles=level, **options) for level in levels]
        assert_same_bits(np.column_stack(found), model.predict(quantiles=levels, **options))


@pytest.mark.parametrize(
    "option",
    [
        {"interpolation": "lower"},
        {"weighted_leaves": True},
        {"aggregate_leaves_first": False},
        {"oob_score": True},
    ],
    ids=str,
)
def test_other_options_are_refused_by_name(option):
    fast = fastforest.FastForestRegressor(fitted(max_samples_leaf=None))
    with pytest.raises(ValueError, match=f"{next(iter(option))}=.* is not supported"):
        fast.predict(ROWS, **option)


@pytest.mark.parametrize("quantiles", [1.5, [0.5, -0.1], [], "median", [np.nan]], ids=str)
def test_wrong_quantiles(quantiles):
    with pytest.raises(ValueError, match=r"Quantiles must be in the range \[0, 1\]"):
        fastforest.load(fitted(n_estimators=1)).predict(ROWS, quantiles=quantiles)


def test_another_model_has_no_quantiles():
    with pytest.raises(TypeError, match="needs a quantile forest"):
        fastforest.load(small("forest", "Regressor").fit(X, Y)).predict(ROWS, quantiles=0.5)
