"""Small CatBoost models, and rows that try their borders and categories."""

import functools

import catboost
import numpy as np
import pandas as pd

QUIET = {"thread_count": 1, "allow_writing_files": False, "logging_level": "Silent"}
CATEGORICAL = ["town", "size", "code", "flag"]
TREE_KINDS = ["SymmetricTree", "Depthwise", "Lossguide"]


def fit(kind, X, y, fit_options=None, **parameters):
    parameters = QUIET | {"iterations": 8, "depth": 4, "learning_rate": 0.4} | parameters
    model = kind(parameters) if kind is catboost.CatBoost else kind(**parameters)
    return model.fit(X, y, **(fit_options or {}))


def numbers(n_rows=300, seed=0, n_features=5):
    """Return rows with NaN in columns 1 and 2, and a target that depends on that."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    y = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(3 * X[:, 3:]).sum(axis=1)
    X[:, 1:3][rng.random((n_rows, 2)) < 0.15] = np.nan
    return X, y + 2 * np.isnan(X[:, 1])


def frame(n_rows=400, seed=0, n_towns=12):
    """Return numbers and categories, and a target that depends on their combinations."""
    rng = np.random.default_rng(seed)
    town, size, code = (rng.integers(0, count, n_rows) for count in (n_towns, 4, 7))
    x, flag = rng.normal(size=n_rows), rng.random(n_rows) < 0.5
    y = 2.0 * ((town + size) % 2) + 3 * ((code % 2) ^ flag) + 3 * ((town % 3 == 0) ^ (x > 0))
    columns = {
        "x": np.where(rng.random(n_rows) < 0.1, np.nan, x),
        "town": [f"Tromsø {each}" for each in town],
        "size": np.array(["S", "M", "", "XL"], object)[size],
        "noise": rng.normal(size=n_rows),
        "code": (code - 3) * 10**17,
        "flag": flag,
    }
    return pd.DataFrame(columns), y


def new_frame(n_rows=150):
    """Return rows that training did not see, some of them from new towns."""
    return frame(n_rows, seed=1, n_towns=15)[0]


def edge_rows(model, n_rows=200):
    """Return float64 rows whose cells are at or next to borders, missing or infinite."""
    rng = np.random.default_rng(2)
    columns = []
    for borders in model.get_borders().values():
        near = np.array([*borders, 0], np.float32)
        with np.errstate(over="ignore"):
            beside = [np.nextafter(near, np.float32(end)) for end in (-np.inf, np.inf)]
        odd = [np.nan, np.inf, -np.inf, 1e300, -1e300, -0.0]
        cells = np.concatenate([near, *beside, near.astype(float) * (1 + 1e-9), odd])
        columns.append(rng.choice(cells, n_rows))
    return np.column_stack(columns)


@functools.cache
def with_combinations(grow_policy="SymmetricTree"):
    """Return a classifier whose statistics join categories, borders and one-hot tests."""
    X, y = frame()
    # CatBoost tries no combinations in a model of under 200 trees, unless it is told to.
    options = {"iterations": 25, "max_ctr_complexity": 3, "nan_mode": "Max", "one_hot_max_size": 2}
    kind = catboost.CatBoostClassifier
    return fit(kind, X, y > 4, cat_features=CATEGORICAL, grow_policy=grow_policy, **options)


def raw_scores(model, X, **options):
    return catboost.CatBoost.predict(model, X, "RawFormulaVal", thread_count=1, **options)


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected, strict=True)


def assert_within_4_ulp(got, expected):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_max_ulp(got, expected, 4)
