"""One-hot tests, target statistics and their combinations, and the hashes that they go by."""

import catboost
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from scipy import sparse

import fastforest
from fastforest._model.lookups import TermKind
from fastforest._predictor import model_of
from support.catboost_models import (
    CATEGORICAL,
    TREE_KINDS,
    assert_same,
    fit,
    frame,
    new_frame,
    raw_scores,
    with_combinations,
)

X, y = frame()
ROWS = new_frame()


def assert_agrees(model, folder, rows=ROWS, formats=("cbm", "json")):
    expected = raw_scores(model, rows)
    for name in formats:
        model.save_model(str(folder / name), format=name)
    fastforest.load(model).save(folder / "saved")
    for source in (model, *(folder / name for name in (*formats, "saved"))):
        predictor = fastforest.load(source)
        assert_same(predictor.predict(rows, raw_score=True), expected)
        for row in range(3):
            one = predictor.predict(rows[row : row + 1], raw_score=True)
            assert_same(one, expected[row : row + 1])
        np.testing.assert_array_equal(predictor.apply(rows), model.calc_leaf_indexes(rows))


@pytest.mark.parametrize("grow_policy", TREE_KINDS)
def test_combinations(grow_policy, tmp_path):
    model = with_combinations(grow_policy)
    assert_agrees(model, tmp_path, new_frame(1100))
    kinds = set(model_of(fastforest.load(model)).forest.lookups.term_kinds.tolist())
    assert grow_policy != "SymmetricTree" or kinds == set(TermKind)


@pytest.mark.parametrize(
    "statistic",
    [
        "Borders:TargetBorderCount=3:Prior=0.3:Prior=-1",
        "Buckets:TargetBorderCount=4",
        "BinarizedTargetMeanValue:TargetBorderCount=6",
        "Counter:Prior=0.5",
        "Borders:CtrBorderCount=255",
    ],
)
def test_each_kind_of_statistic(statistic, tmp_path):
    kinds = {"simple_ctr": [statistic], "combinations_ctr": [statistic], "max_ctr_complexity": 2}
    assert_agrees(fit(CatBoostRegressor, X, y, cat_features=CATEGORICAL, **kinds), tmp_path)


def test_statistics_of_several_classes(tmp_path):
    options = {"cat_features": CATEGORICAL, "max_ctr_complexity": 2, "counter_calc_method": "Full"}
    labels = (y // 3).astype(int)
    held_out = {"eval_set": (ROWS, labels[: len(ROWS)]), "use_best_model": False}
    assert_agrees(fit(CatBoostClassifier, X, labels, held_out, **options), tmp_path)


def test_one_hot_only_and_no_numbers(tmp_path):
    model = fit(CatBoostRegressor, X[CATEGORICAL], y, cat_features=CATEGORICAL, one_hot_max_size=99)
    assert_agrees(model, tmp_path, ROWS[CATEGORICAL])


def two_target_settings():
    statistics = ["Borders:TargetBorderCount=1", "Borders:TargetBorderCount=4"]
    return fit(CatBoostRegressor, X, y, cat_features=CATEGORICAL, simple_ctr=statistics)


def summed():
    halves = (slice(200), slice(200, None))
    parts = [fit(CatBoostRegressor, X[half], y[half], cat_features=CATEGORICAL) for half in halves]
    return catboost.sum_models(parts)


def continued():
    first = fit(CatBoostRegressor, X[:200], y[:200], cat_features=CATEGORICAL)
    return fit(CatBoostRegressor, X, y, {"init_model": first}, cat_features=CATEGORICAL)


def test_a_model_that_continues_another(tmp_path):
    assert_agrees(continued(), tmp_path)


def two_targets(kind=CatBoostRegressor, loss="MultiRMSE"):
    targets = np.c_[y > 0, y > 1].astype(int)
    return fit(kind, X, targets, cat_features=CATEGORICAL, loss_function=loss)


def two_labels():
    return two_targets(CatBoostClassifier, "MultiLogloss")


@pytest.mark.parametrize("make", [two_target_settings, summed, two_targets, two_labels])
def test_tables_that_only_a_cbm_file_keeps_apart(make, tmp_path):
    model = make()
    assert_agrees(model, tmp_path, formats=["cbm"])
    model.save_model(str(tmp_path / "model.json"), format="json")
    with pytest.raises(ValueError, match=r"lost tables.*save the model as \.cbm"):
        fastforest.load(tmp_path / "model.json")


def test_text_of_every_length_and_integers_have_catboost_s_hashes():
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abcdefgh"), size)) for size in range(200)]
    whole = [0, -1, 7, 2**31, -(2**63), 2**63 - 1]
    values = [*texts, "åø€😀", *whole]
    rows = np.array(values, object)[:, None]
    trained = np.concatenate([rows, rows, np.arange(1000, 1100).astype(object)[:, None]])
    is_twice = np.arange(len(trained)) < 2 * len(rows)
    model = fit(
        CatBoostRegressor, trained, is_twice * 1.0, cat_features=[0], simple_ctr=["Counter"]
    )
    assert np.all(model.predict(rows) != model.predict([["never seen"]]))
    predictor = fastforest.load(model)
    assert_same(predictor.predict(rows), model.predict(rows))
    for integers in (np.array(whole), np.array([0, 7], np.uint64), np.int8([-1, 7])):
        assert_same(predictor.predict(integers[:, None]), model.predict(rows[: len(integers)]))


@pytest.mark.parametrize(
    "convert",
    [
        lambda rows: rows.astype(dict.fromkeys(CATEGORICAL, "category")),
        lambda rows: rows.astype({"town": object, "size": "string", "code": "Int64"}),
        lambda rows: rows.astype({"code": str, "flag": np.uint8}),
        lambda rows: rows[rows.columns[::-1]].assign(extra=1.5),
        lambda rows: rows.to_numpy(),
        lambda rows: rows.to_numpy().tolist(),
        lambda rows: rows.assign(flag=rows.flag * 1).to_numpy().astype(str),
        lambda rows: rows.assign(town=rows.town.map(str.encode)),
        lambda rows: rows.astype(object).astype({"noise": str}),
        lambda rows: rows.to_dict("records"),
        lambda rows: rows.to_dict("list"),
        pl.from_pandas,
        lambda rows: pl.from_pandas(rows).cast({"town": pl.Categorical}),
        lambda rows: pa.Table.from_pandas(rows, preserve_index=False),
    ],
)
def test_categories_are_matched_by_value(convert):
    model = with_combinations()
    got = fastforest.load(model).predict(convert(ROWS), raw_score=True)
    assert_same(got, raw_scores(model, ROWS))


def test_a_sparse_matrix_of_integers_holds_categories_too():
    rows = np.random.default_rng(0).integers(0, 4, (200, 3))
    model = fit(CatBoostRegressor, rows, (rows == 0).sum(axis=1), cat_features=[0, 2])
    predictor = fastforest.load(model)
    assert_same(predictor.predict(sparse.csc_matrix(rows)), model.predict(rows))
    with pytest.raises(ValueError, match="text or integers"):
        predictor.predict(sparse.csr_matrix(rows * 1.0))


def test_features_that_were_dropped_need_no_column():
    model = fit(CatBoostRegressor, X.assign(x=0.0, size="S"), y, cat_features=CATEGORICAL)
    expected = model.predict(ROWS)
    model.drop_unused_features()
    predictor = fastforest.load(model)
    for rows in (ROWS, ROWS.drop(columns="x"), ROWS.to_dict("records"), ROWS.to_numpy()):
        assert_same(predictor.predict(rows), expected)


def test_a_pool_is_refused_with_advice():
    with pytest.raises(TypeError, match=r"X is a Pool\. Pass the array"):
        fastforest.load(with_combinations()).predict(catboost.Pool(ROWS, cat_features=CATEGORICAL))


@pytest.mark.parametrize("cell", [1.0, np.nan, None, pd.NA, pd.Timestamp(0)])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_what_catboost_cannot_hash_is_refused(cell, dtype):
    rows = ROWS[:2].assign(town=pd.Series(["Oslo", cell], dtype=object).astype(dtype))
    with pytest.raises(ValueError, match=r"'town'.*text or integers"):
        fastforest.load(with_combinations()).predict(rows)


@pytest.mark.parametrize(
    "convert", [np.asarray, lambda rows: pd.DataFrame(rows, columns=X.columns)]
)
def test_floats_are_never_taken_for_hashes(convert):
    with pytest.raises(ValueError, match="text or integers"):
        fastforest.load(with_combinations()).predict(convert(np.ones((2, 6))))
