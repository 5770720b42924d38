"""Shared by the XGBoost tests: small data, trained boosters and models written by hand."""

import json

import numpy as np
import xgboost

from support import assert_every_variant_gives, edge_values
from support.versions import require

VERSION = tuple(map(int, xgboost.__version__.split(".")[:2]))
# "hist" is the default from XGBoost 2.0.
_DEFAULTS = {"max_depth": 4, "tree_method": "hist", "verbosity": 0}

_rng = np.random.default_rng(0)
X = _rng.normal(size=(300, 5)).astype(np.float32)
Y = X[:, 0] + X[:, 1] * X[:, 2] + _rng.normal(size=len(X)) / 4
CLASSES = np.digitize(Y, [-0.5, 0.5])
TARGETS = np.column_stack([Y, X[:, 3] - Y, X[:, 4]])
X[_rng.random(X.shape) < 0.1] = 0
X[:, :4][_rng.random((len(X), 4)) < 0.1] = np.nan


def matrix(rows, label=None, **options):
    return xgboost.DMatrix(rows, label, nthread=1, enable_categorical=True, **options)


def train(rows=X, label=Y, rounds=5, **parameters):
    if "multi_strategy" in parameters or parameters.get("objective") == "reg:quantileerror":
        require("xgboost>=2.0")
    data = rows if isinstance(rows, xgboost.DMatrix) else matrix(rows, label)
    return xgboost.train({"nthread": 1} | _DEFAULTS | parameters, data, rounds)


def fit(kind, rows=X, label=Y, **parameters):
    defaults = {"n_estimators": 5, "n_jobs": 1} | _DEFAULTS
    return kind(**defaults | parameters).fit(rows, label)


def document_of(booster):
    return json.loads(booster.save_raw("json"))


def trees_of(document):
    booster = document["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]["trees"]


def booster_of(document):
    return xgboost.Booster({"nthread": 1}, model_file=bytearray(json.dumps(document).encode()))


def hard_rows(booster, dtype=np.float32, n_rows=200):
    """Values on the model's thresholds and next to them, with NaN and both zeros."""
    rng, columns = np.random.default_rng(1), []
    splits = [
        (feature, condition)
        for tree in trees_of(document_of(booster))
        for left, feature, condition in zip(
            tree["left_children"], tree["split_indices"], tree["split_conditions"], strict=True
        )
        if left != -1
    ]
    for feature in range(booster.num_features()):
        edges = edge_values(np.float32([at for used, at in splits if used == feature]), dtype)
        values = np.concatenate([edges, [np.nan, 0.0, -0.0, 1e-45, 3e38, -3e38]])
        columns.append(rng.choice(values, n_rows))
    return np.column_stack(columns).astype(dtype)


def assert_same_as_booster(predictor, booster, rows):
    """Answers, margins and leaves, on every kernel."""
    data = matrix(rows)
    assert_every_variant_gives(predictor, rows, booster.predict(data))
    margins = booster.predict(data, output_margin=True)
    assert_every_variant_gives(predictor, rows, margins, raw_score=True)
    leaves = booster.predict(data, pred_leaf=True).reshape(len(margins), -1)
    assert_every_variant_gives(predictor, rows, leaves.astype(np.int32), "apply")
