"""Recipes for sparse text, and for single trees over many features or classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import datasets
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.tree import DecisionTreeClassifier

from .recipes import Fitted

_N_ROWS = 20_000


def documents(n_rows: int, n_words: int, length: int) -> tuple[Any, NDArray[Any]]:
    """Return TF-IDF rows whose words follow Zipf's law, and which of two topics each is about."""
    rng = np.random.default_rng(0)
    topics = rng.integers(0, 2, n_rows)
    rows = np.arange(n_rows, dtype=np.int32).repeat(1 + rng.poisson(length, n_rows))
    ranks = (10 * (1 + n_words / 10) ** rng.random(len(rows)) - 10).astype(np.int32)
    # Each topic avoids some words, and uses their neighbours instead.
    is_avoided = rng.random((2, n_words))[topics[rows], ranks] < 0.1
    ranks = (ranks + (is_avoided & (rng.random(len(rows)) < 0.7))) % n_words
    words = rng.permutation(n_words).astype(np.int32)[ranks]
    counts = sparse.csr_matrix((np.ones(len(rows)), (rows, words)), (n_rows, n_words))
    return TfidfTransformer().fit_transform(counts), topics


def text_classifier(library: str, n_trees: int = 100) -> Fitted:
    """Return a default classifier of 5,000 documents of about 100 words, in 50,000 columns."""
    if library == "lightgbm":
        from lightgbm import LGBMClassifier

        model = LGBMClassifier(n_estimators=n_trees, random_state=0, verbose=-1)
    elif library == "xgboost":
        from xgboost import XGBClassifier

        model = XGBClassifier(n_estimators=n_trees, max_bin=32)
    else:
        kind = RandomForestClassifier if library == "forest" else GradientBoostingClassifier
        model = kind(n_estimators=n_trees, random_state=0)
    X, y = documents(5000 + _N_ROWS, 50_000, 100)
    return model.fit(X[:5000], y[:5000]), X[5000:]


def single_tree(n_features: int, n_classes: int = 2) -> Fitted:
    """Return one tree grown in full on 10,000 rows, with as many rows as fit in 160 MB."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((10_000 + min(100_000, 40_000_000 // n_features), n_features), "f4")
    y = (X[:10_000] @ rng.standard_normal((n_features, n_classes), "f4")).argmax(axis=1)
    tree = DecisionTreeClassifier(max_features="sqrt", random_state=0)
    return tree.fit(X[:10_000], y), X[10_000:]


def forest_with_huge_tree(n_huge: int) -> Fitted:
    """Return a forest of 300 trees of depth 6, with `n_huge` of 9,000 leaves in their midst."""
    X, y = datasets.make_classification(160_000, 30, n_informative=20, flip_y=0.8, random_state=0)
    X, forest = X.astype(np.float32), RandomForestClassifier(warm_start=True, random_state=0)
    for n_trees, depth, n_train in ((150, 6, 2000), (n_huge, None, 60_000), (150, 6, 2000)):
        if n_trees:
            n_trees += len(getattr(forest, "estimators_", ()))
            forest.set_params(n_estimators=n_trees, max_depth=depth).fit(X[:n_train], y[:n_train])
    return forest, X[60_000:]
