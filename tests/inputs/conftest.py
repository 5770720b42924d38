"""Small models of each family of input rules, and a comparison with them."""

import functools
import warnings

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble

import fastforest
from support import assert_same_bits

_FITTERS = {
    "forest": lambda X, y: ensemble.RandomForestRegressor(3, random_state=0).fit(X, y),
    "boosting": lambda X, y: ensemble.GradientBoostingRegressor(n_estimators=3).fit(X, y),
    "histogram": lambda X, y: ensemble.HistGradientBoostingRegressor(
        max_iter=5, min_samples_leaf=2, early_stopping=False, categorical_features="from_dtype"
    ).fit(X, y),
    "isolation": lambda X, y: ensemble.IsolationForest(n_estimators=3, random_state=0).fit(X),
    "lightgbm": lambda X, y: lightgbm.train(
        {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 2, "min_data_per_group": 2},
        lightgbm.Dataset(X, y),
        5,
    ),
}


class Pair:
    """A source model and its predictor."""

    def __init__(self, model):
        self.model, self.predictor = model, fastforest.load(model, n_jobs=1)
        self.predict = self.predictor.predict

    @classmethod
    def fit(cls, source, X, y):
        return cls(_FITTERS[source](X, y))

    def expected(self, X):
        # scikit-learn 1.5.0 fails on a frame that views a read-only array.
        X = X.copy() if isinstance(X, pd.DataFrame) else X
        with warnings.catch_warnings(action="ignore"):
            return getattr(self.model, "score_samples", self.model.predict)(X)

    def check(self, X, like=None):
        """`like` stands in for an `X` that the source cannot read."""
        assert_same_bits(self.predict(X), self.expected(X if like is None else like))

    def check_error(self, X, match):
        """The source raises too, and ours is of the same built-in type."""
        with pytest.raises((TypeError, ValueError), match=match) as theirs:
            self.expected(X)
        kind = TypeError if isinstance(theirs.value, TypeError) else ValueError
        with pytest.raises(kind, match=match):
            self.predict(X)


@pytest.fixture(scope="session")
def pair_type():
    return Pair


@pytest.fixture(scope="session")
def numbers():
    """Whole numbers that fit every dtype, half of them zero."""
    values = np.random.default_rng(0).integers(-9, 10, (200, 4)).clip(0).astype(float)
    values.flags.writeable = False
    return values


@pytest.fixture(scope="session")
def fitted(numbers):
    """Gives a `Pair` fitted on `numbers`, as an array or as a frame with `columns`."""

    @functools.cache
    def fit(source, columns=None):
        X = numbers if columns is None else pd.DataFrame(numbers.copy(), columns=list(columns))
        return Pair.fit(source, X, numbers @ [1, 1.5, -2, 2.25])

    return fit


@pytest.fixture(params=["forest", "histogram", "lightgbm"])
def source(request):
    """One source for each way of rounding."""
    return request.param
