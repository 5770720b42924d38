"""Shared by the tests of scikit-learn's models: data, awkward rows and the comparison itself."""

import copy

import numpy as np
from sklearn.base import is_classifier, is_outlier_detector

import fastforest
from support import assert_same_bits, edge_values, every_variant
from support.versions import has

METHODS = (
    "apply",
    "decision_function",
    "predict",
    "predict_log_proba",
    "predict_proba",
    "score_samples",
)


def make_data(seed=0, n_rows=120, n_features=4, n_classes=None, missing=0.0):
    """Features of very different scales, and a positive target or evenly spread classes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    y = np.exp(X[:, 0] / 2 + np.sin(X.sum(axis=1)) + rng.normal(scale=0.1, size=n_rows))
    X[:, -1] = X[:, -1].round()
    X *= 10.0 ** rng.integers(-2, 4, n_features)
    X[rng.random(X.shape) < missing] = np.nan
    return X, y if n_classes is None else y.argsort().argsort() % n_classes


def takes_nan(model):
    """Before scikit-learn 1.6, trees with random splits did not."""
    names = [type(part).__name__ for part in (model, getattr(model, "estimator", None))]
    return has("scikit-learn>=1.6") or not any(n.startswith(("Extra", "Isolation")) for n in names)


def thresholds_of(model):
    if hasattr(model, "_predictors"):
        trees = [tree for iteration in model._predictors for tree in iteration]
        return np.concatenate([tree.nodes["num_threshold"] for tree in trees])
    members = np.ravel(model.estimators_) if hasattr(model, "estimators_") else [model]
    return np.concatenate([member.tree_.threshold for member in members])


def awkward_rows(model, X, *, nan=True, infinity=False, n_rows=300):
    """Rows of `X` in which many values sit on a threshold, next to one or at an extreme."""
    if not takes_nan(model):
        nan = infinity = False
    rng = np.random.default_rng(0)
    thresholds = thresholds_of(model)
    thresholds = thresholds[np.abs(thresholds) < 1e38]
    edges = np.concatenate([edge_values(thresholds, dtype) for dtype in (np.float32, np.float64)])
    extremes = [0.0, -0.0, 1e-45, -1e-45, 1e-300, 3.4e38, -3.4e38]
    extremes += [np.nan] * 4 * nan + [np.inf, -np.inf, 1e300, -1e300] * infinity
    rows = X[rng.integers(len(X), size=n_rows)]
    for values, share in ((edges, 0.5), (extremes, 0.15)):
        rows = np.where(rng.random(rows.shape) < share, rng.choice(values, rows.shape), rows)
    return rows


def assert_same(got, expected, name=""):
    """Like `assert_same_bits`, also for the list that a multi-output classifier gives."""
    assert type(got) is type(expected), name
    pairs = zip(got, expected, strict=True) if isinstance(got, list) else [(got, expected)]
    for got_part, expected_part in pairs:
        assert_same_bits(got_part, expected_part, name)


def assert_same_calls(fast, model, X):
    """`fast` has just the methods that `model` has, and they give the same answers."""
    for method in METHODS:
        assert hasattr(fast, method) == hasattr(model, method), method
        if hasattr(model, method):
            with np.errstate(divide="ignore", over="ignore"):
                assert_same(getattr(fast, method)(X), getattr(model, method)(X), method)


def assert_matches_source(model, X):
    """Every call on the default settings, and the numbers and leaves on every kernel."""
    fast = fastforest.accelerate(model)
    for rows in (X, X[:1]):
        assert_same_calls(fast, model, rows)
    numbers = "predict_proba" if is_classifier(model) else "predict"
    numbers = "score_samples" if is_outlier_detector(model) else numbers
    with np.errstate(over="ignore"):
        expected = getattr(model, numbers)(X)
    leaves = model.apply(X) if hasattr(model, "apply") else None
    for name, predictor in every_variant(fast.predictor_):
        assert_same(predictor.predict(X), expected, name)
        if leaves is not None:
            variant = copy.copy(fast)
            variant.predictor_ = predictor
            assert_same(variant.apply(X), leaves, name)
