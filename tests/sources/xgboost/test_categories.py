"""Categorical splits: codes in arrays, and frames matched by value."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from xgboost import XGBRegressor

import fastforest
from support import assert_every_variant_gives, assert_same_bits
from support.xgboost_models import VERSION, X, assert_same_as_booster, fit, matrix, train

RNG = np.random.default_rng(0)
CODES = np.where(RNG.random(len(X)) < 0.1, -1, RNG.integers(0, 6, len(X)))
LABEL = np.array([3, -2, 0, 5, 1, -4, 2])[CODES] + X[:, 4]
AS_CODES = np.column_stack([X[:, 4], np.where(CODES < 0, np.nan, CODES)])
WORDS = ["pear", "fig", "apple", "kiwi", "date", "lime"]
ODD_CODES = [-1e30, -1, -0.5, -0.0, 0.5, 2.9, 31, 32, 2**24 - 1, 2**24, 2**31, 2**32, 1e30, np.nan]

needs_recoder = pytest.mark.needs("xgboost>=3.1")


def frame_of(categories):
    return pd.DataFrame({"x": X[:, 4], "kind": pd.Categorical.from_codes(CODES, categories)})


def fit_on(frame, **parameters):
    return fit(XGBRegressor, frame, LABEL, enable_categorical=True, **parameters)


@pytest.mark.parametrize(("n_categories", "max_cat_to_onehot"), [(3, 4), (40, 1), (5000, 1)])
def test_codes_in_arrays(n_categories, max_cat_to_onehot):
    rng = np.random.default_rng(0)
    codes = np.append(np.arange(n_categories), rng.integers(0, n_categories, 100))
    label = rng.normal(size=n_categories)[codes]
    rows = np.where(rng.random(len(codes)) < 0.05, np.nan, codes)[:, None]
    booster = train(
        matrix(rows, label, feature_types=["c"]),
        rounds=3,
        max_cat_to_onehot=max_cat_to_onehot,
        max_cat_threshold=n_categories,
    )
    predictor, rows = fastforest.load(booster), np.append(ODD_CODES, codes)[:, None]
    assert_same_as_booster(predictor, booster, rows)
    assert_same_as_booster(predictor, booster, sparse.csr_matrix(rows))
    infinite = np.array([[np.inf], [-np.inf]])
    assert_every_variant_gives(predictor, infinite, booster.inplace_predict(infinite))


@needs_recoder
@pytest.mark.parametrize(
    "categories",
    [
        WORDS,
        np.array([5, -100, 3, 0, 127, 9], np.int8),
        np.array([5, 200, 3, 0, 255, 9], np.uint8),
        np.array([5, -300, 3, 0, 30000, 9], np.int16),
        np.array([5, 2**31 - 1, -3, 0, 70000, 9], np.int32),
        np.array([2**60, 2**60 + 1, -(2**60), 0, 4, 9], np.int64),
    ],
    ids=lambda categories: str(getattr(categories, "dtype", "text")),
)
def test_frames_are_matched_by_value(categories, tmp_path):
    frame = frame_of(categories)
    model = fit_on(frame)
    expected, kind = model.predict(frame), frame["kind"].cat
    reordered = frame.assign(kind=kind.reorder_categories(kind.categories[[3, 0, 5, 1, 4, 2]]))
    assert_same_bits(model.predict(reordered), expected)
    for name in ("model.json", "model.ubj"):
        model.save_model(tmp_path / name)
    fastforest.load(model).save(tmp_path / "model")
    assert_every_variant_gives(fastforest.load(model), reordered, expected)
    for path in tmp_path.iterdir():
        predictor = fastforest.load(path)
        for rows in (frame, reordered, pa.Table.from_pandas(reordered), AS_CODES):
            assert_same_bits(predictor.predict(rows), expected)
        fewer = frame[:2].assign(kind=frame["kind"][:2].cat.remove_unused_categories())
        assert_same_bits(predictor.predict(fewer), expected[:2])


@needs_recoder
@pytest.mark.parametrize("dtype", [pl.Enum(WORDS), pl.Enum(sorted(WORDS)), pl.Categorical])
def test_polars(dtype):
    frame = frame_of(WORDS)
    rows = pl.from_pandas(frame).with_columns(pl.col("kind").cast(pl.String).cast(dtype))
    for model in (fit_on(frame), fit_on(rows.cast({"kind": pl.Enum(WORDS)}))):
        assert_same_bits(fastforest.load(model).predict(rows), model.predict(frame))


@needs_recoder
@pytest.mark.parametrize("missing", [0, 2, -1])
def test_a_missing_value_that_is_also_a_code(missing):
    frame = frame_of(WORDS)
    model = fit_on(frame, missing=missing)
    assert_every_variant_gives(fastforest.load(model), frame, model.predict(frame))


@needs_recoder
def test_what_cannot_be_matched_is_refused():
    frame = frame_of(WORDS)
    model = fit_on(frame)
    predictor = fastforest.load(model)
    with pytest.raises(ValueError, match="'kind' holds categories unseen in training: 'grape'"):
        predictor.predict(frame_of(["grape", *WORDS[1:]]))
    with pytest.raises(ValueError, match="must have a categorical dtype"):
        predictor.predict(frame.assign(kind=CODES))
    with pytest.raises(ValueError, match="must be int, float or bool, but X has x: category"):
        predictor.predict(frame.assign(x=frame["kind"]))
    unused = frame.assign(kind=frame["kind"].cat.add_categories("zucchini"))
    assert_same_bits(predictor.predict(unused), model.predict(frame))


@needs_recoder
def test_non_ascii_categories(tmp_path):
    frame = frame_of(["é", "è", "日本", *WORDS[3:]])
    model = fit_on(frame)
    fastforest.load(model).save(tmp_path / "model")
    predictor, expected = fastforest.load(tmp_path / "model"), model.predict(AS_CODES)
    if VERSION >= (3, 4):
        assert_same_bits(predictor.predict(frame), expected)
        return
    assert_same_bits(predictor.predict(pd.DataFrame(AS_CODES, columns=frame.columns)), expected)
    assert_same_bits(predictor.predict(frame), expected)
    with pytest.raises(ValueError, match=r"column 'kind' holds .* cannot be matched by value"):
        predictor.predict(frame.astype({"kind": str}))


def test_a_model_trained_on_codes_takes_those_of_a_frame():
    booster = train(matrix(AS_CODES, LABEL, feature_types=["q", "c"]))
    assert_same_as_booster(fastforest.load(booster), booster, frame_of(WORDS))


@needs_recoder
def test_a_missing_value_means_the_code_of_training():
    frame = frame_of(WORDS)
    model = fit_on(frame, missing=0)
    reordered = frame.assign(kind=frame["kind"].cat.reorder_categories(WORDS[::-1]))
    assert_same_bits(fastforest.load(model).predict(reordered), model.predict(frame))
