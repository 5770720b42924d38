"""Dask's collections, on a cluster of two processes where that matters."""

import os
import pickle
import signal
import time

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from sklearn.ensemble import IsolationForest, RandomForestClassifier

import fastforest
from fastforest.distributed import predict
from support import assert_same_bits
from support.clusters import QUIET, classifier, numbers, regressor, with_categories, with_text
from support.towns import fit_histogram
from support.versions import has

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
distributed = pytest.importorskip("distributed")

X, y = numbers()
ARRAY = X.to_numpy()


@pytest.fixture(scope="module")
def client():
    settings = {
        # The workers may use several OpenMP threads, so that it is the library that must hold back.
        "distributed.nanny.pre-spawn-environ.OMP_NUM_THREADS": 4,
        # On a busy machine, the cluster would give up on a killed worker while it restarts.
        "distributed.deploy.lost-worker-timeout": "5 minutes",
    }
    with (
        dask.config.set(settings),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def assert_array_gives(lazy, expected):
    assert isinstance(lazy, da.Array)
    assert (lazy.dtype, lazy.shape[1:]) == (expected.dtype, expected.shape[1:])
    assert_same_bits(lazy.compute(), expected)


def assert_frame_gives(lazy, expected, names=("prediction",), index=X.index):
    assert isinstance(lazy, dd.DataFrame)
    got = lazy.compute()
    assert got.dtypes.equals(lazy.dtypes)
    expected = pd.DataFrame(expected, index, list(names))
    pd.testing.assert_frame_equal(got, expected, check_exact=True)


@pytest.mark.parametrize("chunks", [(70, 4), (70, 3), (300, 4), ((100, 0, 200), 4)])
def test_array_in_any_chunks(client, chunks):
    model = regressor(ARRAY, y)
    assert_array_gives(predict(model, da.from_array(ARRAY, chunks)), model.predict(ARRAY))


def test_array_of_unknown_length(client):
    model, array = regressor(ARRAY, y), da.from_array(ARRAY, (70, 2))
    assert_array_gives(predict(model, array[array[:, 0] > 1]), model.predict(ARRAY[X.age > 1]))


def test_sparse_blocks(client):
    model, filled = regressor(ARRAY, y), np.nan_to_num(ARRAY)
    blocks = da.from_array(filled, (70, 4)).map_blocks(scipy.sparse.csr_array)
    assert_array_gives(predict(model, blocks), model.predict(filled))


def test_probabilities_and_labels(client):
    model, array = classifier(ARRAY, y), da.from_array(ARRAY, (70, 4))
    assert_array_gives(predict(model, array), model.predict_proba(ARRAY))
    assert_array_gives(predict(model, array, method="classify"), model.predict(ARRAY))


def test_several_targets(client):
    targets = np.column_stack([y > 0, np.digitize(y, [-2, 2])])
    model = RandomForestClassifier(3, random_state=0).fit(ARRAY, targets)
    array = da.from_array(ARRAY, (70, 4))
    assert_array_gives(predict(model, array), np.hstack(model.predict_proba(ARRAY)))
    assert_array_gives(predict(model, array, method="classify"), model.predict(ARRAY))


def test_outliers(client):
    # Older IsolationForests take no NaN.
    rows = ARRAY if has("scikit-learn>=1.6") else np.nan_to_num(ARRAY)
    model, array = IsolationForest(n_estimators=5, random_state=0).fit(rows), da.from_array(rows)
    assert_array_gives(predict(model, array, method="classify"), model.predict(rows))


def test_file_with_keywords(client, tmp_path):
    model = lightgbm.LGBMClassifier(**QUIET).fit(ARRAY, y > 0)
    model.booster_.save_model(tmp_path / "model.txt")
    options = {"raw_score": True, "start_iteration": 2, "num_iteration": 3}
    array = da.from_array(ARRAY, (70, 4))
    lazy = predict(tmp_path / "model.txt", array, **options)
    (tmp_path / "model.txt").unlink()
    assert_array_gives(lazy, model.booster_.predict(ARRAY, **options))
    assert_array_gives(
        predict(model, array, method="classify"),
        model.classes_[[*1 * (model.booster_.predict(ARRAY) > 0.5)]],
    )


def test_calls_that_differ_do_not_share_keys(client):
    first, second = regressor(ARRAY, y), regressor(ARRAY, -y)
    expected = [first.predict(ARRAY), second.predict(ARRAY), first[0].predict(ARRAY)]
    for data in (da.from_array(ARRAY, (70, 4)), dd.from_pandas(X, 3)):
        lazy = predict(first, data), predict(second, data), predict(first, data, num_iteration=1)
        for got, wanted in zip(dask.compute(*lazy), expected, strict=True):
            assert_same_bits(np.asarray(got).ravel(), wanted)


def test_frame_keeps_its_index_and_is_read_by_name(client):
    model = classifier(X, y)
    wider = X.assign(id=7).iloc[:, ::-1].set_axis(pd.Index(np.arange(300) // 2, name="key"))
    frame, names = dd.from_pandas(wider, 4), ["p_0", "p_1", "p_2"]
    lazy = predict(fastforest.accelerate(model), frame, name="p")
    assert lazy.divisions == frame.divisions
    assert_frame_gives(lazy, model.predict_proba(X), names, wider.index)
    assert_frame_gives(
        predict(model, frame, method="classify"), model.predict(X), index=wider.index
    )
    assert_same_bits(frame.assign(p=lazy.p_1).compute().p.to_numpy(), model.predict_proba(X)[:, 1])


def test_frame_with_empty_partitions(client):
    model, frame = classifier(X, y), dd.from_pandas(X.assign(row=X.index), 5)
    lazy = predict(model, frame[frame.row >= 200], method="classify")
    assert_frame_gives(lazy, model.predict(X[200:]), index=X.index[200:])


def test_features_of_a_model_without_names(client):
    model, frame = regressor(ARRAY, y), dd.from_pandas(X.assign(id=7).iloc[:, ::-1], 3)
    assert_frame_gives(predict(model, frame, features=X.columns), model.predict(ARRAY))
    with pytest.raises(ValueError, match=r"5 features.*`features`"):
        predict(model, frame)


def test_categories_are_matched_by_value_in_every_partition(client):
    model, frame, plain = with_categories()
    expected, lazy = model.predict(frame), dd.from_pandas(plain, 6)
    assert_frame_gives(predict(model, dd.from_pandas(frame, 6)), expected)
    assert_frame_gives(predict(model, lazy, categorical=["shop"]), expected)
    unknown = lazy.astype({"city": "category", "shop": "category"})
    assert_frame_gives(predict(model, unknown), expected)
    with pytest.raises(ValueError, match=r"2 category columns.*`categorical`"):
        predict(model, lazy)
    histogram = fit_histogram(frame, expected)
    assert_frame_gives(predict(histogram, lazy), histogram.predict(frame))


@pytest.mark.parametrize("kind", ["pipeline", "catboost"])
def test_plain_text(client, kind):
    model, frame, expected = with_text(kind)
    assert_frame_gives(predict(model, dd.from_pandas(frame.iloc[:, ::-1], 4)), expected)


@pytest.mark.needs("xgboost>=3.1")
def test_numbers_that_could_be_codes_must_be_named():
    _, frame, plain = with_categories()
    frame, plain = frame[["city", "shop"]], dd.from_pandas(plain, 3)
    model = xgboost.XGBRegressor(n_estimators=3, enable_categorical=True, n_jobs=1).fit(frame, y)
    with pytest.raises(ValueError, match=r"\['shop'\] could be categories or their codes"):
        predict(model, plain)
    got = predict(model, plain, categorical=["shop"]).compute(scheduler="synchronous")
    assert_same_bits(got["prediction"].to_numpy(), model.predict(frame))


def test_xgboost(client):
    model, array = xgboost.XGBClassifier(n_estimators=5, n_jobs=1), da.from_array(ARRAY, (70, 4))
    model.fit(ARRAY, np.digitize(y, [-2, 2]))
    margins = model.predict(ARRAY, output_margin=True)
    assert_array_gives(predict(model, array, raw_score=True), margins)
    assert_array_gives(predict(model, array, method="classify"), model.predict(ARRAY))


def test_codes_that_differ_between_partitions_are_refused():
    codes = np.arange(300).reshape(-1, 1) % 3
    model = lightgbm.LGBMRegressor(**QUIET).fit(codes, y, categorical_feature=[0])
    frame = dd.from_pandas(pd.DataFrame(codes), 2).astype("category")
    with pytest.raises(ValueError, match="codes differ between partitions"):
        predict(model, frame)


@pytest.mark.parametrize(
    ("data", "options", "error", "words"),
    [
        (X, {}, TypeError, "not a pandas DataFrame"),
        (dd.from_pandas(X.age), {}, TypeError, "not a dask Series"),
        (da.zeros(4), {}, ValueError, "shape"),
        (da.zeros((9, 3)), {}, ValueError, "3 features"),
        (da.zeros((9, 4))[:, da.ones(4, dtype=bool)], {}, ValueError, "width of data is unknown"),
        (da.zeros((9, 4)), {"features": ["age"]}, TypeError, "an array does not have"),
        (da.zeros((9, 4)), {"method": "fit"}, ValueError, "'predict' or 'classify'"),
        (da.zeros((9, 4)), {"method": "classify"}, TypeError, "needs a classifier"),
        (da.zeros((9, 4)), {"num_iteration": 1.5}, TypeError, "integer"),
        (dd.from_pandas(X.drop(columns="age")), {}, ValueError, "missing:\n- age"),
        (dd.from_pandas(X), {"features": "age"}, TypeError, "list of column names"),
        (dd.from_pandas(X), {"features": ["agee"]}, ValueError, "agee"),
        (dd.from_pandas(X), {"categorical": ["age"]}, ValueError, "has no categories"),
        (dd.from_pandas(X), {"name": None}, TypeError, "name must be"),
    ],
)
def test_mistakes_are_reported_before_any_work(data, options, error, words):
    with pytest.raises(error, match=words):
        predict(regressor(X, y), data, **options)


def test_a_bad_row_fails_the_job_and_not_the_call(client):
    lazy = predict(regressor(ARRAY, y), da.full((9, 4), np.inf))
    with pytest.raises(ValueError, match="infinity"):
        lazy.compute()


@pytest.mark.parametrize("scheduler", ["threads", "synchronous"])
def test_without_a_cluster(scheduler):
    model = regressor(ARRAY, y)
    lazy = predict(model, da.from_array(ARRAY, (30, 4)))
    assert_same_bits(lazy.compute(scheduler=scheduler), model.predict(ARRAY))


@pytest.mark.parametrize("split", [da.from_array, dd.from_array])
def test_the_graph_holds_the_model_once(split):
    model = fastforest.load(regressor(*numbers(n_rows=5000)))
    graph = predict(
        model, split(ARRAY if split is da.from_array else X.to_records(index=False), 10)
    ).dask
    assert len(pickle.dumps(dict(graph))) < 1.5 * len(pickle.dumps(model))


def test_each_worker_loads_once_and_uses_one_thread(client):
    def watch():
        """Note each model that this process builds, and the threads of each prediction."""
        predictor, notes = fastforest.Predictor, {"loads": 0, "n_jobs": set()}
        build, score = predictor.__setstate__, predictor.predict

        def noting_build(self, *arguments, **options):
            notes["loads"] += 1
            build(self, *arguments, **options)

        def noting_score(self, *arguments, **options):
            notes["n_jobs"].add(self._model.engine.n_jobs)
            return score(self, *arguments, **options)

        predictor.__setstate__, predictor.predict, predictor.notes = (
            noting_build,
            noting_score,
            notes,
        )

    client.run(watch)
    model = regressor(ARRAY, y + 1)
    for worker in 2 * list(client.nthreads()):
        lazy = predict(model, da.from_array(ARRAY, (10, 4), name=False))
        assert_same_bits(client.compute(lazy, workers=[worker]).result(), model.predict(ARRAY))
    notes = client.run(lambda: fastforest.Predictor.notes)
    assert list(notes.values()) == 2 * [{"loads": 1, "n_jobs": {1}}]


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
@pytest.mark.parametrize("n_killed", [1, 2])
def test_workers_killed_in_mid_job(client, tmp_path, n_killed):
    def held_back(block, block_id=None):
        while block_id[0] >= 20 and not (tmp_path / "go").exists():
            time.sleep(0.02)
        return block

    model = regressor(ARRAY, y)
    client.wait_for_workers(2)
    pids = client.run(os.getpid)
    array = da.from_array(ARRAY, (14, 4)).map_blocks(held_back, meta=ARRAY[:0])
    job = predict(model, array).persist()
    blocks = distributed.futures_of(job)
    finished = next(distributed.as_completed(blocks))
    holders = client.who_has([finished])[finished.key]
    assert not all(block.done() for block in blocks)
    for worker in sorted(pids, key=lambda worker: worker not in holders)[:n_killed]:
        os.kill(pids[worker], signal.SIGKILL)
    (tmp_path / "go").touch()
    assert_same_bits(job.compute(), model.predict(ARRAY))
    assert len(pids.keys() - client.nthreads().keys()) == n_killed


@pytest.mark.parametrize("name", ["XGBClassifier", "XGBRFClassifier"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_xgboosts_classifiers_for_dask(name, n_classes):
    from xgboost import dask

    X = np.random.default_rng(0).normal(size=(200, 4))
    labels = np.digitize(X[:, 0], [0, 1][: n_classes - 1])
    local = getattr(xgboost, name)(n_estimators=2, n_jobs=1).fit(X, labels)
    model = getattr(dask, f"Dask{name}")()
    # What `fit` leaves, without a cluster.
    vars(model).update(vars(local), classes_=local.classes_)
    fast = fastforest.accelerate(model)
    assert_same_bits(fast.predict(X), local.predict(X))
    assert_same_bits(fast.predict_proba(X), local.predict_proba(X))
    assert_same_bits(fastforest.load(model).classify(X), local.predict(X))
