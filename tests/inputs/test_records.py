import collections
import decimal
import json
import types

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import ensemble, linear_model

import fastforest
from support import assert_same_bits, towns
from support.towns import make_frame, target, to_records

FRAME = make_frame(1, 30)
RECORDS = to_records(FRAME)
GOOD = {"age": 41.5, "home town": "Oslo", "visits": 2, "size": 20, "member": True}


@pytest.fixture(scope="module", params=["lightgbm", "histogram"])
def model(request):
    return towns.fitted(request.param)


@pytest.fixture(scope="module")
def predictor(model):
    return fastforest.load(model, n_jobs=1)


def structured(records):
    dtypes = ["f8", "O", "i2", "O", "?"]
    rows = [tuple(np.nan if v is None else v for v in record.values()) for record in records]
    return np.array(rows, list(zip(FRAME, dtypes, strict=True)))


def by_column(records, wrap=list):
    return {key: wrap([record[key] for record in records]) for key in records[0]}


BATCHES = {
    "list": list,
    "tuple": tuple,
    "json": lambda records: json.loads(json.dumps(records, sort_keys=True)),
    "extra keys": lambda records: [{"id": [1], **record, 7: {}} for record in records],
    "mappings": lambda records: list(map(types.MappingProxyType, records)),
    "objects": lambda records: np.array(records),
    "series": lambda records: [pd.Series(record) for record in records],
    "structured": structured,
    "rows of a structured array": lambda records: list(structured(records)),
    "lists": by_column,
    "pandas columns": lambda records: by_column(records, pd.Series),
    "nullable columns": lambda records: by_column(records, pd.array),
    "polars columns": lambda records: by_column(records, pl.Series),
    "arrow columns": lambda records: by_column(records, pa.array),
    "category columns": lambda records: dict(FRAME.items()),
}


@pytest.mark.parametrize("convert", BATCHES.values(), ids=BATCHES)
def test_records_mean_what_a_frame_does(model, predictor, convert):
    assert_same_bits(predictor.predict(convert(RECORDS)), model.predict(FRAME))


@pytest.mark.parametrize("kind", [dict, collections.OrderedDict, collections.UserDict, pd.Series])
def test_one_record_is_a_batch_of_one(model, predictor, kind):
    answers = [predictor.predict(kind(record)) for record in RECORDS]
    assert_same_bits(np.array(answers), model.predict(FRAME)[:, None])


def test_rows_of_frames_and_structured_arrays(model, predictor):
    expected = model.predict(FRAME)
    for row in range(5):
        for record in (FRAME.iloc[row], structured(RECORDS)[row]):
            assert_same_bits(predictor.predict(record), expected[row : row + 1])


@pytest.mark.parametrize(
    ("key", "values"),
    [
        (
            "age",
            [41, np.int8(41), np.float32(41), np.float64(41), decimal.Decimal(41), np.array(41)],
        ),
        ("size", [20, 20.0, np.uint64(20), np.float32(20), decimal.Decimal(20), "20"]),
        ("home town", ["Oslo", np.str_("Oslo")]),
        ("member", [True, np.True_, 1]),
        ("age", [None, np.nan, pd.NA, np.float32("nan")]),
        ("size", [None, np.nan, pd.NA, 25, 2**70]),
        ("home town", [None, np.nan, pd.NA, pd.NaT, "Bergen", "\ud800"]),
    ],
)
def test_values_of_any_type(predictor, key, values):
    answers = predictor.predict([GOOD | {key: value} for value in values])
    assert len(set(answers)) == 1


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("age", "old", "holds 'old': expected a number"),
        ("age", 1j, "expected a real number"),
        ("visits", [1, 2], r"holds \[1, 2\]: expected a number"),
        ("visits", object(), "expected a number"),
        ("home town", 3, r"holds numbers \(3, in record 2\): expected text"),
        ("home town", {"name": "Oslo"}, "expected one category"),
        ("home town", b"Oslo", "expected a category such as"),
        ("size", "large", "holds 'large': expected a"),
    ],
)
def test_a_bad_value_is_named(predictor, key, value, words):
    with pytest.raises((TypeError, ValueError), match=f"^Key '{key}' (?=.*record 2).*{words}"):
        predictor.predict([GOOD, GOOD, GOOD | {key: value}])
    with pytest.raises((TypeError, ValueError), match=f"'{key}'"):
        predictor.predict(GOOD | {key: value})
    with pytest.raises((TypeError, ValueError), match=f"(?i)(?=.*row 1).*'{key}'"):
        predictor.predict(by_column([GOOD, GOOD | {key: value}]))


def test_absent_keys_are_named(predictor):
    lacking = {key: value for key, value in GOOD.items() if key not in ("visits", "member")}
    with pytest.raises(ValueError, match="Record 1 lacks the keys 'visits', 'member'"):
        predictor.predict([GOOD, lacking])
    with pytest.raises(ValueError, match="X lacks the keys 'visits', 'member'"):
        predictor.predict(by_column([lacking]))
    with pytest.raises(ValueError, match="Record 0 lacks the keys 'age'"):
        predictor.predict({})
    filling = collections.defaultdict(float, lacking)
    with pytest.raises(ValueError, match="lacks the keys"):
        predictor.predict(filling)
    assert filling == lacking


def test_bad_shapes(predictor):
    with pytest.raises(TypeError, match="Record 1 is None: expected a dict"):
        predictor.predict([GOOD, None])
    with pytest.raises(ValueError, match=r"Key 'size' of X: expected 2 rows .* not 1"):
        predictor.predict(by_column([GOOD, GOOD]) | {"size": [10]})
    with pytest.raises(TypeError, match="Key 'home town' of X: expected a column"):
        predictor.predict(by_column([GOOD] * 4) | {"home town": "Oslo"})
    with pytest.raises(ValueError, match="has the key 'age' more than once"):
        predictor.predict(pd.concat([pd.Series(GOOD), pd.Series({"age": 3})]))


def test_every_method_takes_records():
    X, y = make_frame(0).drop(columns=["home town", "size"]).fillna(0), target(make_frame(0)) > 14
    forest = ensemble.RandomForestClassifier(3, max_depth=3, random_state=0).fit(X, y)
    predictor, wrapper = fastforest.load(forest), fastforest.accelerate(forest)
    shared = ["predict", "apply", "predict_per_tree", "shap_values"]
    methods = [getattr(predictor, name) for name in (*shared, "classify")]
    methods += [getattr(wrapper, name) for name in (*shared, "predict_proba")]
    records = to_records(X[:3])
    for method in methods:
        np.testing.assert_array_equal(method(records), method(X[:3]))
        np.testing.assert_array_equal(method(by_column(records)), method(X[:3]))
        np.testing.assert_array_equal(method(records[0]), method(X[:1]))
    assert wrapper.score(records, y[:3]) == forest.score(X[:3], y[:3])
    for given in (records, by_column(records)):
        result = predictor.tune(given, batch_sizes=[2], budget=0.01, repeat=1, warmup=0, n_tries=1)
        assert {row["batch_size"] for row in result.trials} == {2}


def test_what_the_source_refuses_is_named_by_key():
    X, y = make_frame(0)[["age", "visits"]].fillna(0), target(make_frame(0))
    init = linear_model.LinearRegression()
    model = ensemble.GradientBoostingRegressor(n_estimators=2, init=init).fit(X, y)
    predictor = fastforest.load(model)
    assert_same_bits(predictor.predict(to_records(X[:5])), model.predict(X[:5]))
    for value, words in [
        (None, "NaN"),
        (np.nan, "NaN"),
        (1e300, "infinity"),
        (10**400, "infinity"),
    ]:
        with pytest.raises(ValueError, match=f"Key 'visits' of record 0 .*{words}"):
            predictor.predict({"age": 1, "visits": value})


def test_a_model_without_names_takes_positions(fitted, numbers):
    pair = fitted("forest")
    for keys in (range(4), "0123"):
        pair.check(dict(zip(keys, numbers[0], strict=True)), like=numbers[:1])
    pair.check(np.rec.fromarrays(numbers.T), like=numbers)
    with pytest.raises(ValueError, match="has no feature names"):
        pair.predict(dict(zip("abcd", numbers[0], strict=True)))
