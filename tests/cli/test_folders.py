"""Folders of Parquet files, with pandas' reading of them as the judge."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import fastforest
from support import assert_same_bits


@pytest.fixture
def score(run, named):
    os.mkdir("data")

    def score(*options, model=named):
        fastforest.load(model).save("model.ff")
        return run("predict", "model.ff", "data", *options)

    return score


def test_partitions_are_columns(score, people):
    towns = pd.Categorical(np.resize(["São Paulo", "a/b=c", "007", None], len(people)))
    X = people.assign(_year=2022 + people["age"] % 3, town=towns)
    model = HistGradientBoostingRegressor(max_iter=4, categorical_features="from_dtype")
    model.fit(X, X["_year"] + towns.codes)
    X.assign(id=X.index).to_parquet("data", partition_cols=["_year", "town"], index=False)
    Path("data/_SUCCESS").touch()
    Path("data/.part-0.crc").write_text("x")
    assert score("--keep", "id,_year,town", "-o", "out.parquet", model=model) == (0, "", "")
    out = pd.read_parquet("out.parquet").sort_values("id", ignore_index=True)
    assert_same_bits(out["prediction"].to_numpy(), model.predict(X))
    assert out["_year"].equals(X["_year"])
    assert list(out["town"].fillna("")) == list(X["town"].astype(object).fillna(""))


def test_files_may_differ_in_order_and_type(score, named, people):
    people[:5].assign(id=None).to_parquet("data/a.parquet")
    people[:0].assign(id=None).to_parquet("data/b.parquet")
    later = people[5:9].assign(id=list("wxyz")).astype({"age": float, "id": "category"})
    later[later.columns[::-1]].to_parquet("data/c.parquet")
    table = score("--keep", "id").table
    assert_same_bits(table["prediction"].to_numpy(), named.predict(people[:9]))
    assert list(table["id"][5:]) == list("wxyz")


def test_a_partition_has_no_position(score, unnamed, people):
    people.assign(day=1).to_parquet("data", partition_cols=["day"], index=False)
    got = score(model=unnamed).table["prediction"].to_numpy()
    assert_same_bits(got, unnamed.predict(people.to_numpy()))


def test_a_fault_names_its_file(score, people):
    assert "the folder has no Parquet file" in score().error
    people.to_parquet("data/a.parquet")
    assert "the output is in the data folder" in score("-o", "data/out.parquet").error
    people.assign(age=["1", "x"] * 100).to_parquet("data/b.parquet")
    assert "row 2 of b.parquet, column 'age': 'x'" in score().error
    people.drop(columns="age").to_parquet("data/b.parquet")
    assert "b.parquet: it lacks 'age', which a.parquet has" in score().error
    Path("data/b.parquet").write_text("age,annual income,score\n1,2,3\n")
    assert "b.parquet: Parquet magic bytes not found" in score().error
    os.remove("data/b.parquet")
    os.symlink(".", "data/loop")
    assert "through a link" in score().error
    os.remove("data/loop")
    os.mkdir("data/_delta_log")
    assert "a Delta Lake table" in score().error
