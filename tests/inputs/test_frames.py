import datetime
import decimal
import types

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fastforest._inputs import columns
from support.towns import fit_lightgbm

NAMES = ("a", "b c", "d", "é")
LIBRARIES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "pyarrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "batch": lambda frame: pa.RecordBatch.from_pandas(frame, preserve_index=False),
}


@pytest.fixture(params=LIBRARIES)
def convert(request):
    return LIBRARIES[request.param]


@pytest.fixture
def frame(numbers):
    return pd.DataFrame(numbers, columns=NAMES)


def with_dtypes(frame, *dtypes):
    return frame.astype(dict(zip(frame.columns, dtypes, strict=True)))


@pytest.mark.parametrize("n_rows", [1, 200, 9000])
@pytest.mark.parametrize(
    "dtypes", [["f8"] * 4, ["i4"] * 4, ["f4", "f8", "f4", "f8"], ["u1", "f4", "?", "i8"]]
)
def test_numeric_columns(fitted, source, frame, convert, dtypes, n_rows):
    X = with_dtypes(frame.sample(n_rows, replace=True, random_state=0), *dtypes)
    fitted(source, NAMES).check(convert(X), like=X)


@pytest.mark.parametrize(
    "dtypes",
    [
        ["Int64", "Float32", "boolean", "UInt8"],
        ["int32[pyarrow]", "double[pyarrow]", "bool[pyarrow]", "f8"],
    ],
)
def test_nulls_are_missing(pair_type, source, frame, convert, dtypes):
    frame["d"] = frame["d"].clip(upper=1)
    holes = np.random.default_rng(0).random(frame.shape) < 0.2
    floats = frame.mask(holes)
    pair = pair_type.fit(source, floats, floats.fillna(-20) @ [1, 2, 9, 4])
    X = with_dtypes(frame, *dtypes).mask(holes)
    pair.check(convert(X), like=floats)
    many = np.arange(9000) % len(X)
    pair.check(convert(X.iloc[many]), like=floats.iloc[many])


def test_several_chunks_and_chunks(fitted, frame):
    pair, X = fitted("lightgbm", NAMES), with_dtypes(frame, "f8", "i2", "f4", "Int64")
    pair.check(pd.concat([X] * 400))
    pair.check(pl.concat([pl.from_pandas(X)] * 400, rechunk=False)[3:])
    pair.check(pa.concat_tables([pa.table(X)] * 400)[3:])


def test_wide_frame_of_several_blocks(pair_type):
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (600, 1100))).astype({5: "f4"})
    pair_type.fit("forest", X[:20], X[:20].sum(axis=1)).check(X)


def test_pandas_views(fitted, source, frame):
    pair = fitted(source)
    for X in (frame[::-2], frame.iloc[:, ::-1], frame.iloc[:, [2, 0, 3, 1]], frame.T.T):
        pair.check(X)
    frame.insert(0, "first", frame.pop("d"))
    pair.check(frame)
    pair.check(frame.astype(pd.SparseDtype(float, 0)), like=frame)
    pair.check(frame.astype(">f8"), like=frame)


def test_without_pandas_internals(fitted, frame, monkeypatch):
    blocks_of = columns.blocks_of
    monkeypatch.setattr(
        columns, "blocks_of", lambda frame: blocks_of(types.SimpleNamespace(items=frame.items))
    )
    for last in ("f8", "Int64", "category"):
        fitted("forest", NAMES).check(with_dtypes(frame, "f8", "i4", "f4", last))


def test_text_and_decimals_that_are_numbers(fitted, frame, convert):
    frame["a"] = frame["a"].astype(str)
    frame["d"] = frame["d"].map(decimal.Decimal)
    fitted("forest", NAMES).check(convert(frame))
    with pytest.raises(ValueError, match=r"must be int, float or bool, but X has a: .*, d: "):
        fitted("lightgbm", NAMES).predict(convert(frame))


def test_text_is_refused_by_column(fitted, frame, convert):
    X = convert(frame.assign(d="text"))
    fitted("forest", NAMES).check_error(X, "could not convert string to float")
    with pytest.raises(ValueError, match="column 'd'"):
        fitted("forest", NAMES).predict(X)


def test_dates(fitted, frame):
    pair, days = fitted("forest", NAMES), pl.from_pandas(frame).cast({"d": pl.Int32})
    pair.check(days.cast({"d": pl.Date}))
    pair.check(frame.astype(int).astype("M8[s]"))
    mixed = frame.assign(d=datetime.datetime(2020, 1, 1))
    pair.check_error(mixed, None)
    with pytest.raises(ValueError, match="must be int, float or bool, but X has d: datetime64"):
        fitted("lightgbm", NAMES).predict(mixed)


def test_bad_frames(fitted, frame, convert):
    fitted("forest").check_error(convert(frame.iloc[:, :3]), "X has 3 features")
    fitted("forest").check_error(convert(frame[:0]), "0 sample")
    fitted("forest").check_error(convert(frame.assign(d=np.inf)), "infinity")
    fitted("boosting").check_error(convert(frame.assign(d=np.nan)), "contains NaN")
    with pytest.raises((ValueError, TypeError), match=r"sequence|list|several values"):
        fitted("forest").predict(convert(frame.assign(d=[[1, 2]] * len(frame))))
    assert fitted("lightgbm").predict(convert(frame[:0])).shape == (0,)


def test_complex_and_lazy_frames(fitted, frame):
    fitted("forest").check_error(frame.assign(d=1j), "Complex data not supported")
    with pytest.raises(TypeError, match="collect"):
        fitted("forest").predict(pl.from_pandas(frame).lazy())


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        (["a", "d", "b c", "é"], "same order as they were in fit.\n- column 1 is d, but was b.c\n"),
        (["a", "b c", "é"], "yet now missing:\n- d\n$"),
        ([*NAMES, "y", "x"], "unseen at fit time:\n- x\n- y\n$"),
        (["a", "b c", "x", "é"], "unseen at fit time:\n- x\n.*missing:\n- d\n$"),
    ],
)
def test_other_names_are_listed(fitted, source, frame, convert, columns, words):
    with pytest.raises(ValueError, match=f"(?s)^The feature names should match those.*{words}"):
        fitted(source, NAMES).predict(convert(frame.reindex(columns=columns)))


def test_repeated_and_mixed_names(fitted, frame):
    with pytest.raises(ValueError, match="repeated:\n- a\n"):
        fitted("forest", NAMES).predict(frame[[*NAMES, "a"]])
    fitted("forest", NAMES).check_error(frame.rename(columns={"a": 0}), "string names")


def test_by_position_where_either_side_has_no_names(fitted, source, frame, numbers, convert):
    fitted(source).check(convert(frame.iloc[:, ::-1]))
    fitted(source, NAMES).check(pd.DataFrame(numbers))
    fitted(source, NAMES).check(numbers.astype(int))


def test_lightgbm_remembers_labels_that_are_numbers(fitted, numbers):
    pair, X = fitted("lightgbm", (0, 1, 2, 3)), pd.DataFrame(numbers)
    pair.check(X)
    with pytest.raises(ValueError, match="same order"):
        pair.predict(X[[1, 0, 2, 3]])


def test_another_librarys_frame(fitted, numbers):
    class Frame:
        def __init__(self, columns):
            self.columns = columns

        def __array__(self, dtype=None, copy=None):
            return numbers

    fitted("forest", NAMES).check(Frame(NAMES), like=numbers)
    with pytest.raises(ValueError, match="same order"):
        fitted("forest", NAMES).predict(Frame(NAMES[::-1]))


def test_a_line_break_does_not_make_two_names_of_one(fitted, numbers):
    pair = fitted("lightgbm", ("a b", "c", "d", "e"))
    pair.check(pd.DataFrame(numbers, columns=["a b", "c", "d", "e"]))
    with pytest.raises(ValueError, match="yet now missing"):
        pair.predict(pd.DataFrame(numbers[:, :3], columns=["a b", "c\nd", "e"]))


@pytest.mark.parametrize("names", [["w", "x", "y", "z"], ["A", "b-c", "d", "é"]])
def test_lightgbm_trained_with_other_names(pair_type, frame, convert, names):
    pair = pair_type(fit_lightgbm(frame, frame["a"] + frame["d"], feature_name=names))
    pair.check(convert(frame), like=frame)
    pair.check(convert(frame.set_axis(names, axis=1)), like=frame)
    with pytest.raises(ValueError, match="same order"):
        pair.predict(convert(frame.set_axis(names[::-1], axis=1)))


@pytest.mark.parametrize("source", ["forest", "histogram"])
def test_an_empty_name(fitted, source, numbers):
    names = ("a", "", "c", "d")
    columns = dict(zip(names, numbers.T, strict=True))
    for make in (pd.DataFrame, pl.DataFrame, pa.table, dict):
        fitted(source, names).check(make(columns), like=pd.DataFrame(columns))


@pytest.mark.parametrize("names", [["", "b", "c", "d"], ["a", "", "c", "d"], ["a", "b", "c", ""]])
def test_an_empty_name_in_a_training_booster(pair_type, numbers, names):
    X = pd.DataFrame(numbers, columns=names)
    data = lightgbm.Dataset(X, numbers.sum(axis=1))
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, data, 2, keep_training_booster=True)
    pair_type(booster).check(X)


def test_a_short_and_wide_polars_frame(pair_type, source):
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (50, 40))).add_prefix("x")
    pair = pair_type.fit(source, X, X.sum(axis=1))
    pair.check(pl.from_pandas(X[:3]).cast({"x1": pl.Float32}), like=X[:3])
    with pytest.raises(ValueError, match="same order"):
        pair.predict(pl.from_pandas(X.iloc[:3, ::-1]))


@pytest.mark.parametrize("n_rows", [1, 3, 16, 17])
def test_short_frames_after_others_of_their_kind(fitted, source, frame, convert, n_rows):
    pair = fitted(source, NAMES)
    kinds = [frame, with_dtypes(frame, "f4", "i8", "u1", "?"), frame.mask(frame > 7)]
    for start in (0, 20, 40):
        for whole in kinds:
            pair.check(convert(whole[start : start + n_rows]), like=whole[start : start + n_rows])
    with pytest.raises(ValueError, match="same order"):
        pair.predict(convert(frame[:n_rows].iloc[:, ::-1]))
    with pytest.raises(ValueError, match="feature names should match"):
        pair.predict(convert(frame[:n_rows].set_axis(["ab", " c", "d", "é"], axis=1)))
