"""Model texts that training seldom produces, and other projects' files. LightGBM is the judge."""

import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastforest
from support import assert_same_bits, edge_values, shared_model
from support.lightgbm_models import (
    SPECIAL_VALUES,
    Z,
    assert_same_answers,
    hard_rows,
    model_text,
    tree_block,
)

THRESHOLDS = [0.0, -0.0, Z, -Z, 1e-36, -1e-36, 5e-324, 1.5, -1.5, 1e300, np.inf, -np.inf, np.nan]


@pytest.fixture(scope="session")
def check_text(load_text):
    def check(text, values=None):
        """`values` are tried in every feature."""
        booster = lightgbm.Booster(model_str=text)
        rows = None if values is None else np.column_stack([values] * booster.num_feature())
        assert_same_answers(load_text(text), booster, rows)

    return check


def category_stump(members, **lines):
    bits = np.zeros(32 * (max(members, default=0) // 32 + 1), np.uint8)
    bits[members] = 1
    words = np.packbits(bits, bitorder="little").view("<u4")
    sets = {"num_cat": 1, "cat_boundaries": [0, len(words)], "cat_threshold": words}
    return tree_block(**{"threshold": 0, "decision_type": 1, **sets, **lines})


@pytest.mark.parametrize("decision", [0, 2, 4, 6, 8, 10])
def test_numerical_splits(decision, check_text):
    trees = [tree_block(threshold=threshold, decision_type=decision) for threshold in THRESHOLDS]
    check_text(model_text(*trees), [*SPECIAL_VALUES, *edge_values(THRESHOLDS, np.float64)])


@pytest.mark.parametrize("decision", [1, 3, 5, 7, 9, 11])
def test_categorical_splits(decision, check_text):
    sets = [[], [0], [1], [2, 31, 32], [0, 33, 64], list(range(64))]
    trees = [category_stump(members, decision_type=decision) for members in sets]
    check_text(model_text(*trees), [*SPECIAL_VALUES, *range(100)])


def test_an_empty_set_alone(check_text):
    check_text(model_text(category_stump([])), SPECIAL_VALUES)


def test_sets_with_thousands_of_members(check_text):
    rng = np.random.default_rng(0)
    trees = [category_stump(rng.choice(9000, 4000, replace=False)) for _ in range(3)]
    check_text(model_text(*trees, category_stump([1_000_000])), [*np.arange(9100.0), 1e6])


@st.composite
def random_trees(draw):
    """Any shape, with one feature read in all the ways at once."""
    n_splits = draw(st.integers(1, 12))
    children = [[-1, -2]]
    for split in range(1, n_splits):
        parent, side = divmod(draw(st.sampled_from(np.flatnonzero(np.ravel(children) < 0))), 2)
        children.append([children[parent][side], ~(split + 1)])
        children[parent][side] = split

    def several(strategy, count=n_splits):
        return draw(st.lists(strategy, min_size=int(count), max_size=int(count)))

    decisions = np.array(several(st.integers(0, 11)))
    thresholds = np.array(several(st.sampled_from(THRESHOLDS) | st.floats(-40, 40)))
    n_sets = sum(decisions % 2)
    thresholds[decisions % 2 == 1] = draw(st.permutations(range(n_sets)))
    bounds = np.cumsum([0, *several(st.integers(1, 2), n_sets)])
    return tree_block(
        num_leaves=n_splits + 1,
        num_cat=n_sets,
        split_feature=several(st.integers(0, 1)),
        threshold=thresholds,
        decision_type=decisions,
        left_child=np.array(children)[:, 0],
        right_child=np.array(children)[:, 1],
        leaf_value=several(st.floats(-1e6, 1e6), n_splits + 1),
        cat_boundaries=bounds if n_sets else None,
        cat_threshold=several(st.integers(0, 2**32 - 1), bounds[-1]) if n_sets else None,
    )


@given(trees=st.lists(random_trees(), min_size=1, max_size=4))
def test_random_trees(trees, check_text):
    check_text(model_text(*trees))


def test_a_very_deep_tree(check_text):
    splits = np.arange(5000)
    chain = tree_block(
        num_leaves=5001,
        split_feature=splits % 2,
        threshold=splits,
        decision_type=0 * splits,
        left_child=~splits,
        right_child=[*splits[1:], ~5000],
        leaf_value=np.arange(5001) / 7,
    )
    check_text(model_text(chain), np.arange(-50.0, 5100, 50))


@pytest.mark.parametrize(
    "number",
    [
        *("inf", "-inf", "Infinity", "nan", "-nan", "1e999", "-1e999", "1e-999", "-1e-999", "-0"),
        *("4.9406564584124654e-324", "2.2250738585072011e-308", "1.7976931348623157e+308"),
        *("9007199254740993", "0.1" + "0" * 400 + "1", "+1.5", "1E3", ".5", "5."),
    ],
    ids=lambda number: number[:25],
)
def test_numbers_are_read_as_lightgbm_reads_them(number, check_text):
    text = model_text(tree_block(threshold=number, leaf_value=[number, "3"]))
    with np.errstate(over="ignore"):
        check_text(text, [*edge_values([float(number)], np.float64), -1e308, np.nan, 1e308])


@pytest.mark.parametrize(
    "objective", [None, "custom", "xentropy", "xentlambda", "huber sqrt", "binary sigmoid:1e-05"]
)
def test_objective_lines(objective, check_text):
    check_text(model_text(tree_block(), version="v2", objective=objective))


def test_optional_lines(check_text):
    lone_leaf = "num_leaves=1\nnum_cat=0\nleaf_value=0.25\n"
    text = model_text(tree_block(decision_type=None), lone_leaf, version=None)
    check_text(text, SPECIAL_VALUES)
    check_text(text.replace("end of trees", "feature importances:\nColumn_0=1"), SPECIAL_VALUES)


@pytest.mark.parametrize(
    "name",
    [
        "lleaves/NYC_taxi",
        "lleaves/airline",
        "lleaves/boston_housing",
        "lleaves/leaf_scan",
        "lleaves/mixed_categorical",
        "lleaves/mtpl2",
        "lleaves/multiclass",
        "lleaves/pure_categorical",
        "lleaves/tiniest_single_tree",
        pytest.param("tl2cgen/model_with_constant_tree", marks=pytest.mark.needs("lightgbm>=4.1")),
        "treelite/toy_categorical_model",
    ],
)
def test_other_projects_files(name):
    path = shared_model(f"{name}.txt")
    booster = lightgbm.Booster(model_file=path)
    rows = hard_rows(booster)
    assert_same_answers(fastforest.load(path), booster, rows)
    assert_same_bits(fastforest.load(booster).predict(rows), booster.predict(rows, num_threads=1))
