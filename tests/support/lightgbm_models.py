"""Small LightGBM models, trained or written out, and the comparison with LightGBM's answers."""

import re

import lightgbm
import numpy as np

from support import assert_every_variant_gives, edge_values

Z = float(np.float32(1e-35))
SPECIAL_VALUES = np.concatenate(
    [
        [np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324, -5e-324, 1e-36, -1e-36, 1e300, -1e300],
        edge_values([Z, -Z, 1e-35, -1e-35], np.float64),
        # Odd category codes.
        [-0.5, -0.999, -1, -1.5, 0.5, 2.9, 31, 32, 33, 2**31 - 1, 2**31, 2**32, 2**32 + 1, 2**63],
    ]
)
QUIET = {"verbose": -1, "n_jobs": 1, "min_child_samples": 3}


def training_data(seed=0, n_rows=300):
    """Columns: numbers, numbers with NaN, numbers with zeros, codes with NaN. And a target."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    X[rng.random(n_rows) < 0.3, 2] = 0
    X[:, 3] = rng.integers(0, 12, n_rows) * 5
    y = X[:, :3].sum(axis=1) + 2 * (X[:, 2] == 0) + rng.normal(size=60)[X[:, 3].astype(int)]
    for column in (1, 3):
        missing = rng.random(n_rows) < 0.15
        X[missing, column] = np.nan
        y[missing] += rng.normal(scale=2)
    return X, y


def labels(y, n_classes):
    return np.argsort(np.argsort(y)) * n_classes // len(y)


def train(X, y, rounds=4, *, group=None, keep=False, **params):
    params = {**QUIET, "num_leaves": 8, "min_data_per_group": 2, "cat_smooth": 1, **params}
    data = lightgbm.Dataset(X, y, group=group, categorical_feature=[3])
    return lightgbm.train(params, data, rounds, keep_training_booster=keep)


def listed(text, key):
    return [word for line in re.findall(f"^{key}=(.*)", text, re.M) for word in line.split()]


def hard_rows(booster, n_rows=400, dtype=np.float64):
    """Rows made of each feature's thresholds, their neighbours, codes and special values."""
    text, rng = booster.model_to_string(num_iteration=-1), np.random.default_rng(0)
    features = np.array(listed(text, "split_feature"), int)
    thresholds = np.array(listed(text, "threshold"), float)
    categorical = np.array(listed(text, "decision_type"), int) % 2 == 1
    X = rng.normal(size=(n_rows, booster.num_feature()))
    for feature in set(features):
        mine = features == feature
        values = np.arange(64) if categorical[mine].any() else edge_values(thresholds[mine], dtype)
        X[:, feature] = rng.choice(values, n_rows)
    special = rng.random(X.shape) < 0.25
    X[special] = rng.choice(SPECIAL_VALUES, special.sum())
    with np.errstate(over="ignore"):
        return X.astype(dtype)


def assert_same_answers(predictor, booster, X=None):
    X = hard_rows(booster) if X is None else X
    for arguments in ({}, {"raw_score": True}):
        expected = booster.predict(X, num_threads=1, **arguments)
        assert_every_variant_gives(predictor, X, expected, **arguments)
    leaves = booster.predict(X, num_threads=1, pred_leaf=True)
    # Before 4.6, the leaves of a single tree come as a vector.
    leaves = leaves[:, None] if leaves.ndim == 1 else leaves
    assert_every_variant_gives(predictor, X, leaves, "apply")


def tree_block(**lines):
    """The lines of one tree; by default a split of feature 0. A value of None omits its line."""
    stump = {
        "num_leaves": 2,
        "num_cat": 0,
        "split_feature": 0,
        "threshold": 0.5,
        "decision_type": 2,
        "left_child": -1,
        "right_child": -2,
        "leaf_value": "1 2",
    }
    return _key_lines(stump | lines)


def model_text(*trees, n_features=2, **lines):
    header = {
        "version": "v4",
        "num_class": 1,
        "label_index": 0,
        "max_feature_idx": n_features - 1,
        "objective": "regression",
        "feature_names": " ".join(f"Column_{index}" for index in range(n_features)),
        "feature_infos": " ".join(["none"] * n_features),
    }
    blocks = "".join(f"Tree={index}\n{tree}\n" for index, tree in enumerate(trees))
    return f"tree\n{_key_lines(header | lines)}\n{blocks}end of trees\n\npandas_categorical:null\n"


def _key_lines(lines):
    return "".join(
        f"{key}={' '.join(map(str, np.atleast_1d(value)))}\n"
        for key, value in lines.items()
        if value is not None
    )
