"""Pickles of our objects, made by a release. Run this module under that release to keep them.

The source libraries' own pickles do not last across their versions, so each source model is left
out, and is trained anew when the pickle is read.
"""

import functools
import pickle
import sys
from pathlib import Path

import lightgbm
import numpy as np
import xgboost
from sklearn import ensemble
from sklearn.linear_model import LinearRegression

import fastforest
from support.versions import has

X = np.random.default_rng(0).normal(size=(60, 3))
Y = X[:, 0] + X[:, 1] ** 2
CLASSES = np.digitize(Y, [0, 1])
_SMALL = {"n_estimators": 2, "n_jobs": 1, "random_state": 0}
_FITS = {
    "forest": lambda: ensemble.RandomForestClassifier(**_SMALL, max_depth=2).fit(X, CLASSES),
    "boosting": lambda: ensemble.GradientBoostingRegressor(
        n_estimators=2, init=LinearRegression()
    ).fit(X, Y),
    "isolation": lambda: ensemble.IsolationForest(**_SMALL, max_samples=8).fit(X),
    "lightgbm": lambda: lightgbm.LGBMClassifier(**_SMALL, verbose=-1).fit(X, Y > 0.5),
    "xgboost": lambda: xgboost.XGBClassifier(**_SMALL, max_depth=2).fit(X, CLASSES),
    "booster": lambda: xgboost.XGBRegressor(**_SMALL, max_depth=2).fit(X, Y).get_booster(),
}
source = functools.cache(lambda name: _FITS[name]())


class _ExtraTrees:
    """Gives the unfitted model the parameters that scikit-learn has gained since it was kept."""

    def __new__(cls):
        return ensemble.ExtraTreesRegressor()


class Reader(pickle.Unpickler):
    def persistent_load(self, name):
        return source(name)

    def find_class(self, module, name):
        # NumPy 1.26.0 does not know the name that NumPy 2 gave this package.
        if not has("numpy>=1.26.1"):
            module = module.replace("numpy._core", "numpy.core")
        found = super().find_class(module, name)
        return _ExtraTrees if found is ensemble.ExtraTreesRegressor else found


class _Writer(pickle.Pickler):
    def persistent_id(self, item):
        return next((name for name in _FITS if type(item) is type(source(name))), None)


def _cases():
    """Yield each object, with the answers of its methods."""
    for name in _FITS:
        fast, judge = fastforest.accelerate(source(name)), source(name)
        rows = xgboost.DMatrix(X) if name == "booster" else X
        methods = [m for m in ("predict", "predict_proba", "apply") if hasattr(judge, m)]
        yield name, fast, {method: getattr(judge, method)(rows).tolist() for method in methods}
    answers = {"predict": source("boosting").predict(X).tolist()}
    yield "predictor", fastforest.load(source("boosting"), n_jobs=1), answers
    yield "unfitted", fastforest.FastForestRegressor(ensemble.ExtraTreesRegressor(2)), {}
    yield "tuning", fastforest.tune(source("forest"), X, {"threads": [1]}, repeat=1), {}


if __name__ == "__main__":
    with Path(sys.argv[1]).open("xb") as file:
        _Writer(file, protocol=4).dump({name: case for name, *case in _cases()})
