"""SHAP values against their definition, on forests that use every part of the format."""

import dataclasses
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastforest._engine import available_isas
from fastforest._explain import explainer as explainer_module
from fastforest._model import Reading
from support import assert_same_bits
from support.explaining import assert_close, explain
from support.random_forests import random_forest


def weighted(forest, seed=0, zeros=0.0, decades=2):
    rng = np.random.default_rng(seed)
    trees = []
    for tree in forest.trees:
        weight = 10 ** rng.uniform(0, decades, len(tree.left))
        trees.append(tree._replace(weight=weight * (rng.random(len(weight)) >= zeros)))
    return forest._replace(trees=trees)


def left_shares(tree):
    weight = tree.weight.copy()
    for node in np.flatnonzero(tree.left >= 0)[np.argsort(-tree.left[tree.left >= 0])]:
        weight[node] = weight[tree.left[node]] + weight[tree.right[node]]
    return np.divide(weight[tree.left], weight, out=np.full(len(weight), 0.5), where=weight > 0)


def goes_left(forest, tree, node, X):
    stump = tree._replace(
        left=np.array([1, -1, -1]),
        right=np.array([2, -1, -1]),
        **{
            field: getattr(tree, field)[[node] * 3]
            for field in ("feature", "threshold", "missing_left", "reading")
        },
    )
    return forest._replace(trees=[stump]).leaves(X)[:, 0] == 1


def worth_of_coalitions(forest, X):
    """The mean raw score when only some features are known, as (coalitions, rows, outputs)."""
    scoring, coalitions = forest.scoring, np.arange(2**forest.inputs.n_features)
    worth = np.zeros((len(coalitions), len(X), scoring.n_outputs))
    for tree, output in zip(forest.trees, forest.tree_outputs, strict=True):
        shares, values = left_shares(tree), tree.value.astype(scoring.dtype)
        pending = [(0, np.ones(worth.shape[:2]))]
        while pending:
            node, reach = pending.pop()
            if tree.left[node] < 0:
                worth[:, :, output : output + values.shape[1]] += reach[:, :, None] * values[node]
                continue
            known = coalitions[:, None] >> tree.feature[node] & 1
            left = np.where(known, goes_left(forest, tree, node, X), shares[node])
            pending += [(tree.left[node], reach * left), (tree.right[node], reach * (1 - left))]
    divisor = len(forest.trees) if scoring.aggregate == "mean" else 1
    base = np.array(scoring.base or 0, scoring.dtype)
    return worth / divisor + base if scoring.base_last else (worth + base) / divisor


def brute_force(forest, X):
    worth, n = worth_of_coalitions(forest, X), forest.inputs.n_features
    values = np.zeros((len(X), n, forest.scoring.n_outputs))
    for coalition in range(2**n):
        for feature in range(n):
            if not coalition >> feature & 1:
                gain = worth[coalition | 1 << feature] - worth[coalition]
                values[:, feature] += gain / (n * math.comb(n - 1, coalition.bit_count()))
    return values, worth[0, 0]


@given(
    seed=st.integers(0, 2**16),
    n_features=st.integers(1, 7),
    n_leaves=st.integers(1, 40),
    n_outputs=st.integers(1, 3),
    vector_leaves=st.booleans(),
    chain=st.booleans(),
    zeros=st.sampled_from([0, 0.5, 1]),
    input_dtype=st.sampled_from(["float32", "float64"]),
    dtype=st.sampled_from(["float32", "float64"]),
    aggregate=st.sampled_from(["sum", "mean"]),
    base_last=st.booleans(),
)
def test_values_are_the_shapley_values(seed, n_outputs, zeros, input_dtype, **options):
    forest = random_forest(
        seed,
        n_outputs=n_outputs,
        readings=tuple(Reading),
        inputs={"dtype": input_dtype, "category_rounding": "trunc"},
        base=(0.3, -1.0, 2.0)[:n_outputs],
        **options,
    )
    forest = weighted(forest, seed, zeros)
    X = forest.rows(41)
    expected, expected_base = brute_force(forest, X)
    values, base = explain(forest.predictor(), X)
    tolerance = 1e-13 if options["dtype"] == "float64" else 2e-7
    assert values.dtype == options["dtype"]
    assert_close(values, expected[:, :, 0] if n_outputs == 1 else expected, tolerance)
    assert_close(base, expected_base[0] if n_outputs == 1 else expected_base, tolerance)


def test_pure_leaves_of_many_classes():
    forest = weighted(random_forest(n_leaves=60, n_outputs=9, vector_leaves=True))
    trees = [tree._replace(value=np.eye(9)[tree.value.argmax(axis=1)]) for tree in forest.trees]
    forest = forest._replace(trees=trees)
    X = forest.rows(9)
    assert_close(explain(forest.predictor(), X)[0], brute_force(forest, X)[0], 1e-13)


def values_in_fractions(forest, x):
    """One tree's values, leaf by leaf, from polynomials in the size of the coalition."""
    (tree,), values = forest.trees, [Fraction(0)] * forest.inputs.n_features
    shares, pending = left_shares(tree), [(0, {})]
    while pending:
        node, path = pending.pop()
        if tree.left[node] >= 0:
            feature, share = tree.feature[node], Fraction(shares[node])
            left = int(goes_left(forest, tree, node, x[None])[0])
            known, unknown = path.get(feature, (1, 1))
            pending.append((tree.left[node], {**path, feature: (known * left, unknown * share)}))
            right = (known * (1 - left), unknown * (1 - share))
            pending.append((tree.right[node], {**path, feature: right}))
            continue
        whole, n = [Fraction(tree.value[node, 0])], len(path)
        for known, unknown in path.values():
            whole = [a * unknown + b * known for a, b in zip([*whole, 0], [0, *whole], strict=True)]
        for feature, (known, unknown) in path.items():
            by_size = 0
            for size in range(n):
                by_size = (whole[size] - by_size * known) / unknown
                values[feature] += (known - unknown) * by_size / (n * math.comb(n - 1, size))
    return np.array(values, float)


def deep_chain(depth, n_features, decades):
    """A chain, and a row that follows it nearly all the way, which is the hard case."""
    forest = random_forest(1, n_trees=1, n_leaves=depth + 1, n_features=n_features, chain=True)
    (tree,) = forest.trees
    threshold = np.where(tree.left[tree.left] >= 0, 1.0, -1.0)
    threshold[tree.left == 2 * (depth // 2) + 1] *= -1
    forest = forest._replace(trees=[tree._replace(threshold=threshold)])
    return weighted(forest, decades=decades), np.zeros(n_features)


@pytest.mark.parametrize(("n_features", "decades"), [(2000, 1), (2000, 12), (12, 6)])
def test_depth_40_loses_no_digits(n_features, decades):
    forest, x = deep_chain(40, n_features, decades)
    values, _ = explain(forest.predictor(), x[None])
    assert_close(values[0], values_in_fractions(forest, x), 1e-13)


def test_paths_with_hundreds_of_features_add_up():
    forest, x = deep_chain(800, 3000, 3)
    X = np.vstack([x, forest.rows(19)])
    values, base = explain(forest.predictor(), X)
    assert_close(values.sum(axis=1) + base, forest.predict(X), 1e-11)


@pytest.mark.parametrize("input_dtype", ["float32", "float64"])
@pytest.mark.parametrize("vector_leaves", [False, True])
def test_bits_depend_on_the_row_alone(input_dtype, vector_leaves, monkeypatch):
    options = {"n_trees": 7, "n_leaves": 60, "n_features": 30, "n_outputs": 2, "chain": True}
    forest = random_forest(
        readings=tuple(Reading),
        inputs={"dtype": input_dtype},
        vector_leaves=vector_leaves,
        **options,
    )
    predictor, X = weighted(forest).predictor(), forest.rows(150)
    expected, _ = explain(predictor, X, threads=1)
    monkeypatch.setattr(explainer_module, "_PARALLEL_FROM_STEPS", 0)
    for steps_per_call in (2**27, 5000):
        monkeypatch.setattr(explainer_module, "_STEPS_PER_CALL", steps_per_call)
        for isa in available_isas():
            for threads in (1, None):
                for n_rows in (1, 2, 8, 9, 16, 17, 32, 33, 150):
                    values, _ = explain(predictor, X[-n_rows:], isa=isa, threads=threads)
                    assert_same_bits(values, expected[-n_rows:], f"{isa}, {n_rows} rows")


@pytest.mark.parametrize(
    ("changes", "weight", "problem"),
    [
        ({}, None, "does not record the training weights"),
        ({}, -1.0, "negative or not finite"),
        ({}, np.nan, "negative or not finite"),
        ({}, np.inf, "negative or not finite"),
        ({}, 1e308, "negative or not finite"),
        ({"aggregate": "min"}, 1.0, "takes the min"),
        ({"aggregate": "max"}, 1.0, "takes the max"),
        ({"base_of_rows": np.zeros_like}, 1.0, "its init"),
    ],
)
def test_a_model_without_shap_values_is_refused(changes, weight, problem):
    forest = random_forest()
    forest = forest._replace(scoring=dataclasses.replace(forest.scoring, **changes))
    if weight is not None:
        trees = [tree._replace(weight=np.full(len(tree.left), weight)) for tree in forest.trees]
        forest = forest._replace(trees=trees)
    predictor = forest.predictor()
    with pytest.raises(ValueError, match=problem):
        predictor.shap_values(forest.rows(1))
