"""What the last model does with the steps' output, and the splits that are folded for it."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

import fastforest
from fastforest import FastForestRegressor
from support import assert_every_variant_gives, assert_same_bits
from support.pipelines import NUMBERS, TEXTS, assert_same_outcome, make_frame, usual_pipeline

X, y = make_frame()
LIGHTGBM = {"n_estimators": 6, "min_child_samples": 1, "verbose": -1, "n_jobs": 1}
CATBOOST = {"iterations": 8, "verbose": 0, "thread_count": 1, "allow_writing_files": False}


def assert_follows(pipeline, frame):
    predictor = fastforest.load(pipeline.fit(frame, y))
    assert assert_same_outcome(predictor, pipeline, frame)
    assert_same_bits(predictor.predict(frame.to_dict("records")), pipeline.predict(frame))
    return predictor


def passing(*parts):
    numbers = (pre.StandardScaler(), NUMBERS)
    columns = make_column_transformer(numbers, *parts, verbose_feature_names_out=False)
    return columns.set_output(transform="pandas")


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(**LIGHTGBM, min_data_per_group=1),
        HistGradientBoostingRegressor(max_iter=5, categorical_features="from_dtype"),
        pytest.param(
            XGBRegressor(n_estimators=5, enable_categorical=True, n_jobs=1),
            marks=pytest.mark.needs("xgboost>=3.1"),
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_category_columns_pass_through_to_the_model(model):
    frame = X.astype({"job": "category", "kids": "category"})
    pipeline = make_pipeline(passing(("passthrough", ["job", "kids"])), model)
    predictor = assert_follows(pipeline, frame)
    reordered = frame.job.cat.reorder_categories(["pilot", "cook", "nurse"])
    assert assert_same_outcome(predictor, pipeline, frame.assign(job=reordered))
    unseen = frame.job.cat.rename_categories({"cook": "tailor"})
    assert_same_outcome(predictor, pipeline, frame.assign(job=unseen))


def test_encoded_columns_that_the_model_takes_for_categories():
    encoder = pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    model = HistGradientBoostingRegressor(max_iter=5, categorical_features=[5, 6])
    pipeline = usual_pipeline(model, encoder)
    assert assert_same_outcome(assert_follows(pipeline, X), pipeline, X.assign(town="Rome"))


def test_catboost_hashes_text_and_encoded_integers():
    parts = (
        (SimpleImputer(strategy="constant", fill_value="idle"), ["job"]),
        ("passthrough", ["town"]),
        (pre.OrdinalEncoder(dtype=np.int64), ["kids"]),
    )
    model = CatBoostRegressor(cat_features=(*TEXTS, "kids"), **CATBOOST)
    pipeline = make_pipeline(passing(*parts), model)
    predictor = assert_follows(pipeline, X)
    assert assert_same_outcome(predictor, pipeline, X.assign(town="Rome", job="poet"))
    with pytest.raises(ValueError, match=r"not missing.*'town'"):
        predictor.predict(X.assign(town=None))


def test_a_custom_init_estimator_keeps_the_steps_in_scikit_learn():
    pipeline = usual_pipeline(GradientBoostingRegressor(n_estimators=3, init=Ridge())).fit(X, y)
    with pytest.raises(TypeError, match="init estimator"):
        fastforest.load(pipeline)
    assert_same_bits(FastForestRegressor(pipeline).predict(X), pipeline.predict(X))


@pytest.mark.parametrize(
    ("model", "later"),
    [
        (LGBMRegressor(**LIGHTGBM), "passthrough"),
        (LGBMRegressor(**LIGHTGBM, zero_as_missing=True), "passthrough"),
        (XGBRegressor(n_estimators=6, n_jobs=1), "passthrough"),
        (XGBRegressor(n_estimators=6, n_jobs=1), pre.StandardScaler(with_mean=False)),
        (RandomForestRegressor(3, random_state=0), pre.MaxAbsScaler()),
        (CatBoostRegressor(**CATBOOST), "passthrough"),
    ],
    ids=lambda part: type(part).__name__,
)
def test_a_one_hot_group_is_read_as_one_column(model, later):
    frame = pd.DataFrame({"a": [f"a{i % 40}" for i in range(200)], "b": X.town, "c": X.age})
    target = y + 9 * np.sin(np.arange(200) % 40)
    encoder = pre.OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((encoder, ["a", "b"]), remainder="passthrough")
    pipeline = make_pipeline(columns, later, model).fit(frame, target)
    predictor, new = fastforest.load(pipeline), frame.assign(b=["Rome", *X.town[1:]])
    assert np.count_nonzero(predictor._model.plan.steps.players == 0) == 1
    assert_every_variant_gives(predictor, new, pipeline.predict(new))
    bare, features = fastforest.load(model), pipeline[:-1].transform(new)
    assert_same_bits(predictor.apply(new), bare.apply(features))
    assert_same_bits(predictor.predict_per_tree(new), bare.predict_per_tree(features))


def test_trees_without_a_split():
    pipeline = usual_pipeline(LGBMRegressor(**LIGHTGBM)).fit(X, np.ones(len(X)))
    long = pd.concat([X] * 10)
    assert_same_bits(fastforest.load(pipeline).predict(long), pipeline.predict(long))
