"""The models, rows and options that `tune` takes, and those that it refuses."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import NotFittedError

import fastforest
from fastforest import FastForestRegressor, tune
from fastforest._engine import Layouts
from fastforest._engine.settings import NEVER
from support import assert_same_bits
from support.random_forests import random_forest

ROWS = np.random.default_rng(0).normal(size=(60, 3))


@pytest.fixture(scope="module")
def model():
    return RandomForestRegressor(3, random_state=0).fit(ROWS, ROWS[:, 0])


def test_a_source_model_gives_a_tuned_predictor(model, four_trees_win):
    result = tune(model, ROWS, four_trees_win)
    assert isinstance(result, fastforest.TuningResult)
    assert result.predictor._model.engine.settings.trees_per_block == 4
    assert_same_bits(result.predictor.predict(ROWS), model.predict(ROWS))


def test_a_file_is_left_alone(model, four_trees_win, tmp_path):
    fastforest.load(model).save(tmp_path / "model")
    before = (tmp_path / "model").read_bytes()
    assert tune(tmp_path / "model", ROWS, four_trees_win).best["trees_per_block"] == 4
    assert (tmp_path / "model").read_bytes() == before


def test_an_estimator_is_tuned_in_place(model, four_trees_win):
    estimator = FastForestRegressor(model)
    assert estimator.tune(ROWS, four_trees_win).predictor is estimator.predictor_
    estimator.set_params(n_jobs=1)
    assert estimator.predictor_._model.engine.settings.trees_per_block == 4
    assert_same_bits(estimator.predict(ROWS), model.predict(ROWS))


def test_a_classifier_of_many_targets(four_trees_win):
    model = RandomForestClassifier(3, random_state=0).fit(ROWS, ROWS[:, :2] > 0)
    assert fastforest.load(model).tune(ROWS, four_trees_win).applied


def test_what_is_no_fitted_model_is_refused():
    for unfitted in (RandomForestRegressor(), FastForestRegressor(RandomForestRegressor())):
        with pytest.raises(NotFittedError):
            tune(unfitted, ROWS)
    for other in (None, FastForestRegressor):
        with pytest.raises(TypeError, match="model"):
            tune(other, ROWS)


CONTAINERS = {
    "list": ("numpy", lambda _: ROWS.tolist()),
    "fortran": ("numpy", lambda _: np.asfortranarray(ROWS, np.float32)),
    "pandas": ("pandas", lambda pd: pd.DataFrame(ROWS, index=np.arange(60.0)[::-1])),
    "polars": ("polars", lambda pl: pl.DataFrame(ROWS)),
    "table": ("pyarrow", lambda pa: pa.table(list(ROWS.T), names=list("abc"))),
    "record batch": ("pyarrow", lambda pa: pa.record_batch(list(ROWS.T), names=list("abc"))),
    "csr": ("scipy.sparse", lambda sparse: sparse.csr_array(ROWS)),
    "csc": ("scipy.sparse", lambda sparse: sparse.csc_matrix(ROWS)),
    "coo": ("scipy.sparse", lambda sparse: sparse.coo_matrix(ROWS)),
}


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize(("module", "make"), CONTAINERS.values(), ids=CONTAINERS)
def test_batches_keep_the_container_of_the_rows(model, machine, module, make):
    rows = make(pytest.importorskip(module))
    result = tune(model, rows, {"threads": 1}, batch_sizes=20, number=1)
    batches = [batch for _, batch in machine.calls]
    assert {type(batch) for batch in batches} == {type(rows)}
    scores = np.concatenate([result.predictor.predict(batch) for batch in batches[-3:]])
    assert_same_bits(np.sort(scores), np.sort(model.predict(ROWS)))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"params": {"use_node3": [0]}}, ValueError, "unknown setting 'use_node3'; choose from k"),
        ({"params": {"rows_per_chunk": []}}, ValueError, "unknown setting"),
        ({"params": {3: [1]}}, ValueError, "unknown setting 3"),
        ({"params": {}}, ValueError, "params is empty"),
        ({"params": {"threads": [1], "kernel": []}}, ValueError, r"params\['kernel'\] is empty"),
        ({"params": [{"threads": 1}]}, TypeError, "params must be a dict"),
        ({"params": {"kernel": ["walk", "run"]}}, ValueError, "kernel must be one of .* 'run'"),
        ({"params": {"kernel": [None]}}, ValueError, "kernel must be one of"),
        ({"params": {"threads": [1, 0]}}, ValueError, "threads must be an integer from 1"),
        ({"params": {"threads": [True]}}, ValueError, "threads must be"),
        ({"params": {"threads": "2"}}, ValueError, "threads must be .* not '2'"),
        ({"params": {"rows_per_block": [None]}}, ValueError, "rows_per_block must be"),
        ({"params": {"trees_per_block": [513]}}, ValueError, "from 1 to 512, not 513"),
        ({"params": {"sweep_from": [1.5]}}, ValueError, "positive integer or None, not 1.5"),
        ({"params": {"sweep_from": [[1]]}}, ValueError, "positive integer or None"),
        ({"batch_sizes": []}, ValueError, "batch_sizes is empty"),
        ({"batch_sizes": [1, 0]}, ValueError, "a batch size must be at least 1"),
        ({"batch_sizes": "10"}, TypeError, "a batch size must be an integer"),
        ({"batch_sizes": 2001}, ValueError, "X has 2000"),
        ({"budget": 0}, ValueError, "budget must be finite and above 0"),
        ({"budget": np.inf}, ValueError, "budget must be finite"),
        ({"budget": np.nan}, ValueError, "budget must be finite"),
        ({"budget": "2"}, TypeError, "budget must be a number"),
        ({"number": 0}, ValueError, "number must be at least 1"),
        ({"repeat": 2.0}, TypeError, "repeat must be an integer"),
        ({"warmup": -1}, ValueError, "warmup must be at least 0"),
        ({"n_tries": 0}, ValueError, "n_tries must be at least 1"),
        ({"sleep": -1}, ValueError, "sleep must be finite and at least 0"),
        ({"baseline": "sklearn"}, TypeError, "baseline must be a function"),
    ],
)
def test_bad_options_are_refused_at_once(predictor, X, machine, options, error, message):
    with pytest.raises(error, match=message):
        tune(predictor, X, **options)
    assert not machine.calls


def test_bad_rows_are_refused(predictor, X):
    with pytest.raises(ValueError, match="X has 3 features"):
        tune(predictor, X[:, :3])
    with pytest.raises(ValueError, match="Expected 2D array"):
        tune(predictor, X[0])
    with pytest.raises(ValueError, match="no rows"):
        tune(random_forest(inputs={"allow_empty": True}).predictor(), X[:0])


@pytest.mark.parametrize(
    ("params", "name", "sweep_from"),
    [
        ({"kernel": "walk"}, "kernel=walk", NEVER),
        ({"sweep_from": None}, "kernel=walk", NEVER),
        ({"kernel": "sweep"}, "kernel=sweep", 1),
        ({"kernel": "sweep", "sweep_from": 40}, "kernel=sweep", 1),
        ({"kernel": "walk", "sweep_from": 40}, "sweep_from=40", 40),
    ],
)
def test_what_kernel_and_sweep_from_mean(predictor, X, machine, params, name, sweep_from):
    machine.cost = lambda settings, n_rows: 2e-3 if settings.sweep_from == 16 else 1e-3
    result = tune(predictor, X, params)
    assert result.trials[1]["name"] == name
    assert predictor._model.engine.settings.sweep_from == sweep_from
    assert tune(predictor, X, result.best).best == result.best


def test_a_kernel_that_cannot_run_is_left_out(predictor, X, monkeypatch):
    monkeypatch.setattr(Layouts, "has", lambda self, route, isa: route in ("walk", "sweep"))
    result = tune(predictor, X, {"kernel": ["walk", "across"]})
    assert {trial["name"] for trial in result.trials} == {"default", "kernel=walk"}
    assert "Left out: the across kernel cannot run" in result.summary()
    with pytest.raises(ValueError, match="nothing in the grid can run: the across kernel"):
        tune(predictor, X, {"kernel": "across"})


def test_the_tuner_is_imported_on_demand_and_is_light():
    script = """
import sys, fastforest
assert "fastforest._tuning" not in sys.modules
fastforest.tune, fastforest.TuningResult
assert not {"matplotlib", "pandas", "sklearn", "tqdm"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-P", "-c", script], check=True)
