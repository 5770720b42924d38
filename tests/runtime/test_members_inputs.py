"""What a composite model says of its columns, and records before an uncompiled step."""

import copy

import narwhals
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    BaggingRegressor,
    HistGradientBoostingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBRegressor

import fastforest
from support import assert_same_bits

X = pd.DataFrame({"my age": np.arange(40.0), "town": ["Early", *["a", "b"] * 19, "Late"], "id": 7})
y = np.arange(40) % 2
numbers = X[["my age", "id"]]


def encoded(*steps):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((SimpleImputer(), ["my age"]), (encoder, ["town"]))
    return make_pipeline(columns, *steps)


def listed(predictor, key):
    return [each[key] for each in predictor.describe()["inputs"]]


def test_the_categories_of_all_folds_are_listed():
    model = CalibratedClassifierCV(encoded(DecisionTreeClassifier()), cv=2).fit(X, y)
    predictor = fastforest.load(model)
    assert sorted(predictor.categories["town"]) == ["Early", "Late", "a", "b"]
    assert listed(predictor, "categories")[1] == list(predictor.categories["town"])


def test_a_column_that_the_first_member_drops_is_described_by_the_others():
    age_only = make_column_transformer((SimpleImputer(), ["my age"]))
    members = [
        ("age", make_pipeline(age_only, DecisionTreeRegressor())),
        ("both", encoded(DecisionTreeRegressor())),
    ]
    predictor = fastforest.load(VotingRegressor(members).fit(X, y))
    assert predictor.categories == {"town": ("Early", "Late", "a", "b")}
    assert listed(predictor, "required") == [True, True, False]

    booster = LGBMRegressor(n_estimators=1, verbose=-1, n_jobs=1)
    bagging = BaggingRegressor(booster, 6, max_features=1, random_state=0).fit(numbers, y)
    assert listed(fastforest.load(bagging), "kind") == ["number", "number"]


def test_the_names_are_those_that_all_members_take():
    members = [
        ("underscores", LGBMRegressor(n_estimators=1, verbose=-1, n_jobs=1)),
        ("spaces", HistGradientBoostingRegressor(max_iter=1)),
    ]
    model = VotingRegressor(members).fit(numbers, y)
    predictor = fastforest.load(model)
    assert list(predictor.feature_names) == listed(predictor, "name") == ["my age", "id"]
    record = dict(zip(predictor.feature_names, numbers.iloc[0], strict=True))
    assert_same_bits(predictor.predict(record), model.predict(numbers[:1]))
    assert predictor.explain(record).feature_names == ["my age", "id"]


def test_each_target_has_its_shape():
    model = DecisionTreeClassifier().fit(numbers, np.column_stack([y, np.arange(40) % 3]))
    described = fastforest.load(model).describe()["outputs"]["predict"]
    assert [each["shape"] for each in described] == [[None, 2], [None, 3]]


def test_records_before_an_uncompiled_step():
    model = encoded(PCA(2), DecisionTreeRegressor()).fit(X, y)
    fast, records = fastforest.FastForestRegressor(model), X.to_dict("records")
    for data in (records, X.to_records(index=False), X.to_dict("list"), X.to_dict("series")):
        assert_same_bits(fast.predict(data), model.predict(X))
    for row in (records[0], X.iloc[0], {"my age": 0, "town": "Early", "tags": []}):
        assert_same_bits(fast.predict(row), model.predict(X[:1]))
    no_town = X[:1].astype({"town": object}).assign(town=np.array([np.nan], object))
    assert_same_bits(fast.predict(records[0] | {"town": None}), model.predict(no_town))
    with pytest.raises(ValueError, match="Record 1 lacks the key 'my age'"):
        fast.predict([records[0], {"town": "a", "id": 7}])


def test_a_rule_for_unseen_categories_that_cannot_be_followed_is_refused():
    model = encoded(PCA(2), DecisionTreeRegressor()).fit(X, y)
    with pytest.raises(ValueError, match=r"no effect.*PCA"):
        fastforest.FastForestRegressor(model, unseen_categories="error")

    booster = CatBoostRegressor(
        2, depth=2, cat_features=[1], verbose=0, thread_count=1, allow_writing_files=False
    )
    kept = make_column_transformer((SimpleImputer(), ["my age"]), remainder="passthrough")
    for model in (copy.deepcopy(booster), make_pipeline(kept, booster)):
        with pytest.raises(ValueError, match="CatBoost keeps only the hashes"):
            fastforest.load(model.fit(X, y), unseen_categories="error")


def test_the_rule_of_an_estimator_inside_a_pipeline_is_kept():
    frame = X.astype({"town": "category"})
    booster = LGBMRegressor(n_estimators=1, verbose=-1, n_jobs=1)
    inner = fastforest.FastForestRegressor(booster, unseen_categories="error")
    for model in (make_pipeline(inner), make_pipeline(FunctionTransformer(), inner)):
        predictor = fastforest.load(model.fit(frame, y))
        assert_same_bits(predictor.predict(frame), model.predict(frame))
        with pytest.raises(ValueError, match="unseen in training"):
            predictor.predict({"my age": 1, "town": "New", "id": 7})


def test_records_with_keywords_on_an_accelerated_pipeline():
    booster = LGBMRegressor(n_estimators=3, min_child_samples=2, verbose=-1, n_jobs=1)
    model = encoded(booster).fit(X, y)
    answer = fastforest.accelerate(model).predict(X.to_dict("records"), num_iteration=2)
    assert_same_bits(answer, model.predict(X, num_iteration=2))


def test_a_model_that_gives_only_labels_is_tuned():
    labels = np.array(["no", "yes"], object)[y]
    model = VotingClassifier([("a", DecisionTreeClassifier())]).fit(numbers, labels)
    tuned = fastforest.load(model).tune(numbers, budget=0.02, repeat=1).predictor
    assert tuned.classify(numbers).tolist() == model.predict(numbers).tolist()


def test_a_narwhals_frame_goes_through_the_steps_once():
    model = make_pipeline(StandardScaler(), DecisionTreeRegressor()).fit(numbers, X["my age"])
    answer = fastforest.load(model).predict(narwhals.from_native(numbers))
    assert_same_bits(answer, model.predict(numbers))


def test_a_strict_encoder_says_why_it_refuses_a_missing_value():
    model = make_pipeline(OneHotEncoder(), DecisionTreeRegressor()).fit(X[["town"]], y)
    with pytest.raises(ValueError, match=r"handle_unknown.*missing value.*'town'"):
        fastforest.load(model).predict({"town": None})


def test_sparse_columns_are_not_read_as_dense_where_that_differs(tmp_path):
    frame = (numbers % 3).astype(pd.SparseDtype(float, 0))
    model = make_pipeline(MaxAbsScaler(), XGBRegressor(n_estimators=2, n_jobs=1)).fit(frame, y)
    fastforest.load(model).save(tmp_path / "model")
    with pytest.raises(TypeError, match="sparse columns"):
        fastforest.load(tmp_path / "model").predict(frame)
    assert_same_bits(fastforest.accelerate(model).predict(frame), model.predict(frame))
