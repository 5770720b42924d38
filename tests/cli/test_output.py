"""The columns that each kind of model gives, and the files that they go to."""

import decimal
import os
import stat
import uuid
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import (
    GradientBoostingRegressor,
    IsolationForest,
    RandomForestClassifier,
    RandomForestRegressor,
)

import fastforest
from support import assert_same_bits

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")


@pytest.fixture
def data(people):
    return people.to_csv(index=False)


def test_labels_by_default_and_probabilities_on_request(predict, people, data):
    labels = np.array(["no", "yes", 'may, "be"'])[people["age"] % 3]
    model = RandomForestClassifier(7, random_state=0).fit(people, labels)
    assert list(predict(model, data).table["prediction"]) == list(model.predict(people))
    table = predict(model, data, "--proba").table
    assert list(table) == ['proba_may, "be"', "proba_no", "proba_yes"]
    assert_same_bits(table.to_numpy(), model.predict_proba(people))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_a_boosters_own_file(run, people, data, library, n_classes):
    module, y = pytest.importorskip(library), people["age"] % n_classes
    if library == "lightgbm":
        model = module.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1).fit(people, y)
        model.booster_.save_model("model.json")
    else:
        model = module.XGBClassifier(n_estimators=5, n_jobs=1).fit(people, y)
        model.save_model("model.json")
    Path("data.csv").write_text(data)
    labels = run("predict", "model.json", "data.csv").table["prediction"]
    assert list(labels) == list(model.predict(people))
    table = run("predict", "model.json", "data.csv", "--proba").table
    assert list(table) == [f"proba_{label}" for label in range(n_classes)]
    assert_same_bits(table.to_numpy(), model.predict_proba(people).astype(float))


def test_several_targets(predict, people, data):
    Y = np.column_stack([people["age"] % 2, people["age"] % 3])
    model = RandomForestRegressor(3, random_state=0).fit(people, Y)
    table = predict(model, data).table
    assert list(table) == ["prediction_0", "prediction_1"]
    assert_same_bits(table.to_numpy(), model.predict(people))
    assert "--proba needs a classifier" in predict(model, data, "--proba").error

    model = RandomForestClassifier(3, random_state=0).fit(people, Y)
    assert_same_bits(predict(model, data).table.to_numpy(), model.predict(people))
    table = predict(model, data, "--proba").table
    assert list(table) == ["proba_0_0", "proba_0_1", "proba_1_0", "proba_1_1", "proba_1_2"]
    assert_same_bits(table.to_numpy(), np.hstack(model.predict_proba(people)))


def test_outliers_get_a_label_and_a_score(predict, people, data):
    model = IsolationForest(n_estimators=5, random_state=0).fit(people)
    table = predict(model, data).table
    assert_same_bits(table["prediction"].to_numpy(), model.predict(people))
    assert_same_bits(table["score"].to_numpy(), model.score_samples(people))
    assert "cannot keep 'score'" in predict(model, data, "--keep", "score").error


def test_a_model_that_refuses_missing_values(predict, people):
    model = GradientBoostingRegressor(n_estimators=2).fit(people, people["age"])
    done = predict(model, "age,annual income,score\n1,2,3\n1,2,NA\n")
    assert "row 3, column 'score': the value is missing" in done.error


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_numbers_are_written_to_the_last_bit(dtype):
    from fastforest._cli.writers import encode

    values = np.frombuffer(np.random.default_rng(0).bytes(80_000), dtype)
    values = np.append(values[~np.isnan(values)], dtype([-0.0, np.inf, -np.inf, np.nan]))
    table = pa.table({"x": values})
    lines = b"".join(encode([table], table.schema, "csv", None)).splitlines()
    assert_same_bits(np.array(list(map(float, lines[1:]))), values.astype(np.float64))


def test_text_never_becomes_a_formula(predict, people):
    model = RandomForestClassifier(1).fit(people, ["=label"] * len(people))
    formulas, harmless = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t1"], ["-5", "+4917", "007"]
    ids = formulas + harmless
    data = people[: len(ids)].assign(**{"=id": ids}).to_csv(index=False)
    done = predict(model, data, "--keep", "=id")
    defused = ["'" + text for text in formulas]
    assert done.table.to_dict("list") == {
        "'=id": defused + harmless,
        "prediction": ["'=label"] * len(ids),
    }
    assert "--verbatim" in done.err
    assert list(predict(model, data, "--keep", "=id", "--verbatim").table["=id"]) == ids
    assert predict(model, data, "--keep", "=id", "-o", "out.parquet") == (0, "", "")
    assert list(pd.read_parquet("out.parquet")["=id"]) == ids


def test_the_extension_picks_the_format(predict, named, people, data, small_blocks):
    expected = pd.DataFrame({"age": people["age"], "prediction": named.predict(people)})[:20]
    data = "\n".join(data.splitlines()[:21])
    for name in ("out.CSV", "out.tsv", "out.parquet"):
        assert predict(named, data, "--keep", "age", "-o", name) == (0, "", "")
    assert pd.read_csv("out.CSV", engine="pyarrow").equals(expected)
    assert pd.read_csv("out.tsv", sep="\t", engine="pyarrow").equals(expected)
    assert pd.read_parquet("out.parquet").equals(expected.astype({"age": str}))
    assert "cannot write .xlsx" in predict(named, data, "-o", "out.xlsx").error


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_late_fault_leaves_the_old_output(predict, named, data, small_blocks, name):
    data = "\n".join([*data.splitlines()[:20], "1,2,x"])
    assert "row 21" in predict(named, data, "-o", name).error
    assert sorted(os.listdir()) == ["data.csv", "model.ff"]
    Path(name).write_text("old")
    assert "row 21" in predict(named, data, "-o", name).error
    assert Path(name).read_text() == "old"
    assert len(os.listdir()) == 3


def test_standard_output_gets_all_or_nothing(predict, named, people, small_blocks, monkeypatch):
    monkeypatch.setattr("fastforest._cli.predict._HELD_BYTES", 50)
    data = people[:20].to_csv(index=False)
    got = predict(named, data).table["prediction"].to_numpy()
    assert_same_bits(got, named.predict(people[:20]))
    assert "row 22" in predict(named, data + "1,2,x").error
    monkeypatch.setattr("tempfile.tempdir", "absent")
    assert "cannot hold the output in absent" in predict(named, data).error


def test_an_input_is_never_overwritten(predict, named, data):
    assert "the data file itself" in predict(named, data, "-o", "./data.csv").error
    assert "the model file itself" in predict(named, data, "-o", "model.ff").error
    os.link("data.csv", "link.csv")
    assert "the data file itself" in predict(named, data, "-o", "link.csv").error
    assert Path("data.csv").read_bytes() == data.encode()


def test_an_output_that_cannot_be_written(predict, named, data):
    assert "there is no folder absent" in predict(named, data, "-o", "absent/out.csv").error
    assert "must be the name of a file" in predict(named, data, "-o", ".").error


@pytest.mark.skipif(os.name != "posix", reason="needs permissions")
def test_a_private_output_stays_private(predict, named, data):
    Path("out.csv").touch(0o600)
    assert predict(named, data, "-o", "out.csv").status == 0
    assert stat.S_IMODE(os.stat("out.csv").st_mode) == 0o600


class TestParquet:
    @pytest.fixture
    def score(self, run, named):
        def score(table, *options, model=named):
            fastforest.load(model).save("model.ff")
            pq.write_table(pa.table(table), "data", row_group_size=7)
            return run("predict", "model.ff", "data", *options)

        return score

    @pytest.mark.parametrize(
        "ages",
        [
            pa.array([30, None, 70], pa.uint8()),
            pa.array([30, None, 70], pa.float32()),
            pa.array([decimal.Decimal(30), None, decimal.Decimal(70)], pa.decimal128(9, 3)),
            pa.array(["30", "NA", "7e1"], pa.large_string()),
            pa.array(["30", None, "70"]).dictionary_encode(),
        ],
        ids=lambda ages: str(ages.type),
    )
    def test_column_types(self, score, named, ages):
        table = {"Score": [True, None, False], "annual_income": pa.nulls(3), "age": ages}
        X = pd.DataFrame({"age": [30, None, 70], "annual income": np.nan, "score": [1, None, 0]})
        assert_same_bits(score(table).table["prediction"].to_numpy(), named.predict(X))

    def test_kept_columns_keep_their_type(self, score, named, people, small_blocks):
        X = people[:30].assign(id=np.arange(30) + 2**60, day=pd.Timestamp("2024-01-31").date())
        assert score(X, "--keep", "id,day", "-o", "out.parquet").status == 0
        expected = X[["id", "day"]].assign(prediction=named.predict(people[:30]))
        assert pd.read_parquet("out.parquet").equals(expected)
        assert score(X, "--keep", "id,day").out.splitlines()[1].startswith(f"{2**60},2024-01-31,")

    @pytest.mark.needs("pyarrow>=21")
    def test_uuids_are_kept_as_text(self, score, people):
        key = uuid.UUID(int=2**127 + 5)
        table = pa.table(people[:2]).append_column("id", pa.array([key.bytes, None], pa.uuid()))
        assert list(score(table, "--keep", "id").table["id"]) == [str(key), ""]

    def test_a_number_that_means_missing(self, score, named, people):
        X = people[:3].assign(age=[-999, 30, -999], score=[1, -999.0, 2])
        got = score(X, "--na=-999").table["prediction"].to_numpy()
        assert_same_bits(got, named.predict(X.replace(-999, np.nan)))

    def test_a_pandas_index_is_no_feature(self, score, unnamed, people):
        X = people.iloc[[5, 1, 9]]
        got = score(X, model=unnamed).table["prediction"].to_numpy()
        assert_same_bits(got, unnamed.predict(X.to_numpy()))

    def test_standard_input_is_refused(self, score, run, people, monkeypatch):
        assert score(people[:3]).status == 0
        with open("data") as file:
            monkeypatch.setattr("sys.stdin", file)
            assert "give the path of the file" in run("predict", "model.ff", "-").error

    def test_no_rows(self, score, people):
        assert score(people[:0], "-o", "out.parquet").status == 0
        assert pq.read_table("out.parquet").to_pydict() == {"prediction": []}

    def test_faults(self, score, run, people, small_blocks):
        X = people[:30]
        done = score(X.assign(age=["1"] * 29 + ["old"]), "-o", "out.csv")
        assert "data: row 30, column 'age': 'old'" in done.error
        assert "has the type timestamp" in score(X.assign(age=pd.Timestamp(0))).error
        assert "cannot hold column 'id'" in score(X.assign(id=[[1]] * 30), "--keep", "id").error
        assert "cannot hold column 'id'" in score(X.assign(id=b"\xff"), "--keep", "id").error
        Path("data").write_bytes(Path("data").read_bytes()[:-20])
        assert "data: Parquet magic bytes" in run("predict", "model.ff", "data").error
