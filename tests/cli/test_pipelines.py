"""Pipelines, saved and pickled, with their own answers on a frame as the judge."""

import json
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, VotingRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import fastforest
from support import assert_same_bits


@pytest.fixture(scope="module")
def X(people):
    towns = np.resize(np.array(["Oslo", "São Paulo", "007", np.nan], object), len(people))
    return people.assign(town=towns, note="dropped", shop=people["age"] % 3 * 10)


def pipeline(unknown="ignore", model=None):
    encoder = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown=unknown)
    )
    steps = make_column_transformer(
        (StandardScaler(), ["age", "score"]), (encoder, ["town"]), (OrdinalEncoder(), ["shop"])
    )
    return make_pipeline(steps, ExtraTreesRegressor(4, random_state=0) if model is None else model)


def scores(done):
    return done.table["prediction"].to_numpy(float)


def test_every_format_gives_the_pipelines_answers(predict, run, X):
    model = pipeline().fit(X, X["annual income"])
    joblib.dump(model, "model.joblib")
    new = X[:20].drop(columns=["note", "annual income"]).iloc[:, ::-1].copy()
    new.loc[0, "town"] = "Rome"
    done = predict(model, new.to_csv(index=False))
    assert_same_bits(scores(done), model.predict(new))
    assert "'town' has categories unseen in training (1 in all" in done.err
    assert run("predict", "model.joblib", "data.csv", "--allow-pickle") == done

    # Beside real nulls, this is text.
    new.loc[2, "town"] = "NA"
    new.to_parquet("data.parquet")
    records = new.astype(object).where(new.notna(), None).to_dict("records")
    Path("data.jsonl").write_text("\n".join(map(json.dumps, records)))
    for name in ("data.parquet", "data.jsonl"):
        assert_same_bits(scores(run("predict", "model.ff", name)), model.predict(new))
    assert "steps:" in run("info", "model.ff").out
    assert run("tune", "model.ff", "data.csv", "--budget", "0.02").status == 0


@pytest.mark.parametrize("scaler", [MinMaxScaler, StandardScaler])
def test_float32_columns_are_scaled_in_float32(predict, run, scaler):
    # The trees tell apart values that differ in their last bits, as the two precisions do.
    X = pd.DataFrame({"x": np.random.default_rng(0).uniform(1, 9, 200).astype(np.float32)})
    model = make_pipeline(scaler(), MinMaxScaler((0, 1000)), DecisionTreeRegressor()).fit(X, X["x"])
    exact, rounded = model[:-1].transform(X.astype(float)), model[:-1].transform(X)
    model[-1].fit(np.vstack([rounded, exact]), np.arange(400))
    assert (model.predict(X) != model.predict(X.astype(float))).any()
    done = predict(model, X.to_csv(index=False))
    if scaler is MinMaxScaler:
        assert_same_bits(scores(done), model.predict(X))
    X.to_parquet("data.parquet")
    assert_same_bits(scores(run("predict", "model.ff", "data.parquet")), model.predict(X))


def test_what_the_pipeline_refuses_is_named_by_its_row(predict, X):
    model = pipeline("error").fit(X, X["annual income"])
    data = X[:9].to_csv(index=False) + "30,1,0.5,Rome,x,10\n"
    error = predict(model, data).error
    assert "data.csv: row 11: Column 'town' holds categories unseen in training: 'Rome'." in error
    assert "pass --unseen-categories missing" in error
    expected = model.predict(
        X[:1].assign(age=30, score=0.5, town=np.nan, shop=10).astype({"town": object})
    )
    assert scores(predict(model, data, "--unseen-categories", "missing"))[-1] == expected[0]
    error = predict(model, data.replace("0.5,Rome", "inf,Oslo")).error
    assert "data.csv: row 11" in error
    assert "row 0" not in error


def test_members_may_read_different_columns(predict, X):
    income = make_column_transformer(("passthrough", ["annual income"]))
    members = [
        ("a", make_pipeline(income, ExtraTreesRegressor(2, random_state=0))),
        ("b", pipeline()),
    ]
    model = VotingRegressor(members).fit(X, X["score"])
    done = predict(model, X.drop(columns="note").to_csv(index=False))
    assert_same_bits(scores(done), model.predict(X))


def test_probabilities_and_reasons_by_input_column(predict, X):
    model = pipeline(model=RandomForestClassifier(3, random_state=0)).fit(X, X["town"] == "007")
    table = predict(model, X.to_csv(index=False), "--proba", "--shap", "--reasons", 1).table
    assert_same_bits(table[["proba_False", "proba_True"]].to_numpy(), model.predict_proba(X))
    values = fastforest.load(model).shap_values(X)[:, :, 1]
    assert_same_bits(table[[f"shap_{name}" for name in X]].to_numpy(), values)
    assert list(table["reason_1"]) == list(X.columns[np.abs(values).argmax(axis=1)])


def test_a_step_that_is_not_compiled_is_named(run, people):
    model = make_pipeline(PCA(2), ExtraTreesRegressor(1)).fit(people, people["age"])
    people.to_csv("data.csv")
    for own in (model, fastforest.FastForestRegressor(model)):
        joblib.dump(own, "model.joblib")
        assert "PCA" in run("predict", "model.joblib", "data.csv", "--allow-pickle").error


def test_tuning_takes_dates_as_predicting_does(predict, run):
    days = pd.DataFrame({"day": pd.to_datetime(["2020-01-01", "2021-05-06"] * 4), "x": range(8)})
    steps = make_column_transformer((OrdinalEncoder(), ["day"]), remainder="passthrough")
    model = make_pipeline(steps, DecisionTreeRegressor()).fit(days, days["x"])
    assert_same_bits(scores(predict(model, days.to_csv(index=False))), model.predict(days))
    assert run("tune", "model.ff", "data.csv", "--budget", "0.02").status == 0
