"""Categories that are neither ASCII text nor small numbers, and those that training did not see."""

import datetime
import decimal
import json
import pickle
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from xgboost import XGBRegressor

import fastforest
from support import assert_same_bits, towns
from support.towns import fit_histogram, to_records
from support.versions import has, require

CODES = np.arange(60) % 4
DAYS = pd.date_range("2020-01-30", periods=4)
KINDS = {
    "intervals": pd.cut([0, 1], 4).categories,
    "intervals of time": pd.interval_range(DAYS[0], periods=4, closed="left"),
    "timestamps": DAYS,
    "nanoseconds": DAYS.as_unit("ns") + pd.Timedelta(1),
    "zoned timestamps": DAYS.tz_localize("Europe/Oslo"),
    "dates": DAYS.date,
    "times": [datetime.time(hour) for hour in range(4)],
    "durations": DAYS - DAYS[0],
    "months": pd.period_range("2020-01", periods=4, freq="M"),
    "decimals": [decimal.Decimal(f"0.{digit}") for digit in range(4)],
    "bytes": [b"a", b"b", b"c", b"\xff"],
}
IN_JSON = ["intervals", "timestamps", "zoned timestamps", "dates", "times", "months"]
IN_ARROW = [
    "timestamps",
    "nanoseconds",
    "zoned timestamps",
    "dates",
    "times",
    "durations",
    "decimals",
]


def frame_of(categories, codes=CODES):
    return pd.DataFrame({"x": 1.0, "kind": pd.Categorical.from_codes(codes, categories)})


@pytest.mark.parametrize("kind", KINDS)
def test_categories_of_any_type(kind, tmp_path):
    if kind == "durations":
        require("scikit-learn<1.10")  # Its encoder fails on them.
    X = frame_of(KINDS[kind])
    model = fit_histogram(X, CODES * 3 % 4)
    fastforest.load(model).save(tmp_path / "model")
    predictor, expected = fastforest.load(tmp_path / "model"), model.predict(X)
    assert len(set(expected)) == 4
    assert predictor.categories == {"kind": tuple(KINDS[kind])}
    plain = X.astype({"kind": X["kind"].cat.categories.dtype})
    reordered = X.assign(kind=X["kind"].cat.reorder_categories(KINDS[kind][::-1]))
    for rows in (X, plain, reordered, to_records(X)):
        assert_same_bits(predictor.predict(rows), expected)
    if kind in IN_ARROW:
        table = pa.table(plain)
        encoded = table.set_column(1, "kind", table["kind"].dictionary_encode())
        assert_same_bits(predictor.predict(table), expected)
        assert_same_bits(predictor.predict(encoded), expected)
    listed = json.loads(json.dumps(predictor.describe()))["inputs"][1]["categories"]
    if kind in IN_JSON:
        assert_same_bits(predictor.predict({"x": [1] * 4, "kind": listed}), expected[:4])
    with pytest.raises((TypeError, ValueError), match="expected a category"):
        predictor.predict({"x": 1, "kind": 0.25 if kind != "decimals" else "a"})


@pytest.mark.parametrize("kind", ["dates", "timestamps", "zoned timestamps", "months", "intervals"])
def test_missing_values_among_them(kind, tmp_path):
    codes = np.arange(60) % 5 - 1
    X = frame_of(KINDS[kind], codes)
    model = fit_histogram(X, codes * 3 % 5)
    fastforest.load(model).save(tmp_path / "model")
    for rows in (X, to_records(X)):
        assert_same_bits(fastforest.load(tmp_path / "model").predict(rows), model.predict(X))


def test_none_as_a_category_is_not_nan():
    X = pd.DataFrame({"kind": pd.Series(["a", None, np.nan, "b"] * 15, dtype=object)})
    model = HistGradientBoostingRegressor(
        max_iter=3, categorical_features=["kind"], min_samples_leaf=2
    )
    model.fit(X, CODES * 3 % 4)
    for rows in (X, X.astype("category")):
        assert_same_bits(fastforest.load(model).predict(rows), model.predict(rows))


@pytest.mark.parametrize("null_in_training", [False, True])
@pytest.mark.parametrize("dtype", ["category", "Int64"])
def test_huge_integers_beside_a_null(null_in_training, dtype):
    values = [2**60, 2**60 + 1, 2**60 + 1024, 2**60 + 1025]
    whole, holed = (frame_of(values, np.append(CODES, last)) for last in (0, -1))
    model = fit_histogram(holed if null_in_training else whole, np.append(CODES * 3 % 4, 9))
    for X in (whole, holed):
        rows = X.assign(kind=pd.array([each["kind"] for each in to_records(X)], "Int64"))
        rows = rows if dtype == "Int64" else X
        assert_same_bits(fastforest.load(model).predict(rows), model.predict(rows))


def fit_xgboost(X):
    return XGBRegressor(n_estimators=4, enable_categorical=True, n_jobs=1).fit(X, CODES * 3 % 4)


@pytest.mark.needs("xgboost>=3.1")
@pytest.mark.parametrize(
    "names", [["Lima", "Oslo", "São Paulo", "Zürich"], ["Évora", "Köln", "Lima", "Bergen"]]
)
def test_xgboosts_garbled_text(names, tmp_path):
    X = frame_of(names)
    polars = pl.from_pandas(X).cast({"kind": pl.String})
    for trained_on in (X, polars.cast({"kind": pl.Enum(names)})):
        model = fit_xgboost(trained_on)
        fastforest.load(model).save(tmp_path / "model")
        predictor, expected = fastforest.load(tmp_path / "model"), model.predict(trained_on)
        reordered = X.assign(kind=X["kind"].cat.reorder_categories(names[::-1]))
        for rows in (X, reordered, polars, to_records(X)):
            assert_same_bits(predictor.predict(rows), expected)
        with pytest.raises(ValueError, match="unseen in training: 'Rio'"):
            predictor.predict({"x": 1, "kind": "Rio"})


@pytest.mark.needs("xgboost>=3.1")
def test_text_that_xgboost_lost_wholly():
    X = frame_of(["東京", "大阪", "京都", "札幌"])
    model = fit_xgboost(X)
    predictor, expected = fastforest.load(model), model.predict(X)
    assert_same_bits(predictor.predict(X), expected)
    assert_same_bits(predictor.predict({"x": 1, "kind": "東京"}), expected[:1])
    if not has("xgboost>=3.4"):
        with pytest.raises(ValueError, match="cannot be matched by value"):
            predictor.predict({"x": 1, "kind": "札幌"})


@pytest.mark.needs("xgboost>=3.1")
def test_names_that_xgboost_confuses():
    X, plain = frame_of(["éa", "éb", "éc", "éd"]), frame_of(list("abcd"))
    model = fit_xgboost(X)
    with nullcontext() if has("xgboost>=3.4") else pytest.warns(match="scores one as the other"):
        predictor = fastforest.load(model)
    assert_same_bits(predictor.predict(X), fit_xgboost(plain).predict(plain))


@pytest.mark.needs("xgboost>=3.1")
def test_unseen_categories_can_be_missing(tmp_path):
    model, new = fit_xgboost(frame_of(list("abcd"))), [{"x": 1, "kind": "e"}, {"x": 1, "kind": "a"}]
    expected = model.predict(frame_of(list("abcd"), [-1, 0]))
    with pytest.raises(ValueError, match="unseen in training: 'e', in record 0"):
        fastforest.load(model).predict(new)
    fastforest.load(model, unseen_categories="missing").save(tmp_path / "model")
    wrapper = fastforest.FastForestRegressor(model, unseen_categories="missing")
    for lenient in (fastforest.load(tmp_path / "model"), pickle.loads(pickle.dumps(wrapper))):
        assert_same_bits(lenient.predict(new), expected)
        assert_same_bits(lenient.predict(pd.DataFrame(new)), expected)
    assert clone(wrapper).unseen_categories == "missing"
    with pytest.raises(ValueError, match="unseen in training"):
        wrapper.set_params(unseen_categories=None).predict(new)


@pytest.mark.parametrize("library", ["lightgbm", "histogram"])
@pytest.mark.parametrize(("key", "value"), [("home town", "Bergen"), ("size", 25)])
def test_unseen_categories_can_be_errors(library, key, value, tmp_path):
    model, X = towns.fitted(library), towns.make_frame(1, 20)
    fastforest.load(fastforest.load(model), unseen_categories="error").save(tmp_path / "model")
    predictor = fastforest.load(tmp_path / "model")
    assert_same_bits(predictor.predict(X), model.predict(X))
    X[key] = pd.Categorical([None] * 19 + [value])
    for rows in (X, to_records(X)):
        with pytest.raises(ValueError, match=f"'{key}' holds categories unseen .*{value}.* 19"):
            predictor.predict(rows)
    with pytest.raises(ValueError, match="unseen_categories must be"):
        fastforest.load(model, unseen_categories="ignore")


@pytest.mark.needs("xgboost>=3.1")
@pytest.mark.parametrize("kind", ["bytes", "other bytes", "tuples"])
def test_what_xgboost_stores_as_text(kind, tmp_path):
    if kind == "tuples":
        require("xgboost<3.4")  # Later ones refuse them.
    values = {
        "bytes": [b"a", b"bb", b"c", b"dd"],
        "other bytes": [b"\xff\xfe", b"b", b"c", b"dd"],
        "tuples": [("a", "b"), ("a",), ("c", "d"), ("e", "f")],
    }[kind]
    X = frame_of(pd.Index(values, tupleize_cols=False))
    model = fit_xgboost(X)
    fastforest.load(model).save(tmp_path / "model")
    predictor, expected = fastforest.load(tmp_path / "model"), model.predict(X)
    assert len(set(expected)) == 4
    assert_same_bits(predictor.predict(X), expected)
    reordered = X.assign(kind=X["kind"].cat.reorder_categories(X["kind"].cat.categories[::-1]))
    for rows in (reordered, to_records(X)):
        if has("xgboost>=3.4"):
            assert_same_bits(predictor.predict(rows), expected)
        else:
            with pytest.raises((TypeError, ValueError), match="'kind'"):
                predictor.predict(rows)
