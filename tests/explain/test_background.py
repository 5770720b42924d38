"""Interventional SHAP values: every way that the kernel finds them, and the kept tables."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor

import fastforest
from fastforest._engine.shap import background as background_module
from fastforest._runtime.explaining import forests
from support import assert_same_bits
from support.explaining import assert_close
from support.random_forests import random_forest
from support.shapley import deep_chain, goes_left


def leaf_by_leaf(forest, X, background):
    """The closed form for each leaf and pair of rows, which needs no list of coalitions."""
    n_features, rows = X.shape[1], np.vstack([X, background])
    values, sizes = np.zeros(X.shape), range(n_features + 1)
    shares = np.array([[a and 1 / (a * math.comb(a + b, a)) for b in sizes] for a in sizes])
    for tree in forest.trees:
        pending = [(0, np.zeros(rows.shape))]
        while pending:
            node, failed = pending.pop()
            if tree.left[node] >= 0:
                left = goes_left(forest, tree, node, rows)
                for child, fails in [(tree.left[node], ~left), (tree.right[node], left)]:
                    pending.append((child, failed.copy()))
                    pending[-1][1][fails, tree.feature[node]] = 1
                continue
            own, others = failed[: len(X)], failed[len(X) :]
            worth = (own @ others.T == 0) * tree.value[node, 0] / len(background)
            a, b = others.sum(axis=1).astype(int), own.sum(axis=1).astype(int)[:, None]
            values += (worth * shares[a, b]) @ others
            values -= (worth * shares[b, a]).sum(axis=1)[:, None] * own
    return values


def near(x, n_rows, seed):
    """Rows that leave the chain that `x` follows at a few splits."""
    rng = np.random.default_rng(seed)
    moved = rng.random((n_rows, len(x))) < 3 / len(x)
    return np.where(moved, rng.choice([-2.0, 2.0], moved.shape), x)


@pytest.mark.parametrize(
    ("depth", "n_features"), [(14, 40), (30, 60), (60, 100), (130, 130), (300, 12)]
)
def test_paths_of_any_length(depth, n_features):
    forest, x = deep_chain(depth, n_features)
    X, background = near(x, 30, 0), near(x, 50, 1)
    expected = leaf_by_leaf(forest, X, background)
    assert_close(forest.predictor().shap_values(X, background=background), expected, 1e-13)


@pytest.mark.parametrize(("n_rows", "n_others"), [(2100, 3), (3, 2100), (300, 300)])
def test_kept_and_recounted_patterns_give_the_same_bits(n_rows, n_others, monkeypatch):
    forest = random_forest(n_trees=3, n_leaves=70, n_features=20)
    X, background = forest.rows(n_rows), forest.rows(n_others, 1)
    values = forest.predictor().shap_values(X, background=background)
    assert_close(values, leaf_by_leaf(forest, X, background), 1e-13)
    for most_bytes in (0, 20_000):
        monkeypatch.setattr(background_module, "_MOST_KEPT_BYTES", most_bytes)
        predictor = forest.predictor()
        assert_same_bits(predictor.shap_values(X, background=background), values)
        assert_same_bits(predictor.shap_values(X[:1], background=background), values[:1])


def test_one_row_drops_background_rows_without_changing_a_bit(monkeypatch):
    forest, x = deep_chain(60, 100)
    X, background = near(x, 20, 0), near(x, 400, 1)
    values = forest.predictor().shap_values(X, background=background)
    monkeypatch.setattr(background_module, "_MOST_KEPT_BYTES", 0)
    predictor = forest.predictor()
    singly = [predictor.shap_values(row[None], background=background) for row in X]
    assert_same_bits(np.vstack(singly), values)


def test_tables_are_kept_until_the_background_changes(monkeypatch):
    built = []
    monkeypatch.setattr(
        forests,
        "Background",
        lambda *parts: built.append(1) or background_module.Background(*parts),
    )
    forest = random_forest()
    predictor, X, background = forest.predictor(), forest.rows(5), forest.rows(30, 1)
    before = predictor.shap_values(X, background=background)
    twin = fastforest.load(predictor, n_jobs=1)
    assert_same_bits(twin.shap_values(X, background=background.copy()), before)
    assert len(built) == 1

    background[17] = X[0]
    after = predictor.shap_values(X, background=background)
    assert_close(after, leaf_by_leaf(forest, X, background), 1e-13)
    assert len(built) == 2
    assert not np.allclose(after, before)


def test_threads_with_different_backgrounds_share_a_model():
    forest = random_forest(n_leaves=40)
    predictor, X = forest.predictor(), forest.rows(20)
    backgrounds = [forest.rows(50, seed) for seed in (1, 2, 3)]
    expected = [predictor.shap_values(X, background=rows) for rows in backgrounds]
    with ThreadPoolExecutor(4) as pool:
        got = pool.map(lambda rows: predictor.shap_values(X, background=rows), backgrounds * 10)
        assert_same_bits(np.array(list(got)), np.array(expected * 10))


def test_trees_without_a_split():
    forest = random_forest(n_leaves=1)
    X = forest.rows(3)
    assert_same_bits(forest.predictor().shap_values(X, background=X), np.zeros(X.shape))


@pytest.mark.parametrize(
    ("background", "words"),
    [
        (np.zeros((0, 3)), "0 sample"),
        (np.zeros((4, 2)), "2 features"),
        (np.zeros(3), "Expected 2D array"),
        (np.full((4, 3), np.nan), "NaN"),
    ],
)
def test_a_bad_background_is_named_as_the_cause(background, words):
    X = np.eye(3)
    predictor = fastforest.load(GradientBoostingRegressor(n_estimators=2).fit(X, [1, 2, 3]))
    with pytest.raises(ValueError, match=f"in the background: .*{words}"):
        predictor.shap_values(X, background=background)


def test_an_empty_background_is_refused_where_empty_input_is_not():
    forest = random_forest(inputs={"allow_empty": True})
    predictor, X = forest.predictor(), forest.rows(3)
    assert predictor.shap_values(X[:0], background=X).shape == (0, 4)
    with pytest.raises(ValueError, match="at least one row"):
        predictor.shap_values(X, background=X[:0])
