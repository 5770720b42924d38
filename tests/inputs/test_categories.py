import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from fastforest._inputs import Reader
from support.random_forests import schema_of

COLOURS = ["red", "green", "blue", "grün", ""]
SIZES = [-5, 3, 1000, 7]


def make_frame(seed, colours=COLOURS, sizes=SIZES):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "x": rng.random(300),
            "colour": pd.Categorical.from_codes(rng.integers(-1, len(colours), 300), colours),
            "n": rng.integers(0, 5, 300),
            "size": pd.Categorical.from_codes(rng.integers(-1, len(sizes), 300), sizes),
        }
    )


def target(frame):
    return frame["x"] + frame["colour"].cat.codes * 7 % 6 + frame["size"].cat.codes * 3 % 5


def fit_histogram(pair_type, X, y, features):
    model = HistGradientBoostingRegressor(max_iter=5, categorical_features=features)
    return pair_type(model.set_params(min_samples_leaf=2).fit(X, y))


@pytest.fixture(scope="module")
def pairs(pair_type):
    X = make_frame(0)
    return {source: pair_type.fit(source, X, target(X)) for source in ("lightgbm", "histogram")}


@pytest.fixture(params=["lightgbm", "histogram"])
def pair(request, pairs):
    return pairs[request.param]


@pytest.mark.parametrize(
    ("colours", "sizes"),
    [
        (COLOURS, SIZES),
        (COLOURS[::-1], SIZES[::-1]),
        (["blue"], [7]),
        (["new", *COLOURS, "newer"], [0, 1, *SIZES]),
        (COLOURS, [3.0, 7.5, 1000.0]),
        ([], []),
    ],
)
def test_categories_are_matched_by_value(pair, colours, sizes):
    X = make_frame(1, colours, sizes)
    before = X.copy()
    pair.check(X)
    for row in range(8):
        pair.check(X[row : row + 1])
    pd.testing.assert_frame_equal(X, before)


def test_arrow_dictionaries(pair):
    halves = [make_frame(1), make_frame(2, ["new", *COLOURS[::-1]], SIZES[::-1])]
    table = pa.concat_tables([pa.table(half) for half in halves])
    like = pd.concat(halves).astype({"colour": "category", "size": "category"})
    pair.check(table, like=like)
    pair.check(table[5:7], like=like[5:7])
    pair.check(table.to_pandas(types_mapper=pd.ArrowDtype), like=like)


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["new", *sorted(COLOURS)])])
def test_polars_categories(pair_type, dtype):
    train, X = make_frame(0), make_frame(1, ["new", *COLOURS]).drop(columns="size")
    polars = pl.from_pandas(X).cast({"colour": pl.String}).cast({"colour": dtype})
    for source in ("lightgbm", "histogram"):
        pair = pair_type.fit(source, train.drop(columns="size"), target(train))
        pair.check(polars, like=X)
        pair.check(polars.filter(pl.col("colour").is_null()), like=X[X["colour"].isna()])


def test_lightgbm_takes_numbers_as_codes(pairs):
    codes = np.ones((10, 4))
    codes[:, 1] = codes[:, 3] = [0, 1, 2.9, 4, -0.5, -1, np.nan, np.inf, 2.0**32, 99]
    pairs["lightgbm"].check(codes)
    pairs["lightgbm"].check(pl.DataFrame(codes, schema=list(make_frame(0))))


@pytest.mark.parametrize(
    "dtypes", [{"size": float}, {"n": "category"}, {"size": float, "colour": object}]
)
def test_lightgbm_counts_category_columns(pairs, dtypes):
    pairs["lightgbm"].check_error(make_frame(1).astype(dtypes), "categorical_feature do not match")


def test_category_columns_for_a_model_trained_on_arrays(fitted, source, numbers):
    """LightGBM takes the frame's codes, and scikit-learn its values."""
    X = pd.DataFrame(numbers)
    X[1] = X[1].astype("category").cat.set_categories([9.0, 4.0, 0.0, 2.0, 7.0])
    fitted(source).check(X)


def test_histogram_picks_columns_by_name(pairs):
    pair, X = pairs["histogram"], make_frame(1)
    shuffled = X.iloc[:, ::-1].assign(note="not a number")
    pair.check(shuffled)
    pair.check(pa.table(shuffled), like=X)
    pair.check(pl.from_pandas(shuffled.astype({"size": float})), like=X)
    pair.check_error(shuffled.drop(columns="n"), "missing")


@pytest.mark.parametrize("dtype", [object, "str", "string"])
def test_histogram_reads_plain_text(pairs, dtype):
    X = make_frame(1, ["new", *COLOURS])
    plain = X.astype({"colour": dtype, "size": float})
    pairs["histogram"].check(plain, like=X)
    pairs["histogram"].check(pl.from_pandas(plain), like=X)
    pairs["histogram"].check(pa.table(plain), like=X)


def test_histogram_reads_text_in_arrays_and_lists(pair_type):
    train, X = make_frame(0), make_frame(1, ["new", *COLOURS]).to_numpy(object)
    pair = fit_histogram(pair_type, train.to_numpy(object), target(train), [1, 3])
    pair.check(X)
    pair.check(X.tolist())
    pair.check_error(np.ones((2, 4)), None)


@pytest.mark.needs("scikit-learn>=1.7")
def test_histogram_keeps_a_null_of_polars_apart_from_unseen(pair_type):
    train = make_frame(0)
    X, new = (
        pl.from_pandas(frame.drop(columns="size"))
        for frame in (train, make_frame(1, ["new", *COLOURS]))
    )
    fit_histogram(pair_type, X, target(train), "from_dtype").check(new)


def test_histogram_tells_huge_categories_apart(pair_type):
    X = 2**60 + np.random.default_rng(0).integers(0, 6, (200, 1))
    pair = fit_histogram(pair_type, X, X[:, 0] % 4, [0])
    for container in (np.asarray, pd.DataFrame, pl.DataFrame):
        pair.check(container(X + 1), like=X + 1)


STRICT = schema_of(
    n_features=2,
    dtype="float32",
    sparse="missing",
    category_rounding="floor",
    feature_categories=((1, ("a", "c")),),
    unseen_category="refuse",
)


def read_strictly(X):
    rows = Reader(STRICT, np.arange(2, dtype=np.int32)).read(X)
    table = rows.table(0, rows.n_rows)
    return table[1] if isinstance(table, tuple) else table[:, 1]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_unseen_categories_can_be_refused(convert):
    X = pd.DataFrame({"x": 0.5, "c": pd.Categorical(["c", None, "a", "b"], ["c", "b", "a"])})
    np.testing.assert_array_equal(read_strictly(convert(X[:3])), [1, np.nan, 0])
    with pytest.raises(ValueError, match=r"'c' holds categories unseen in training: 'b', in row 3"):
        read_strictly(convert(X))
    with pytest.raises(ValueError, match="must have a categorical dtype"):
        read_strictly(convert(X.assign(c=1)))
    np.testing.assert_array_equal(read_strictly([[0, 1], [0, 5]]), [1, 5])
