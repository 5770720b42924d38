"""Plain text columns, and whatever exports Arrow data, against the source on a pandas frame."""

import io

import duckdb
import narwhals
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.ensemble import VotingRegressor

import fastforest
from fastforest._inputs import Categories, code_column
from support import assert_same_bits, towns
from support.towns import SIZES, TOWNS, fit_lightgbm, make_frame, target, to_records

TOWN = "home town"
QUICK = settings(max_examples=25, deadline=None, derandomize=True, database=None)


@pytest.fixture(scope="module", params=["lightgbm", "histogram"])
def pair(request, pair_type):
    return pair_type(towns.fitted(request.param))


def views(values):
    return pa.array(values, pa.string_view())


def as_dictionary(values):
    return pa.array(values, pa.string()).dictionary_encode()


TEXT_ARRAYS = [
    lambda v: pa.array(v, pa.string()),
    lambda v: pa.array(v, pa.large_string()),
    views,
    as_dictionary,
]
ROW = st.tuples(
    st.none() | st.floats(0, 80, width=32),
    st.none() | st.sampled_from(TOWNS) | st.text("aOsl", max_size=20),
    st.none() | st.integers(0, 9),
    st.none() | st.sampled_from([*SIZES, 25]),
    st.none() | st.booleans(),
)


class Stream:
    """Has nothing but the capsule, and can be read only once."""

    def __init__(self, table):
        self.reader = table.to_reader()

    def __arrow_c_stream__(self, requested_schema=None):
        return self.reader.__arrow_c_stream__()


@QUICK
@given(
    rows=st.lists(ROW, min_size=1, max_size=30),
    text=st.sampled_from(TEXT_ARRAYS),
    real=st.sampled_from(["f4", "f8"]),
    integer=st.sampled_from(["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"]),
    cuts=st.lists(st.integers(0, 30), min_size=5, max_size=5),
    skipped=st.integers(0, 29),
)
def test_every_container_gives_the_sources_answer(pair, rows, text, real, integer, cuts, skipped):
    names, skipped = list(make_frame(0, 1)), skipped % len(rows)
    like = pd.DataFrame(rows, columns=names, dtype=object)[skipped:]
    like = (
        like.astype(dict.fromkeys(names, float) | {TOWN: object})
        .astype(
            {TOWN: pd.CategoricalDtype(TOWNS + sorted({row[1] for row in rows} - {*TOWNS, None}))}
        )
        .astype({"size": "category"})
    )
    makers = [
        lambda v: pa.array(v, pa.from_numpy_dtype(real)),
        text,
        lambda v: pa.array(v, pa.from_numpy_dtype(integer)),
        lambda v: pa.array(v, pa.from_numpy_dtype(integer)).dictionary_encode(),
        lambda v: pa.array(v, pa.bool_()),
    ]
    columns = zip(makers, zip(*rows, strict=True), cuts, strict=True)
    chunked = [pa.chunked_array([make(v[:cut]), make(v[cut:])]) for make, v, cut in columns]
    table = pa.table(chunked, names)[skipped:]
    records = [dict(zip(names, row, strict=True)) for row in rows[skipped:]]
    polars = pl.DataFrame(
        records,
        {
            "age": (real == "f4" and pl.Float32) or pl.Float64,
            TOWN: pl.String,
            "visits": pl.Int16,
            "size": pl.Int64,
            "member": pl.Boolean,
        },
    )
    expected = pair.expected(like)
    for X in (
        records,
        table,
        Stream(table),
        dict(zip(names, table.columns, strict=True)),
        table.to_pandas(types_mapper=pd.ArrowDtype),
        polars.to_dict(),
        pd.DataFrame(records).astype({"size": "category"}),
    ):
        assert_same_bits(pair.predict(X), expected)


@QUICK
@given(st.lists(st.text("ab\0é", max_size=40), unique=True), st.data())
def test_the_native_table_is_a_dict(known, data):
    near = [text[:at] + "c" + text[at + 1 :] for text in known for at in range(len(text))]
    cells = [*known, *near, *(text + "\0" for text in known), None]
    codes = {text: code for code, text in enumerate(known)} | {None: -2}
    coder = Categories(known, unseen=-1, null=-2, checks_type=False)
    for column in (cells, data.draw(st.sampled_from(TEXT_ARRAYS))(cells)):
        assert code_column(coder, column).tolist() == [codes.get(cell, -1) for cell in cells]


@pytest.mark.parametrize("n_rows", [1, 70_000])
@pytest.mark.parametrize(
    "dtype", [object, "string[python]", "string[pyarrow]", pd.ArrowDtype(pa.string())]
)
def test_pandas_text(pair, dtype, n_rows):
    X = make_frame(2, n_rows, ["Bergen", *TOWNS])
    pair.check(X.astype({TOWN: dtype}), like=X)


@pytest.mark.parametrize("null", [None, np.nan, pd.NA])
def test_a_row_of_nulls(pair, null):
    X = make_frame(3, 1).assign(age=np.nan)
    like = X.assign(**{name: X[name].where([False]) for name in (TOWN, "size")})
    pair.check(X.assign(**dict.fromkeys(["age", TOWN, "size"], null)), like=like)
    pair.check(pl.DataFrame(to_records(like)), like=like)


@pytest.fixture(scope="module")
def words():
    """A frame with no integer categories, and a predictor of it."""
    X = make_frame(0)
    model = fit_lightgbm(X.drop(columns="size"), target(X))
    X = make_frame(4, 40_000).drop(columns="size")
    return X, fastforest.load(model, n_jobs=1).predict, model.predict(X)


def test_polars_and_duckdb(words):
    X, predict, expected = words
    polars = pl.from_pandas(X).cast({TOWN: pl.String})
    enum = polars.cast({TOWN: pl.Enum(TOWNS[::-1])})
    for frame in (polars, enum, polars.cast({TOWN: pl.Categorical})):
        assert_same_bits(predict(pl.concat([frame[:7], frame[7:]], rechunk=False)), expected)
        assert_same_bits(predict(pa.table(frame[5:6])), expected[5:6])
    with duckdb.connect(config={"threads": 1}) as connection:
        assert_same_bits(predict(connection.from_arrow(pa.table(polars))), expected)
        row = connection.sql(f"select 41.5 age, 'Oslo' \"{TOWN}\", 2::hugeint visits, null member")
        record = {"age": 41.5, TOWN: "Oslo", "visits": 2, "member": None}
        assert_same_bits(predict(row), predict(record))


def test_a_struct_array_with_an_offset(words):
    X, predict, expected = words
    struct = pa.RecordBatch.from_pandas(X[:20], preserve_index=False).to_struct_array()
    assert_same_bits(predict(struct[11:]), expected[11:20])
    with pytest.raises(ValueError, match="null as a whole"):
        predict(pa.concat_arrays([struct, pa.nulls(1, struct.type)]))


def test_a_failing_stream(words):
    X, predict, _ = words
    batch = pa.RecordBatch.from_pandas(X[:5], preserve_index=False)

    def batches():
        yield batch
        raise OSError("the disk is gone")

    with pytest.raises(ValueError, match="the disk is gone"):
        predict(pa.RecordBatchReader.from_batches(batch.schema, batches()))


def test_an_index_past_the_labels_is_refused(words):
    X, predict, _ = words
    broken = pa.DictionaryArray.from_arrays([0, 5], ["Oslo"], safe=False)
    table = pa.Table.from_pandas(X[:2], preserve_index=False).set_column(1, TOWN, broken)
    with pytest.raises(ValueError, match=r"Row 1 of column 'home town' .* index of a category"):
        predict(table)


def test_all_members_get_a_stream(numbers, fitted):
    members = [(name, fitted(name).model) for name in ("forest", "histogram")]
    model = VotingRegressor(members).fit(numbers, numbers[:, 0])
    stream = Stream(pa.table(list(numbers.T), list("abcd")))
    assert_same_bits(fastforest.load(model).predict(stream), model.predict(numbers))


def test_narwhals(pair):
    X = make_frame(5)
    pair.check(narwhals.from_native(X), like=X)
    pair.check(narwhals.from_native(pa.Table.from_pandas(X)), like=X)


@pytest.mark.needs("polars>=2")  # 1.3 cannot read such a file
def test_integer_categories_that_lost_their_type(pair_type):
    X = make_frame(0)
    X, y = X.drop(columns=TOWN), target(X)
    pair, file = pair_type(fit_lightgbm(X, y)), io.BytesIO()
    X.to_parquet(file)
    read_back = pl.read_parquet(file.getvalue())
    with pytest.raises(
        ValueError, match=r"column 'size' holds [1-4]0: .* read as their codes.*Parquet"
    ):
        pair.predict(read_back)
    pair.check(read_back.cast({"size": pl.String}), like=X)
    pair.check(read_back.to_dict(), like=X)
    pair.check(read_back.with_columns(pl.col("size") // 10 - 1), like=X)


def test_numbers_beside_text_must_be_plainly_codes(pair_type):
    X = make_frame(0)
    X["size"] = X["size"].cat.rename_categories([1, 2, 3, 4])
    pair = pair_type(fit_lightgbm(X, target(X)))
    with pytest.raises(ValueError, match=r"column 'size' holds 2.*read as their codes"):
        pair.predict(pl.from_pandas(X[X["size"] == 2].astype({"size": int})))


@pytest.mark.parametrize("make", [*TEXT_ARRAYS, list])
def test_text_of_every_length_differs_by_each_byte(make):
    texts = [
        "a" * at + other + "a" * (size - at - 1)
        for size in range(1, 20)
        for at in range(size)
        for other in "ab\0"
    ]
    known = ["", *dict.fromkeys(texts)][::2]
    values = [*texts, None, "", *texts[:9]]
    expected = [known.index(value) if value in known else np.nan for value in values]
    np.testing.assert_array_equal(code_column(Categories(known), make(values)), expected)


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(TOWNS)])
def test_rows_of_polars_one_by_one(pair, dtype):
    frame = make_frame(3)[:30]
    columns = {key: [record[key] for record in to_records(frame)] for key in frame}
    whole = pl.DataFrame(columns).cast({TOWN: dtype})
    whole = whole.cast({k: pl.String for k in frame.select_dtypes("category") if k != TOWN})
    answers = [pair.predict(whole[row : row + 1]) for row in range(len(whole))]
    assert_same_bits(np.concatenate(answers), pair.expected(frame))
