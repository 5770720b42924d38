"""Written operators against onnxruntime: every mode, aggregate, transform and way to vote."""

import itertools

import numpy as np
import pytest

import fastforest
from fastforest.distributed._request import Request
from fastforest.onnx import InferenceSession
from support import assert_every_variant_gives, assert_same_bits
from support.onnx_models import (
    AGGREGATES,
    COMPARISONS,
    TRANSFORMS,
    VALUES,
    assert_matches,
    assert_same_outputs,
    branch,
    classifier,
    edge_rows,
    ensemble,
    judge,
    random_trees,
    regressor,
)
from support.versions import has

each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])
each_transform = pytest.mark.parametrize("transform", TRANSFORMS)
pytestmark = pytest.mark.filterwarnings("error")


def voting_trees(voters, n_outputs, *, positive=False, modes=COMPARISONS):
    """`voters` says which outputs a leaf votes for."""
    rng = np.random.default_rng(n_outputs)

    def make_leaf(tree):
        outputs = {
            "all": range(n_outputs),
            "by tree": [tree % n_outputs],
            "by leaf": [int(rng.integers(n_outputs))],
            "first": [0],
            "second": [1],
        }[voters]
        return [(k, rng.uniform(0 if positive else -0.15, 0.16)) for k in outputs]

    return random_trees(rng, make_leaf, modes)


def stumps(mode, values):
    """Each has an output of its own, which tells the side taken."""
    cases = list(itertools.product(values, [False, True]))
    return [
        branch(mode, 0, value, [(k, 1.0)], [(k, 2.0)], nan_is_true)
        for k, (value, nan_is_true) in enumerate(cases)
    ]


@each_dtype
@pytest.mark.parametrize("write", [regressor, ensemble])
@pytest.mark.parametrize("mode", COMPARISONS)
def test_each_mode_on_and_beside_its_value(mode, write, dtype):
    trees = stumps(mode, (*VALUES, np.nan))
    assert_matches(write(trees, dtype, n_targets=len(trees)), edge_rows(dtype))


@each_dtype
@each_transform
@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_regressors(aggregate, transform, dtype):
    X = edge_rows(dtype, 70)
    for voters, n, base in [("all", 1, [0.3]), ("all", 3, [0.1, 0.2, -0.1]), ("by leaf", 3, [])]:
        options = {"aggregate_function": aggregate, "post_transform": transform}
        model = regressor(voting_trees(voters, n), dtype, n_targets=n, base=base, **options)
        assert_matches(model, X)


@each_dtype
@each_transform
@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_ensembles(aggregate, transform, dtype):
    for voters, n in [("all", 1), ("by tree", 3), ("by leaf", 3)]:
        trees = voting_trees(voters, n, modes=(*COMPARISONS, "MEMBER"))
        assert_matches(ensemble(trees, dtype, n, aggregate, transform), edge_rows(dtype, 70))


@each_dtype
@each_transform
def test_classifiers_of_three_classes(transform, dtype):
    for voters, base in itertools.product(["all", "by tree", "by leaf"], [[], [0.1, 0.0, 0.2]]):
        trees = voting_trees(voters, 3)
        model = classifier(trees, [5, 3, 8], dtype, base, post_transform=transform)
        assert_matches(model, edge_rows(dtype, 70))


@each_dtype
@each_transform
@pytest.mark.parametrize("labels", [[4, 9], ["yes", "no"]])
def test_classifiers_of_two_classes(labels, transform, dtype):
    bases = [[], [0.1], [0.1, -0.05]]
    for voters, base, positive in itertools.product(["first", "second", "all"], bases, [0, 1]):
        trees = voting_trees(voters, 2, positive=positive)
        model = classifier(trees, labels, dtype, base, post_transform=transform)
        if (voters, len(base)) == ("second", 2) or (
            voters == "first" and transform == "PROBIT" and len(base) < 2
        ):
            with pytest.raises(ValueError, match="onnxruntime has no coherent answer"):
                fastforest.load(model)
        elif (voters, positive, transform) == ("first", 1, "LOGISTIC") and len(base) < 2:
            # An older onnxruntime leaves the sigmoid out, as docs/onnx.md says.
            if has("onnxruntime>=1.26"):
                assert_matches(model, edge_rows(dtype, 40))
        else:
            assert_matches(model, edge_rows(dtype, 40))


def test_a_class_without_a_vote_cannot_win():
    model = classifier([branch("LEQ", 0, 0.0, [(1, -2.0), (2, -1.0)], [(0, -0.0)])], [10, 20, 30])
    X = np.array([[-1, 0, 0], [1, 0, 0]], np.float32)
    assert_matches(model, X)
    assert InferenceSession(model).run(["L"], {"X": X})[0].tolist() == [30, 10]


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integers_are_rounded_to_float32(dtype):
    tree = branch("LEQ", 0, 2.0**24, [(0, 1.0)], [(2, 1.0)])
    X = np.array([[2**24 + step, 0, 0] for step in range(-1, 4)], dtype)
    assert_matches(classifier([tree], [0, 1, 2], dtype), X)


@each_dtype
@pytest.mark.parametrize(
    "sets",
    [[[1, 3], [0, 2], [30]], [[1, 3, 100], [-1, 2], [31]], [[1.5, 3]], [range(0, 9000, 2)]],
    ids=["small", "wide", "fractions", "thousands"],
)
def test_sets(sets, dtype):
    trees = stumps("MEMBER", [list(members) for members in sets])
    values = [-1.5, -1, -0.5, -0.0, 0.5, 1, 1.5, 2, 2.5, 3, 30, 31, 32, 33, 100, 8998, 8999, 9000]
    X = np.tile(np.array([*values, 2.0**32, 1e30, np.inf, -np.inf, np.nan], dtype)[:, None], 3)
    assert_matches(ensemble(trees, dtype, len(trees)), X)


def test_sets_that_onnxruntime_reads_in_two_ways_get_a_warning():
    model = ensemble(stumps("MEMBER", [[1, 3], [1, 100]]), n_targets=4)
    with pytest.warns(UserWarning, match="drops the fraction"):
        assert_matches(model, np.tile(np.arange(-2, 103, dtype=np.float32)[:, None], 3))


def equality_chain(values, member, other, nan_at=()):
    for value in reversed(values):
        other = branch("EQ", 1, value, member, other, value in nan_at)
    return other


@pytest.mark.parametrize("values", [[1, 2, 3], [3, 0, 1, 2], [1, 40, 2, 3], [-1, 1, 2, 0.1, 3]])
def test_a_chain_of_equality_tests_is_one_set(values):
    member = branch("LEQ", 0, 0.0, [(0, 1.0)], [(0, 2.0)])
    for nan_at in ([], values[:1], values, [0, 0.1, 40]):
        model = regressor([equality_chain(values, member, [(0, 3.0)], nan_at)])
        assert assert_matches(model, edge_rows(np.float32))._model.forest.leaf_values.size == 3


def test_equality_tests_whose_sides_differ_keep_their_own_flags():
    def side(weight):
        return branch("LEQ", 0, 0.0, [(0, 1.0)], [(0, weight)])

    tree = branch("EQ", 1, 1, side(2.0), branch("EQ", 1, 2, side(3.0), [(0, 4.0)], True))
    assert_matches(regressor([tree]), edge_rows(np.float32))


def test_a_chain_of_thousands_is_one_set():
    model = regressor([equality_chain(range(0, 6000, 2), [(0, 1.0)], [(0, 2.0)])])
    X = np.tile(np.arange(5900, 6100, dtype=np.float32)[:, None], 3)
    assert len(assert_matches(model, X)._model.forest.nodes) == 3


def unshared(node):
    if isinstance(node, list):
        return list(node)
    return (*node[:3], unshared(node[3]), unshared(node[4]), node[5])


def test_two_branches_that_share_a_child():
    shared = branch("LEQ", 0, 1.0, [(0, 1.0)], [(0, 2.0)])
    tree = branch("LEQ", 1, 0.0, shared, branch("LEQ", 1, 2.0, shared, [(0, 3.0)]))
    assert_matches(regressor([tree, branch("GT", 2, 0.0, shared, shared)]), edge_rows(np.float32))


@pytest.mark.parametrize("write", [regressor, ensemble])
@pytest.mark.parametrize("seed", range(5))
def test_sharing_that_onnxruntime_refuses_gives_the_answer_of_copies(seed, write):
    rng = np.random.default_rng(seed)
    nodes = [[(0, rng.normal())] for _ in range(4)]
    for _ in range(12):
        sides = [nodes[place] for place in rng.choice(range(len(nodes))[-4:], 2, replace=False)]
        mode, value = str(rng.choice(COMPARISONS)), rng.choice(VALUES)
        nodes.append(branch(mode, int(rng.integers(3)), value, *sides, rng.random() < 0.5))
    X = edge_rows(np.float32)
    (expected,) = judge(write([unshared(nodes[-1])])).run(None, {"X": X})
    assert_every_variant_gives(fastforest.load(write(nodes[-1:])), X, expected)


def test_trees_that_are_only_a_leaf():
    X, leaf = edge_rows(np.float32, 5), [(0, 1.5)]
    assert_matches(regressor([leaf]), X)
    assert_matches(regressor([leaf, *voting_trees("all", 1), [(0, -0.0)]]), X)
    assert_matches(ensemble([branch("LEQ", 0, 0.0, leaf, leaf)]), X)


def test_leaves_without_a_weight_or_with_two():
    tree = branch("LEQ", 0, 0.0, [], branch("LEQ", 1, 0.0, [(0, 1.0), (0, 2.0)], [(0, 4.0)]))
    for aggregate in AGGREGATES:
        model = regressor([tree, [(0, 8.0)]], base=[0.5], aggregate_function=aggregate)
        assert_matches(model, edge_rows(np.float32))


def test_a_tree_deeper_than_the_recursion_limit():
    tree = [(0, -1.0)]
    for level in range(1500, 0, -1):
        tree = branch("LEQ", 0, level, [(0, level)], tree)
    assert_matches(regressor([tree]), np.tile(np.float32([[0], [700], [1500], [1501]]), 3))


@each_dtype
def test_large_sums_drift_as_in_onnxruntime(dtype):
    rng = np.random.default_rng(0)
    trees = random_trees(rng, lambda _: [(0, rng.uniform(1e3, 1e4))], ["LEQ"], n_trees=150)
    for n_rows in (1, 200):
        assert_matches(regressor(trees, dtype, base=[1234.5]), edge_rows(dtype, n_rows))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (regressor(voting_trees("by leaf", 3), n_targets=3, base=[1, 2, 3]), "only some rows"),
        (regressor([[(0, 1.0), (0, 2.0), (1, 1.0)]], n_targets=2), "votes twice"),
        (regressor([[(0, np.inf)]], aggregate_function="MIN"), "NaN or infinite"),
        (classifier([branch("LT", 0, 0, [(0, 1.0)], [(1, 1.0)])], [0, 1]), "only some rows"),
        (regressor([equality_chain([1, 2], [(0, 1.0)], [(0, 2.0)], [2])]), "merges them"),
        (
            ensemble(
                [branch("EQ", 0, 1, [(0, 1.0)], branch("EQ", 0, 2, [(1, 1.0)], [(0, 2.0)]))],
                n_targets=2,
            ),
            "merges them",
        ),
    ],
    ids=["base", "two votes", "infinite", "second class", "merged flags", "merged outputs"],
)
def test_what_load_refuses_stays_with_onnxruntime_in_a_session(model, cause):
    with pytest.raises(ValueError, match=cause):
        fastforest.load(model)
    feeds = {"X": edge_rows(np.float32)}
    expected = judge(model).run(None, feeds)
    with pytest.warns(UserWarning, match=f"stays with onnxruntime: .*{cause}"):
        assert_same_outputs(InferenceSession(model).run(None, feeds), expected)


def test_apply_gives_the_node_ids():
    model = regressor(voting_trees("all", 1)[:1])
    attributes = {item.name: item for item in model.graph.node[0].attribute}
    weight_of = dict(
        zip(attributes["target_nodeids"].ints, attributes["target_weights"].floats, strict=True)
    )
    X = edge_rows(np.float32)
    weights = [[weight_of[node]] for node in fastforest.load(model).apply(X)[:, 0]]
    assert weights == judge(model).run(None, {"X": X})[0].tolist()


@pytest.mark.parametrize("write", [regressor, ensemble])
def test_a_double_model_has_the_type_of_its_operator_on_every_path(write, tmp_path):
    option = {"post_transform" if write is regressor else "transform": "SOFTMAX"}
    model = write(voting_trees("by leaf", 3), np.float64, n_targets=3, **option)
    X = edge_rows(np.float64)
    (expected,) = judge(model).run(None, {"X": X})
    fastforest.load(model).save(tmp_path / "model.ff")
    predictor = fastforest.load(tmp_path / "model.ff")
    assert_same_bits(predictor.predict(X), expected)
    assert_same_bits(predictor.predict(X.tolist()), expected)
    assert_same_bits(predictor.predict(X, out=np.empty_like(expected)), expected)
    assert_same_bits(predictor.predict(np.tile(X, (2000, 1)))[-len(X) :], expected)
    assert predictor.predict(X, raw_score=True).dtype == np.float64
    assert Request.prepare(predictor, "predict", False, 0, None).example.dtype == expected.dtype


@pytest.mark.parametrize("aggregate", [*AGGREGATES, "classifier"])
def test_a_tree_gives_zero_for_an_output_without_a_vote(aggregate):
    def write(trees):
        if aggregate == "classifier":
            return classifier(trees, [5, 3, 8])
        return regressor(trees, n_targets=3, aggregate_function=aggregate)

    trees, X = voting_trees("by leaf", 3), edge_rows(np.float32, 40)
    alone = [judge(write([tree])).run(["Y"], {"X": X})[0] for tree in trees]
    assert_same_bits(fastforest.load(write(trees)).predict_per_tree(X), np.stack(alone, axis=1))
