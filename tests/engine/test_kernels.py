"""Every kernel and instruction set against a plain evaluator, on forests no source would grow."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastforest._engine.kernels import conditions
from fastforest._engine.kernels.splits import read_splits
from fastforest._model import Reading
from support import (
    assert_every_variant_gives,
    assert_same_bits,
    every_variant,
    tables_by_kernel,
    with_settings,
)
from support.random_forests import random_forest, with_large_sets


def check(forest, n_rows=200):
    predictor, X = forest.predictor(), forest.rows(n_rows)
    assert_every_variant_gives(predictor, X, forest.predict(X))
    assert_every_variant_gives(predictor, X, forest.leaves(X), "apply")
    return predictor


@settings(max_examples=120)
@given(
    seed=st.integers(0, 2**32),
    n_rows=st.sampled_from([1, 2, 7, 50, 100, 200, 600]),
    n_trees=st.sampled_from([1, 3, 70]),
    n_leaves=st.integers(1, 20),
    n_features=st.integers(1, 20),
    n_outputs=st.integers(1, 6),
    vector_leaves=st.booleans(),
    readings=st.lists(st.sampled_from(Reading), min_size=1, unique=True),
    dtype=st.sampled_from(["float32", "float64"]),
    aggregate=st.sampled_from(["sum", "sum", "mean", "min", "max"]),
    base_last=st.booleans(),
    inputs=st.fixed_dictionaries(
        {
            "dtype": st.sampled_from(["float32", "float64"]),
            "zero_band": st.sampled_from([0.0, 2.0**-100]),
            "missing_value": st.sampled_from([np.nan, 0.0, 3.0]),
            "category_rounding": st.sampled_from(["none", "trunc", "floor"]),
        }
    ),
)
def test_any_forest(n_rows, **shape):
    check(random_forest(**shape, base=tuple(np.arange(shape["n_outputs"]) / 3)), n_rows)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n_outputs", [1, 2, 3])
@pytest.mark.parametrize(
    "n_leaves", [8, 9, 16, 17, 32, 33, 64, 65, 96, 97, 128, 129, 256, 257, 700]
)
def test_sizes_at_which_a_kernel_changes_method(n_leaves, n_outputs, dtype):
    shape = {"n_trees": 2, "n_leaves": n_leaves, "n_outputs": n_outputs, "vector_leaves": True}
    predictor = check(random_forest(n_leaves, dtype=dtype, **shape), 530)
    assert "sweep" in predictor._model.engine.layouts.kernels("portable")


@pytest.mark.parametrize("n_features", [1, 16, 17, 33, 49, 64, 65, 81, 97, 113, 128, 300])
def test_any_number_of_planes(n_features):
    predictor = check(random_forest(n_trees=66, n_leaves=30, n_features=n_features), 20)
    assert "across" in tables_by_kernel(predictor) or n_features > 113


def test_columns_with_thousands_of_thresholds():
    predictor = check(random_forest(n_trees=60, n_leaves=120, n_features=1))
    assert tables_by_kernel(predictor)["sweep"].conditions.ranks.counts[0] > 2000


@pytest.mark.parametrize("readings", [(Reading.NUMBER,), tuple(Reading)])
def test_deep_forests_are_swept_at_the_top_and_walked_below(readings):
    forest = random_forest(n_trees=2, n_leaves=9000, readings=readings, n_outputs=2)
    assert {"deep", "short_deep"} <= set(tables_by_kernel(check(forest, 1100)))


def test_the_swept_top_is_the_splits_with_the_most_leaves_below_them():
    predictor = random_forest(n_trees=1, n_leaves=5000).predictor()
    forest = predictor._model.forest
    splits = read_splits(forest, np.array([True]))
    sizes = dict(zip(splits.node, splits.hi - splits.lo, strict=True))
    exits = [sizes.get(node, 1) for node in tables_by_kernel(predictor)["deep"].exit_nodes]
    assert (len(exits), sum(exits)) == (256, 5000)
    assert max(exits) <= sorted(sizes.values())[-256] * 8 / 7


def test_deep_forests_with_too_many_thresholds_get_smaller_tops(monkeypatch):
    monkeypatch.setattr(conditions, "_MOST_RANK_BITS", 7)
    predictor = check(random_forest(n_trees=2, n_leaves=3000, n_features=1), 600)
    assert tables_by_kernel(predictor)["deep"].tops.most_leaves == 32


@pytest.mark.parametrize("n_rows", [63, 64, 71, 128, 135, 700])
@pytest.mark.parametrize("readings", [(Reading.NUMBER,), tuple(Reading)])
def test_a_batch_is_walked_with_any_number_of_stragglers(readings, n_rows):
    forest = random_forest(n_trees=2, n_leaves=2500, readings=readings)
    predictor, X = forest.predictor(), forest.rows(n_rows)
    leaves = forest.leaves(X)
    assert_every_variant_gives(predictor, X, leaves, "apply")
    # Copies of one row straggle all together, or not at all.
    for row in range(6):
        same = np.full(n_rows, row)
        assert_every_variant_gives(predictor, X[same], leaves[same], "apply")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("depth", "n_leaves"), [(3, 8), (4, 15), (6, 60), (8, 240)])
def test_shallow_full_trees_are_swept_as_complete_ones(depth, n_leaves, dtype):
    shape = {"n_trees": 11, "n_leaves": n_leaves, "max_depth": depth, "readings": tuple(Reading)}
    predictor = check(random_forest(**shape, is_even=True, inputs={"dtype": dtype}), 600)
    assert "complete" in tables_by_kernel(predictor)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("has_missing", [False, True])
def test_deep_full_trees_are_walked_to_a_fixed_depth(dtype, has_missing):
    forest = random_forest(n_trees=11, n_leaves=510, max_depth=9, inputs={"dtype": dtype})
    predictor, X = forest.predictor(), forest.rows(1100)
    X = X if has_missing else np.nan_to_num(X)
    assert "fixed" in tables_by_kernel(predictor)
    scores, leaves = forest.predict(X), forest.leaves(X)
    for n_rows in (1, 7, 8, 16, 27, 70, 513, 1100):
        assert_every_variant_gives(predictor, X[:n_rows], scores[:n_rows])
        assert_every_variant_gives(predictor, X[:n_rows], leaves[:n_rows], "apply")


@pytest.mark.parametrize("n_leaves", [20, 200, 700])
@pytest.mark.parametrize("band", [0.0, 1e-35, 0.5])
def test_float64_values_that_round_to_a_threshold(n_leaves, band):
    inputs = {"dtype": "float64", "zero_band": band}
    forest = random_forest(n_trees=1, n_leaves=n_leaves, n_features=1, inputs=inputs)
    (tree,) = forest.trees
    close = np.concatenate([[0, band, -band, 1e-39, 1e39], 1 + np.arange(300) * 2.0**-26])
    trees = [tree._replace(threshold=np.resize(close, len(tree.left)))]
    forest = forest._replace(trees=trees)
    X = forest.rows(700)
    assert_every_variant_gives(forest.predictor(), X, forest.leaves(X), "apply")


@pytest.mark.parametrize("places", [[0], [70], [139], [3, 4, 64, 66, 100, 130]])
def test_huge_trees_leave_the_others_on_their_kernels(places):
    forest = random_forest(n_trees=140, n_outputs=2)
    (huge,) = random_forest(n_trees=1, n_leaves=8300).trees
    trees = [huge if place in places else tree for place, tree in enumerate(forest.trees)]
    predictor = check(forest._replace(trees=trees), 600)
    assert {"sweep", "across", "treelets"} < tables_by_kernel(predictor).keys()


@pytest.mark.parametrize("rounding", ["none", "trunc", "floor"])
@pytest.mark.parametrize("scale", [1, -1, 0.5, 30, 2.0**32])
def test_categories_that_are_sparse_negative_or_fractional(scale, rounding):
    forest = random_forest(readings=(Reading.CATEGORY,), inputs={"category_rounding": rounding})
    forest = forest._replace(sets=[members * scale for members in forest.sets])
    X = np.vstack([forest.rows(100), forest.rows(300).round().clip(-99, 99) * scale])
    assert_every_variant_gives(forest.predictor(), X, forest.predict(X))


@pytest.mark.parametrize("n_categories", [126, 127, 128, 300, 2046, 2047])
def test_columns_with_many_categories(n_categories):
    forest = random_forest(n_trees=20, n_features=2, readings=(Reading.CATEGORY,))
    rng = np.random.default_rng(0)
    sets = [np.flatnonzero(rng.random(n_categories) < 0.5).astype(float) for _ in forest.sets]
    forest = forest._replace(sets=sets)
    X = np.arange(-1.0, 2 * n_categories + 3).reshape(2, -1).T % (n_categories + 1)
    X = X[np.r_[:140, -140:0] % len(X)]
    assert_every_variant_gives(forest.predictor(), X, forest.leaves(X), "apply")
    assert ("treelets" in tables_by_kernel(forest.predictor())) == (n_categories <= 2046)


@pytest.mark.parametrize(
    ("shape", "kernel"),
    [
        ({"n_trees": 60, "readings": (Reading.CATEGORY,)}, "sweep"),
        ({"n_trees": 120, "readings": (Reading.NUMBER, Reading.CATEGORY)}, "sweep"),
        (
            {"n_trees": 60, "readings": (Reading.CATEGORY,), "max_depth": 5, "is_even": True},
            "complete",
        ),
    ],
)
def test_many_large_sets_of_categories_are_transposed(shape, kernel):
    forest = with_large_sets(random_forest(n_leaves=30, n_features=3, **shape))
    predictor, X = forest.predictor(), forest.rows(600)
    X[::2] = np.random.default_rng(0).integers(-1, 72, X[::2].shape)
    tables = tables_by_kernel(predictor)[kernel]
    assert len(getattr(tables, "tops", tables).conditions.sets.bits)
    leaves = forest.leaves(X)
    for n_rows in (5, 64, 100, 200, 600):
        assert_every_variant_gives(predictor, X[:n_rows], leaves[:n_rows], "apply")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("n_leaves", [16, 17, 33, 48, 49, 64, 65])
@pytest.mark.parametrize("is_even", [False, True])
def test_more_trees_than_are_added_at_once(is_even, n_leaves, n_outputs, dtype):
    shape = {"n_leaves": n_leaves, "n_outputs": n_outputs, "is_even": is_even}
    forest = random_forest(n_trees=105, dtype=dtype, **shape)
    X = forest.rows(170)
    assert_every_variant_gives(forest.predictor(), X, forest.predict(X))


def test_rows_so_wide_that_tiles_are_halved():
    forest = random_forest(n_trees=40, n_leaves=20, n_features=250, inputs={"dtype": "float64"})
    check(forest, 700)


def test_trees_may_feed_the_outputs_in_any_order():
    forest = random_forest(n_trees=8, n_outputs=3)
    check(forest._replace(tree_outputs=np.array([0, 0, 2, 2, 1, 1, 0, 2])))


def test_more_trees_than_are_crossed_at_once():
    check(random_forest(n_trees=700, n_leaves=3, n_outputs=3), 37)


def test_a_few_rows_in_a_forest_that_outgrows_the_cache():
    forest = random_forest(n_trees=1, n_leaves=2000, readings=tuple(Reading))
    one, X = forest.predictor(), forest.rows(9)
    many = forest._replace(trees=forest.trees * 70, tree_outputs=np.zeros(70, int)).predictor()
    assert_every_variant_gives(many, X, np.tile(one.apply(X), 70), "apply")


def test_a_tree_thousands_of_levels_deep():
    check(random_forest(n_trees=1, n_leaves=9000, chain=True), 50)


def test_float32_forests_take_wide_nodes_when_the_edge_overflows():
    predictor = check(random_forest(n_trees=1, n_leaves=70_000, n_features=10**6), 3)
    assert predictor._model.forest.nodes.dtype == np.uint64


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_tables_with_any_strides(dtype):
    forest = random_forest(n_features=11, inputs={"dtype": "float64"})
    with np.errstate(over="ignore"):
        X = forest.rows(150).astype(dtype)
    unaligned = np.ndarray(X.shape, dtype, bytearray(X.nbytes + 1), offset=1)
    unaligned[...] = X
    spread = np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)
    backwards = X[::-1, ::-1].copy()
    for table in (np.asfortranarray(X), unaligned, spread[::2, ::3], backwards[::-1, ::-1]):
        assert_every_variant_gives(forest.predictor(), table, forest.predict(X))


@pytest.mark.parametrize(("rows_per_block", "trees_per_block"), [(1, 1), (7, 3), (600, 512)])
def test_block_sizes_do_not_change_the_answer(rows_per_block, trees_per_block):
    forest = random_forest(n_trees=9)
    sizes = {"rows_per_block": rows_per_block, "trees_per_block": trees_per_block}
    predictor = with_settings(forest.predictor(), rows_per_chunk=333, **sizes)
    X = forest.rows(1500)
    assert_every_variant_gives(predictor, X, forest.predict(X))


@pytest.mark.parametrize(("n_rows", "n_leaves"), [(20, 4), (1, 4), (1, 40), (33, 40)])
def test_ranges_of_trees_that_cut_through_a_vector(n_rows, n_leaves):
    forest = random_forest(n_trees=150, n_leaves=n_leaves)
    X = forest.rows(n_rows)
    for start, count in [
        (0, 150),
        (5, 140),
        (0, 1),
        (15, 2),
        (17, 40),
        (63, 2),
        (64, 64),
        (70, 80),
        (149, 5),
    ]:
        part = slice(start, start + count)
        expected = forest._replace(trees=forest.trees[part], tree_outputs=forest.tree_outputs[part])
        iterations = {"start_iteration": start, "num_iteration": count}
        assert_every_variant_gives(forest.predictor(), X, expected.predict(X), **iterations)


def test_rows_can_start_from_their_own_score():
    forest = random_forest(n_outputs=2, base=(9.0, 9.0))
    X, margins = forest.rows(600), np.repeat([[0.1, 0.2], [0.3, 0.4]], 300, axis=0)
    expected = [
        forest._replace(scoring=type(forest.scoring)(n_outputs=2, base=base)).predict(rows)
        for base, rows in [((0.1, 0.2), X[:300]), ((0.3, 0.4), X[300:])]
    ]
    assert_every_variant_gives(forest.predictor(), X, np.vstack(expected), base_margin=margins)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "inf"), (1e39, "large")])
def test_refused_values_are_found_in_any_cell(value, word, order):
    rules = {"allow_nan": False, "allow_infinity": False}
    forest = random_forest(n_trees=1, n_leaves=2, n_features=9, inputs=rules)
    for name, predictor in every_variant(forest.predictor()):
        for n_rows, cell in [(1, (0, 8)), (40, (39, 0)), (1100, (1099, 8))]:
            X = np.ones((n_rows, 9), order=order)
            assert_same_bits(predictor.predict(X), forest.predict(X), name)
            X[cell] = value
            with pytest.raises(ValueError, match=word):
                predictor.predict(X)
