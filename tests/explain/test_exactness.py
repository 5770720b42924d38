"""SHAP values against their definition, on forests that use every part of the format."""

import dataclasses
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastforest._engine import available_isas
from fastforest._engine.shap import path_dependent, work
from fastforest._model import Reading
from support import assert_same_bits
from support.explaining import assert_close, explain, variant_of
from support.random_forests import random_forest
from support.shapley import (
    deep_chain,
    goes_left,
    interventional_worth,
    left_shares,
    path_dependent_worth,
    shapley_interactions,
    shapley_values,
    weighted,
)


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
    worth, predictor = path_dependent_worth(forest, X), forest.predictor()
    values, base = explain(predictor, X)
    tolerance = 1e-13 if options["dtype"] == "float64" else 2e-7
    assert values.dtype == options["dtype"]
    assert_close(values, shapley_values(worth), tolerance)
    assert_close(base, worth[0, 0].squeeze(), tolerance)
    for n_rows in (3, 2, 1):  # The first small call prepares a shorter way for the others.
        assert_same_bits(predictor.shap_values(X[:n_rows]), values[:n_rows])
    explainer, iterations = predictor._model.explainer(), predictor._model.default_iterations
    with_bases = explainer.contributions(X, iterations)
    assert_same_bits(explainer.contributions(X[:2], iterations), with_bases[:2])
    assert_close(predictor.shap_interaction_values(X), shapley_interactions(worth), tolerance)

    # Added in float64, the judge's own rounding stays out of the comparison.
    trees = [tree._replace(value=tree.value.astype(options["dtype"])) for tree in forest.trees]
    judge = forest._replace(
        trees=trees, scoring=dataclasses.replace(forest.scoring, dtype="float64")
    )
    X, background = X[: 1 + seed % 20], forest.rows(1 + seed % 23, seed=1)
    expected = shapley_values(interventional_worth(judge.predict, X, background))
    assert_close(predictor.shap_values(X, background=background), expected, tolerance)


@pytest.mark.parametrize("vector_leaves", [False, True])
def test_one_row_in_any_range_of_many_trees(vector_leaves):
    shape = {"n_trees": 240, "n_leaves": 25, "n_features": 30, "n_outputs": 3}
    forest = weighted(random_forest(vector_leaves=vector_leaves, **shape))
    model, X = forest.predictor()._model, forest.rows(8)
    for iterations in (model.default_iterations, (0, 1), (17, 59), (79, 80), (5, 5)):
        expected = model.explainer().contributions(X, iterations)
        assert_same_bits(model.explainer().contributions(X[:2], iterations), expected[:2])


def test_later_small_calls_check_their_input_too():
    forest = weighted(random_forest(inputs={"dtype": "float32", "allow_nan": False}))
    predictor, row = forest.predictor(), np.ones((1, forest.inputs.n_features))
    expected = predictor.shap_values(row)
    assert_same_bits(predictor.shap_values(row.astype(int)), expected)
    for X, problem in ((row * np.nan, "NaN"), (row[:, 1:], "features"), (row[0], "1D")):
        with pytest.raises(ValueError, match=problem):
            predictor.shap_values(X)


def test_pure_leaves_of_many_classes():
    forest = weighted(random_forest(n_leaves=60, n_outputs=9, vector_leaves=True))
    trees = [tree._replace(value=np.eye(9)[tree.value.argmax(axis=1)]) for tree in forest.trees]
    forest = forest._replace(trees=trees)
    X = forest.rows(9)
    worth, predictor = path_dependent_worth(forest, X), forest.predictor()
    assert_close(predictor.shap_values(X), shapley_values(worth), 1e-13)
    assert_close(predictor.shap_values(X[:1]), shapley_values(worth)[:1], 1e-13)
    assert_close(predictor.shap_interaction_values(X), shapley_interactions(worth), 1e-13)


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


def test_long_paths_need_fewer_points_than_are_exact(monkeypatch):
    forest, x = deep_chain(600, 10_000, 1)
    X = np.vstack([x, forest.rows(2)])
    values = forest.predictor().shap_values(X)
    monkeypatch.setattr(path_dependent, "_points_needed", lambda most: (most + 1) // 2)
    assert_close(values, forest.predictor().shap_values(X), 1e-12)


@pytest.mark.parametrize("n_features", [10, 100_000])
def test_a_tree_of_depth_20000(n_features):
    forest, x = deep_chain(20_000, n_features, 1)
    predictor, X = forest.predictor(), np.vstack([x, forest.rows(4)])
    raw = predictor.predict(X)
    values, base = explain(predictor, X)
    assert_close(values.sum(axis=1) + base, raw, 1e-10)
    assert_same_bits(predictor.shap_values(X[:1]), values[:1])
    assert_close(predictor.shap_values(X, background=X).sum(axis=1), raw - raw.mean(), 1e-11)
    if n_features == 10:
        assert_close(predictor.shap_interaction_values(X).sum(axis=1), values)


KINDS = {
    "path-dependent": lambda predictor, X, _: predictor.shap_values(X),
    "interactions": lambda predictor, X, _: predictor.shap_interaction_values(X),
    "interventional": lambda predictor, X, rows: predictor.shap_values(X, background=rows),
}


@pytest.mark.parametrize(("input_dtype", "vector_leaves"), [("float32", True), ("float64", False)])
@pytest.mark.parametrize("kind", KINDS)
def test_bits_depend_on_the_row_alone(kind, input_dtype, vector_leaves, monkeypatch):
    options = {"n_trees": 5, "n_leaves": 90, "n_features": 45, "n_outputs": 2, "chain": True}
    forest = random_forest(
        readings=tuple(Reading),
        inputs={"dtype": input_dtype},
        vector_leaves=vector_leaves,
        **options,
    )
    predictor, X, background = weighted(forest).predictor(), forest.rows(70), forest.rows(40, 1)
    expected = KINDS[kind](variant_of(predictor, threads=1), X, background)
    for isa, (threads, call_time) in itertools.product(available_isas(), [(1, 1e8), (None, 1e4)]):
        monkeypatch.setattr(work, "PARALLEL_FROM", 0)
        monkeypatch.setattr(work, "CALL_TIME", call_time)
        variant = variant_of(predictor, isa=isa, threads=threads)
        for n_rows in (1, 2, 8, 9, 17, 33, 70) if threads else (1, 33):
            values = KINDS[kind](variant, X[-n_rows:], background)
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
    X = forest.rows(2)
    for kind, call in KINDS.items():
        if kind == "interventional" and not changes:
            raw = predictor.predict(X)
            assert_close(call(predictor, X, X).sum(axis=1), raw - raw.mean())
            continue
        with pytest.raises(ValueError, match=problem):
            call(predictor, X, X)
