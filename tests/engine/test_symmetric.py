"""The kernel for symmetric trees against a plain evaluator, on forests no source would grow."""

import numpy as np
import pytest

import fastforest
from fastforest._model import Scoring, SourceTrees
from support import assert_every_variant_gives, tables_by_kernel
from support.catboost_models import new_frame, raw_scores, with_combinations
from support.random_forests import ODD_VALUES, RandomForest, predictor_of, schema_of


def symmetric_forest(depths, n_features=4, n_outputs=1, dtype="float32", **inputs):
    rng = np.random.default_rng(0)

    def grow(depth):
        places = np.arange(2 ** (depth + 1) - 1)
        levels = np.frexp(places + 1)[1] - 1
        odd = rng.random(depth + 1) < 0.1
        thresholds = np.where(odd, rng.choice(ODD_VALUES, depth + 1), rng.normal(size=depth + 1))
        return SourceTrees(
            starts=(0, len(places)),
            left=np.where(levels < depth, 2 * places + 1, -1),
            right=2 * places + 2,
            feature=rng.integers(n_features, size=depth + 1)[levels],
            threshold=thresholds[levels],
            missing_left=(rng.random(depth + 1) < 0.5)[levels],
            value=rng.normal(size=(len(places), n_outputs)),
            reading=np.zeros(len(places), np.uint8),
        )

    schema = schema_of(n_features=n_features, dtype=dtype, **inputs)
    trees = [grow(depth) for depth in depths]
    return RandomForest(trees, [], schema, Scoring(n_outputs=n_outputs), np.zeros(len(trees), int))


@pytest.mark.parametrize(
    "shape",
    [
        {"depths": [4, 3, 5, 5, 0] * 7},
        {"depths": [3, 0, 1, 5, 8, 4], "n_outputs": 3},
        {"depths": [2, 9, 10], "dtype": "float64", "zero_band": 0.01, "missing_value": 3.0},
        {"depths": [5, 6, 4] * 6, "n_outputs": 10},
        {"depths": [7, 6], "n_outputs": 4},
        {"depths": [9, 8], "n_outputs": 5},
        {"depths": [9] * 8},
        {"depths": [2] * 70, "n_features": 25, "n_outputs": 2},
        {"depths": [2] * 70, "n_features": 50},
        {"depths": [2] * 130, "n_features": 200},
        {"depths": [2] * 330, "n_features": 1},
    ],
    ids=[
        "padded",
        "mixed",
        "deep",
        "three slices",
        "long places",
        "deep slices",
        "deep and even",
        "64 planes",
        "128 planes",
        "more planes",
        "windows",
    ],
)
def test_any_symmetric_forest(shape):
    forest = symmetric_forest(**shape)
    predictor, X = forest.predictor(), forest.rows(530)
    assert "symmetric" in tables_by_kernel(predictor)
    expected = forest.predict(X)
    for rows in (slice(2), slice(2, 5), slice(33), slice(None)):
        assert_every_variant_gives(predictor, X[rows], expected[rows])
    first = len(forest.trees) // 3
    later = forest._replace(trees=forest.trees[first:], tree_outputs=forest.tree_outputs[first:])
    leaves, expected = forest.leaves(X[:9]), later.predict(X[:9])
    for rows in (slice(2), slice(9)):
        assert_every_variant_gives(predictor, X[rows], leaves[rows], "apply")
        assert_every_variant_gives(predictor, X[rows], expected[rows], start_iteration=first)


@pytest.mark.parametrize("field", ["feature", "threshold", "missing_left"])
def test_one_split_that_differs_rules_the_kernel_out(field):
    forest = symmetric_forest([3, 3])
    cells = getattr(forest.trees[1], field)
    cells[5] = not cells[5]
    assert "symmetric" not in tables_by_kernel(forest.predictor())


def test_derived_columns_on_every_route():
    model, X = with_combinations(), new_frame(600)
    predictor, expected = fastforest.load(model), raw_scores(model, X)
    assert "symmetric" in tables_by_kernel(predictor)
    for rows in (slice(2), slice(7), slice(None)):
        assert_every_variant_gives(predictor, X[rows], expected[rows], raw_score=True)


def test_a_derived_column_that_every_row_is_above_is_left_to_other_kernels():
    plan = fastforest.load(with_combinations())._model.plan
    forest = plan.forest
    columns = forest.nodes[:, 1] % 2**forest.column_bits
    nodes = forest.nodes.copy()
    nodes[columns == forest.n_columns - 1, 0] = 5
    assert "symmetric" not in tables_by_kernel(predictor_of(plan, nodes=nodes))
