"""Spark data frames, on a local Spark with two Python workers."""

import os
import sys
import uuid

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import RandomForestClassifier

from fastforest.distributed import predict
from fastforest.distributed._pickled_model import PickledModel
from support import assert_same_bits
from support.clusters import QUIET, classifier, numbers, regressor, with_categories, with_text
from support.towns import fit_histogram

sql = pytest.importorskip("pyspark.sql")
cloudpickle = pytest.importorskip("pyspark.cloudpickle")

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")

X, y = numbers()


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.sql.execution.arrow.maxRecordsPerBatch": 40,
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.task.cpus": 2,
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        # A run this short cannot repay the optimising compiler.
        patch.setenv("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        # Spark puts its working folder on the workers' path, where the sources would shadow.
        patch.chdir(tmp_path_factory.mktemp("spark"))
        with (
            sql.SparkSession.builder.master("local[4]").config(map=settings).getOrCreate() as spark
        ):
            yield spark


def to_spark(spark, frame):
    """Through a Parquet file, with an `id` column first and nulls for NaN."""
    path = os.path.abspath(f"{uuid.uuid4().hex}.parquet")
    frame.reset_index(names="id").to_parquet(path)
    return spark.read.parquet(path)


def collect(frame, *names):
    assert isinstance(frame, sql.DataFrame)
    values = np.array([[row[name] for name in names] for row in sorted(frame.collect())])
    return values[:, 0] if len(names) == 1 else values


def test_adds_a_column_and_reads_features_by_name(spark):
    model, frame = regressor(X, y), to_spark(spark, X.iloc[:, ::-1])
    scored = predict(model, frame)
    assert scored.dtypes == [*frame.dtypes, ("prediction", "double")]
    assert scored.drop("prediction").collect() == frame.collect()
    assert_same_bits(collect(scored, "prediction"), model.predict(X))


def test_probabilities_and_labels(spark):
    model, frame = classifier(X, y), to_spark(spark, X)
    scored = predict(model, predict(model, frame, name="p"), method="classify", name="the.label")
    assert_same_bits(collect(scored, "p_0", "p_1", "p_2"), model.predict_proba(X))
    assert_same_bits(collect(scored, "the.label"), model.predict(X))


@pytest.mark.parametrize(
    ("dtype", "kind"), [(bool, "boolean"), (np.uint8, "bigint"), (np.float32, "float")]
)
def test_types_of_label(spark, dtype, kind):
    model = RandomForestClassifier(3, random_state=0).fit(X, (y > 0).astype(dtype))
    scored = predict(model, to_spark(spark, X), method="classify")
    assert scored.dtypes[-1] == ("prediction", kind)
    assert collect(scored, "prediction").tolist() == model.predict(X).tolist()


def test_types_of_number_with_nulls(spark):
    values = (X * 4).round().assign(age=(X.age > 0).where(X.age.notna())).astype(float).to_numpy()
    model, frame = regressor(values, y), to_spark(spark, pd.DataFrame(values, columns=[*"abcd"]))
    kinds = {"a": "boolean", "b": "int", "c": "decimal(9, 2)", "d": "float"}
    frame = frame.withColumns({name: frame[name].cast(kind) for name, kind in kinds.items()})
    scored = predict(model, frame, features=list(kinds))
    assert_same_bits(collect(scored, "prediction"), model.predict(values))


def test_a_column_of_arrays(spark):
    model, frame = regressor(X, y), to_spark(spark, X.set_axis([*"abcd"], axis=1))
    packed = frame.select("id", sql.functions.array(*"abcd").alias("row"))
    scored = predict(model, packed, features=["row"])
    assert_same_bits(collect(scored, "prediction"), model.predict(X))
    with pytest.raises(Exception, match="Every row of column 'row' must hold 4 numbers"):
        predict(model, frame.select(sql.functions.array(*"ab").alias("row"))).collect()


def test_categories(spark):
    model, frame, plain = with_categories()
    data, expected = to_spark(spark, plain), model.predict(frame)
    assert_same_bits(collect(predict(model, data, categorical=["shop"]), "prediction"), expected)
    with pytest.raises(ValueError, match=r"2 category columns.*`categorical`"):
        predict(model, data)
    histogram = fit_histogram(frame, expected)
    assert_same_bits(collect(predict(histogram, data), "prediction"), histogram.predict(frame))


@pytest.mark.parametrize("kind", ["pipeline", "catboost"])
def test_plain_text(spark, kind):
    model, frame, expected = with_text(kind)
    assert_same_bits(collect(predict(model, to_spark(spark, frame)), "prediction"), expected)


def test_huge_categories_beside_nulls(spark):
    shops = pd.array([2**60 + 1, 2**60 + 2, None] * 100, "Int64")
    plain = pd.DataFrame({"shop": shops, "city": ["Oslo"] * 100 + [None] * 200})
    frame = plain.assign(shop=pd.Categorical(shops, shops[:2].astype(int))).astype("category")
    model = lightgbm.LGBMRegressor(min_data_per_group=3, **QUIET).fit(frame, np.arange(300) % 3)
    expected = model.predict(frame)
    assert len(set(expected)) == 3
    scored = predict(model, to_spark(spark, plain), categorical=["shop"])
    assert_same_bits(collect(scored, "prediction"), expected)


def test_xgboost(spark):
    named = X.set_axis([*"abcd"], axis=1)
    model = xgboost.XGBClassifier(n_estimators=5, n_jobs=1).fit(named, y > 0)
    scored = predict(model, to_spark(spark, named), raw_score=True)
    assert scored.dtypes[-1] == ("prediction", "float")
    margins = collect(scored, "prediction").astype(np.float32)
    assert_same_bits(margins, model.predict(named, output_margin=True))


def test_no_rows(spark):
    assert predict(regressor(X, y), to_spark(spark, X).where("id < 0")).collect() == []


def test_a_bad_row_fails_the_job_and_not_the_call(spark):
    lazy = predict(regressor(X, y), to_spark(spark, X.assign(age=np.inf)))
    with pytest.raises(Exception, match="infinity"):
        lazy.collect()


def test_mistakes_are_reported_before_any_work(spark):
    from pyspark.ml.linalg import Vectors

    model, frame = regressor(X, y), to_spark(spark, X)
    with pytest.raises(ValueError, match="missing:\n- age"):
        predict(model, frame.drop("age"))
    with pytest.raises(ValueError, match="already has the columns"):
        predict(model, frame, name="ID")
    with pytest.raises(TypeError, match="'age' has the type string"):
        predict(model, frame.withColumn("age", frame.age.cast("string")))
    with pytest.raises(TypeError, match="vector_to_array"):
        predict(model, spark.createDataFrame([(Vectors.dense(1, 2, 3, 4),)], ["row"]))


def test_the_model_is_sent_once_and_loaded_once_per_worker(spark, monkeypatch, tmp_path):
    class Spy:
        """Takes the model's place in the pickle, and notes each time that a worker unpacks it."""

        def __init__(self, predictor):
            self.predictor = predictor

        @property
        def predictor_(self):
            model, with_n_jobs = self.predictor._model, self.predictor._model.with_n_jobs

            def noting(n_jobs):
                with open(tmp_path / "loads", "a") as notes:
                    print(os.getpid(), n_jobs, file=notes)
                return with_n_jobs(n_jobs)

            model.with_n_jobs = noting
            return self.predictor

    sent, pack = [], PickledModel.__reduce__
    monkeypatch.setattr(
        PickledModel, "of", lambda model: PickledModel("spy", cloudpickle.dumps(Spy(model)))
    )
    monkeypatch.setattr(PickledModel, "__reduce__", lambda self: sent.append(self) or pack(self))
    model = regressor(X, y)
    scored = predict(model, to_spark(spark, X).repartition(12))
    for _ in range(2):
        assert_same_bits(collect(scored, "prediction"), model.predict(X))
    pids, threads = np.loadtxt(tmp_path / "loads", int, ndmin=2).T
    assert len(sent) == 1
    assert len(pids) == len(set(pids)) < 12
    assert set(threads) == {2}
