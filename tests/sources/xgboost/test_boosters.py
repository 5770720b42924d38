"""Trained boosters give XGBoost's bits on every kernel."""

import numpy as np
import pytest
import xgboost
from scipy import sparse

import fastforest
from support import assert_every_variant_gives, assert_same_bits
from support.xgboost_models import (
    CLASSES,
    TARGETS,
    VERSION,
    X,
    Y,
    assert_same_as_booster,
    booster_of,
    document_of,
    hard_rows,
    matrix,
    train,
    trees_of,
)

POSITIVE = np.exp(Y / 2)
THREE = {"label": CLASSES, "num_class": 3}
VECTORS = {"multi_strategy": "multi_output_tree"}
DART = {"booster": "dart", "rate_drop": 0.5}
OBJECTIVES = {
    "binary:hinge": {"label": Y > 0},
    "binary:logistic": {"label": Y > 0.7},
    "binary:logitraw": {"label": Y > 0.7},
    "count:poisson": {"label": POSITIVE.round()},
    "multi:softmax": THREE,
    "multi:softprob": THREE,
    "rank:map": {"label": Y > 0},
    "rank:ndcg": {"label": CLASSES},
    "rank:pairwise": {"label": CLASSES},
    "reg:absoluteerror": {},
    "reg:gamma": {"label": POSITIVE},
    "reg:linear": {},
    "reg:logistic": {"label": POSITIVE / POSITIVE.max()},
    "reg:pseudohubererror": {},
    "reg:quantileerror": {"quantile_alpha": [0.45, 0.5, 0.55]},
    "reg:squarederror": {"label": 5000 * Y + 1e5},
    "reg:squaredlogerror": {"label": POSITIVE},
    "reg:tweedie": {"label": POSITIVE},
    "survival:aft": {"rows": matrix(X, label_lower_bound=POSITIVE, label_upper_bound=POSITIVE + 1)},
    "survival:cox": {"label": POSITIVE},
}
if VERSION >= (3, 3):
    OBJECTIVES["reg:expectileerror"] = {"expectile_alpha": [0.1, 0.5, 0.9]}

SHAPES = {
    "plain": {},
    "exact": {"tree_method": "exact"},
    "pruned, with dead nodes": {"tree_method": "exact", "gamma": 8, "max_depth": 6},
    "approx": {"tree_method": "approx"},
    "deep": {"max_depth": 0, "grow_policy": "lossguide", "min_child_weight": 0, "reg_lambda": 0},
    "only leaves": {"gamma": 1e9},
    "one row": {"rows": X[:1], "label": Y[:1]},
    "dart": DART,
    "dart, multiclass": DART | THREE | {"objective": "multi:softprob"},
    "forest": {"num_parallel_tree": 3, "subsample": 0.5},
    "forest, multiclass": {"num_parallel_tree": 2, "objective": "multi:softprob"} | THREE,
    "multi-output": {"label": TARGETS},
    "multi-label": {"label": TARGETS > 0, "objective": "binary:logistic"},
    "vector leaves": {"label": TARGETS} | VECTORS,
    "vector leaves, softprob": {"objective": "multi:softprob"} | THREE | VECTORS,
    "vector leaves, softmax": {"objective": "multi:softmax"} | THREE | VECTORS,
}


@pytest.mark.parametrize("base", [{}, {"base_score": 0.3}], ids=["fitted base", "given base"])
@pytest.mark.parametrize("objective", OBJECTIVES)
def test_objective(objective, base):
    booster = train(objective=objective, **OBJECTIVES[objective], **base)
    assert_same_as_booster(fastforest.load(booster), booster, hard_rows(booster))


@pytest.mark.parametrize("shape", SHAPES)
def test_shape_of_model(shape):
    booster = train(**SHAPES[shape])
    predictor, rows = fastforest.load(booster), hard_rows(booster)
    assert_same_as_booster(predictor, booster, rows)
    assert_every_variant_gives(predictor, rows[:1], booster.predict(matrix(rows[:1])))


@pytest.mark.parametrize("shape", SHAPES)
def test_range_of_iterations_and_base_margin(shape):
    booster = train(**SHAPES[shape])
    predictor = fastforest.load(booster)
    expected = booster.predict(matrix(X), iteration_range=(1, 4))
    assert_every_variant_gives(predictor, X, expected, start_iteration=1, num_iteration=3)
    margins = np.random.default_rng(0).normal(size=predictor.predict(X, raw_score=True).shape)
    expected = booster.predict(matrix(X, base_margin=margins))
    assert_every_variant_gives(predictor, X, expected, base_margin=margins)


def test_no_trees():
    booster = train(rounds=0, objective="binary:logistic", label=Y > 0, base_score=0.3)
    assert_every_variant_gives(fastforest.load(booster), X, booster.predict(matrix(X)))


def test_slice_of_a_booster():
    booster = train(rounds=6, **SHAPES["dart, multiclass"])[2:6:2]
    assert_same_as_booster(fastforest.load(booster), booster, X)


@pytest.mark.needs("xgboost>=2.0")
def test_vector_leaves_after_plain_ones():
    parameters = {"nthread": 1, "max_depth": 3} | VECTORS
    booster = xgboost.train(parameters, matrix(X, TARGETS), 2, xgb_model=train(label=TARGETS))
    assert (
        len({tree["tree_param"]["size_leaf_vector"] for tree in trees_of(document_of(booster))}) > 1
    )
    assert_every_variant_gives(fastforest.load(booster), X, booster.predict(matrix(X)))


@pytest.mark.parametrize("objective", ["binary:logistic", "count:poisson", "multi:softprob"])
def test_extreme_margins(objective):
    booster = train(objective=objective, **OBJECTIVES[objective])
    predictor = fastforest.load(booster)
    shape = predictor.predict(X).shape
    margins = np.random.default_rng(0).choice([-1e30, -104, -89, -88, -17, 17, 88, 89, 1e30], shape)
    expected = booster.predict(matrix(X, base_margin=margins))
    assert_every_variant_gives(predictor, X, expected, base_margin=margins)


@pytest.mark.parametrize("base_score", [1e-9, 1e-6, 0.5, 1 - 1e-7])
def test_extreme_base_probability(base_score):
    booster = train(objective="binary:logistic", label=Y > 0, base_score=base_score)
    assert_same_as_booster(fastforest.load(booster), booster, X)


def test_float64_is_rounded_before_it_is_compared():
    booster = train()
    assert_same_as_booster(fastforest.load(booster), booster, hard_rows(booster, np.float64))


@pytest.mark.parametrize("threshold", [0.0, -0.0, 1e-45, -1e-45, 3.4028235e38, np.inf, -np.inf])
def test_extreme_thresholds_and_infinite_input(threshold):
    document = document_of(train(rounds=1, max_depth=1))
    trees_of(document)[0]["split_conditions"][0] = threshold
    booster = booster_of(document)
    values = np.array([0, 1e-50, 1e-45, 3e-45, 3.4028235e38, 1e39, np.inf, np.nan])
    rows = np.repeat(np.append(values, -values)[:, None], X.shape[1], axis=1)
    assert_every_variant_gives(fastforest.load(booster), rows, booster.inplace_predict(rows))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_matrix, sparse.csr_array])
def test_absent_sparse_entries_are_missing_and_stored_zeros_are_not(form):
    booster, rows = train(), form(X)
    rows.data[::7] = 0
    predictor = fastforest.load(booster)
    assert_same_as_booster(predictor, booster, rows)
    assert not np.array_equal(predictor.predict(rows), predictor.predict(rows.toarray()))


def test_shapes_of_input():
    booster = train(**SHAPES["multi-output"])
    predictor = fastforest.load(booster)
    assert_same_bits(predictor.predict(X[:0]), np.empty((0, 3), np.float32))
    assert_same_bits(predictor.predict(X.tolist()), booster.inplace_predict(X))
    with pytest.raises(ValueError, match="X has 4 features"):
        predictor.predict(X[:, :4])
    with pytest.raises(ValueError, match="Expected 2D array"):
        predictor.predict(X[0])
    with pytest.raises(TypeError, match="X is a DMatrix"):
        predictor.predict(matrix(X))


@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic", "multi:softmax"])
def test_a_plain_row_goes_straight_to_the_engine(objective, monkeypatch):
    booster = train(objective=objective, **OBJECTIVES[objective])
    predictor = fastforest.load(booster)
    monkeypatch.delattr("fastforest._inputs.Reader.read")
    assert_same_bits(predictor.predict(X[:1]), booster.inplace_predict(X[:1]))


def test_a_linear_booster_is_refused_by_name():
    with pytest.raises(ValueError, match="the booster 'gblinear' is not supported"):
        fastforest.load(train(booster="gblinear"))


def test_other_objects_are_refused_by_name():
    with pytest.raises(TypeError, match="DMatrix is not a supported model"):
        fastforest.load(matrix(X))
