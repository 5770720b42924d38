"""A table of numbers, text and integer categories, and a model of it from each library."""

import functools

import lightgbm
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

# Texts of every length that the reader treats differently, and some that differ in one byte.
TOWNS = [
    "",
    "Å",
    "Ely",
    "Oslo",
    "São Paulo",
    "Rio de Janeiro",
    "a" * 16,
    "a" * 17,
    "a" * 8 + "b" + "a" * 24,
]
TOWNS += ["a" * 33, "Osl\0"]
SIZES = [10, 20, 30, 40]


def make_frame(seed, n_rows=400, towns=TOWNS):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(40, 10, n_rows)),
            "home town": pd.Categorical.from_codes(rng.integers(-1, len(towns), n_rows), towns),
            "visits": rng.integers(0, 9, n_rows),
            "size": pd.Categorical.from_codes(rng.integers(-1, len(SIZES), n_rows), SIZES),
            "member": rng.random(n_rows) < 0.5,
        }
    )


def target(frame):
    codes = frame["home town"].cat.codes.astype(int) * 7 % 12 + frame["size"].cat.codes * 3 % 5
    return frame["age"].fillna(0) / 10 + frame["visits"] + 3 * frame["member"] + codes


def to_records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def fit_lightgbm(X, y, **options):
    model = lightgbm.LGBMRegressor(
        n_estimators=10, min_child_samples=2, min_data_per_group=2, n_jobs=1, verbose=-1
    )
    return model.fit(X, y, **options)


def fit_histogram(X, y):
    model = HistGradientBoostingRegressor(
        max_iter=10, min_samples_leaf=2, categorical_features="from_dtype"
    )
    return model.fit(X, y)


@functools.cache
def fitted(library):
    X = make_frame(0)
    return {"lightgbm": fit_lightgbm, "histogram": fit_histogram}[library](X, target(X))
