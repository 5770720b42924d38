"""No forest that could make a kernel read out of bounds, or loop, gets built."""

import dataclasses

import numpy as np
import pytest

from fastforest._model import Reading, Scoring, SourceTrees, Task, build_plan
from support import assert_every_variant_gives
from support.random_forests import predictor_of, random_forest, schema_of

TREE = SourceTrees(
    starts=(0, 5),
    left=np.array([1, 3, -1, -1, -1]),
    right=np.array([2, 4, -1, -1, -1]),
    feature=np.array([0, 1, -2, -2, -2]),
    threshold=np.zeros(5),
    missing_left=np.zeros(5, bool),
    value=np.arange(5.0)[:, None],
)


def plan_of(trees=(TREE,), n_features=2, scoring=None, **options):
    inputs = schema_of(n_features=n_features, dtype="float32")
    return build_plan(trees, inputs, scoring or Scoring(n_outputs=1), Task(), **options)


def build(*arguments, **options):
    return plan_of(*arguments, **options).forest


@pytest.mark.parametrize(
    ("field", "values", "cause"),
    [
        ("left", [1, 5, -1, -1, -1], "node 1 of tree 0 has a child index out of range"),
        ("right", [-7, 4, -1, -1, -1], "node 0 of tree 0 has a child index out of range"),
        ("left", [1, 0, -1, -1, -1], "cycle"),
        ("left", [1, 1, -1, -1, -1], "cycle"),
        ("right", [2, 3, -1, -1, -1], "shared child"),
        ("feature", [0, 2, 0, 0, 0], "feature index out of range"),
        ("feature", [-1, 0, 0, 0, 0], "feature index out of range"),
        ("reading", [0, 3, 0, 0, 0], "unknown kind of split"),
        ("reading", [0, 2, 0, 0, 0], "category set that does not exist"),
        ("threshold", [0.0], "1 of threshold for 5 nodes"),
        ("starts", [0, 4], "do not cover"),
        ("starts", [0, 0, 5], "tree 0 has no nodes"),
        ("value", np.zeros((5, 2)), "2 values for 1 outputs"),
    ],
)
def test_bad_source_trees_are_refused_by_cause(field, values, cause):
    with pytest.raises(ValueError, match=cause):
        build([TREE._replace(**{field: np.array(values)})])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tree_outputs": [1]}, "a tree's output"),
        ({"tree_outputs": [2**32]}, "a tree's output"),
        ({"iteration_starts": [0, 2]}, "iteration_starts"),
        ({"n_features": 2**40}, "features; the limit is"),
        ({"scoring": Scoring(n_outputs=2**40)}, "outputs; the limit is"),
        ({"scoring": Scoring(n_outputs=1, base=(1.0, 2.0))}, "one base per output"),
        ({"scoring": Scoring(n_outputs=1, aggregate="median")}, "aggregate is 'median'"),
    ],
)
def test_bad_rules_are_refused_by_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        build(**options)


def test_unreachable_nodes_are_dropped():
    pruned = TREE._replace(left=np.array([1, -1, -1, 99, -1]))
    assert build([pruned]).leaf_ids.tolist() == [1, 2]


def test_a_forest_without_trees_gives_its_base():
    plan = plan_of([], scoring=Scoring(n_outputs=1, base=(2.5,)))
    assert_every_variant_gives(predictor_of(plan), np.zeros((3, 2)), np.full(3, 2.5))


def test_a_forest_cannot_be_changed():
    forest = build()
    with pytest.raises(ValueError, match="read-only"):
        forest.nodes[0, 1] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        forest.nodes = None


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_damaged_forest_is_refused_or_runs_alike_on_every_kernel(dtype):
    source = random_forest(n_outputs=2, readings=tuple(Reading), inputs={"dtype": dtype})
    plan, X = source.plan(), source.rows(20)
    forest = plan.forest
    names = [
        name for name, value in dataclasses.asdict(forest).items() if isinstance(value, np.ndarray)
    ]
    rng, n_refused = np.random.default_rng(0), 0
    for name in rng.choice(names + ["nodes"] * len(names), 400):
        array = getattr(forest, name).copy()
        array.view(np.uint8).ravel()[rng.integers(array.nbytes)] ^= 1 << rng.integers(8)
        try:
            predictor = predictor_of(plan, **{name: array})
        except ValueError:
            n_refused += 1
        else:
            assert_every_variant_gives(predictor, X, predictor.predict(X))
    assert 100 < n_refused < 400
