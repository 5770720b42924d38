"""`convert`, `info` and `tune`, and how every subcommand opens a model."""

import json
import pickle
import sys
from pathlib import Path

import joblib
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import fastforest
from fastforest._engine.tuned import make_tuned
from support import assert_same_bits


class Marks:
    """Leaves a file behind when it is unpickled."""

    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def facts(done):
    assert done.status == 0, done.err
    return {k: v.strip() for k, v in (line.split(":", 1) for line in done.out.splitlines())}


@pytest.mark.parametrize("compress", [0, 3, "gzip", "xz"])
def test_a_pickle_is_not_read_unless_allowed(run, compress):
    joblib.dump(Marks(), "model.bin", compress=compress)
    assert "--allow-pickle" in run("info", "model.bin").error
    assert not Path("unpickled").exists()
    assert "not a supported model" in run("info", "model.bin", "--allow-pickle").error
    assert Path("unpickled").exists()


def test_convert_pickles(run, named, people):
    Path("plain.pkl").write_bytes(pickle.dumps(named))
    Path("wrapped.pkl").write_bytes(pickle.dumps(fastforest.FastForestRegressor(named)))
    joblib.dump(named, "packed.joblib", compress=3)
    for name in ("plain.pkl", "wrapped.pkl", "packed.joblib"):
        assert run("convert", name, "-o", f"{name}.ff", "--allow-pickle") == (0, "", "")
        assert_same_bits(fastforest.load(f"{name}.ff").predict(people), named.predict(people))
    done = run("convert", "plain.pkl", "-o", "plain.pkl", "--allow-pickle")
    assert "the model file itself" in done.error
    Path("cut.pkl").write_bytes(pickle.dumps(named)[:500])
    assert "cannot load cut.pkl" in run("convert", "cut.pkl", "-o", "x", "--allow-pickle").error
    assert not Path("x").exists()


def test_a_model_is_not_saved_under_the_name_of_another_format(run, named, people):
    fastforest.load(named).save("model.ff")
    people.to_csv("people.csv", index=False)
    Path("source.onnx").write_bytes(b"kept")
    for command in (["convert", "model.ff"], ["tune", "model.ff", "people.csv"]):
        assert "cannot write .onnx files" in run(*command, "-o", "source.onnx").error
    assert Path("source.onnx").read_bytes() == b"kept"


def test_info(run, named):
    predictor = fastforest.load(named)
    predictor.save("model.ff")
    found = facts(run("info", "model.ff"))
    assert found["trees"] == "5"
    assert found["nodes"].startswith(f"{sum(t.tree_.node_count for t in named.estimators_):,} (")
    assert found["names"] == "'age', 'annual income', 'score'"
    assert int(found["bytes"].split()[0].replace(",", "")) >= predictor._model.forest.nbytes
    assert found["settings"] == "default"
    for settings, kernel in [
        ({"kernel": "walk"}, "walk for every batch"),
        ({"kernel": "sweep"}, "sweep for every batch"),
        ({"kernel": "walk", "sweep_from": 101}, "walk up to 100 rows, sweep from 101"),
    ]:
        predictor._model.adopt(make_tuned(settings | {"threads": 1}, found["instruction set"]))
        predictor.save("model.ff")
        tuned = facts(run("info", "model.ff"))
        assert (tuned["kernel"], tuned["settings"]) == (kernel, "tuned")


def test_info_as_json(run, named):
    predictor = fastforest.load(named)
    predictor.save("model.ff")
    found = json.loads(run("info", "model.ff", "--json").out)
    assert found == predictor.describe()
    assert [own["name"] for own in found["inputs"]] == list(named.feature_names_in_)


def test_tune_with_categories(run, people):
    X = people.astype({"age": "category"})
    model = HistGradientBoostingRegressor(max_iter=3, categorical_features="from_dtype")
    fastforest.load(model.fit(X, people["score"])).save("model.ff")
    X.to_csv("data.csv")
    assert run("tune", "model.ff", "data.csv", "--budget", "0.02", "-o", "tuned.ff").status == 0
    assert_same_bits(fastforest.load("tuned.ff").predict(X), model.predict(X))


def test_tune(run, named, people, monkeypatch):
    pytest.importorskip("pyarrow")
    real_tune, calls = fastforest.Predictor.tune, []

    def tune(self, X, **options):
        calls.append((X.shape, options["batch_sizes"]))
        result = real_tune(self, X, **options)
        # Whether anything wins depends on the clock.
        self._model.adopt(make_tuned({"threads": 1}, self._model.engine.settings.isa))
        return result

    monkeypatch.setattr(fastforest.Predictor, "tune", tune)
    fastforest.load(named).save("model.ff")
    people.to_csv("data.csv")
    command = ["tune", "model.ff", "data.csv", "--budget", "0.05"]
    done = run(*command, "--batch-sizes", "1,50", "-o", "model.ff")
    assert done.status == 0
    assert "default" in done.out
    assert calls == [((200, 3), [1, 50])]
    assert facts(run("info", "model.ff"))["settings"] == "tuned"
    assert_same_bits(fastforest.load("model.ff").predict(people), named.predict(people))

    assert "needs 500 rows, but the data have 200" in run(*command, "--batch-sizes", "500").error
    assert "the data file itself" in run(*command, "-o", "data.csv").error
    joblib.dump(named, "model.ff")
    assert "the model file itself" in run(*command, "--allow-pickle", "-o", "model.ff").error


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("", 2, "required: COMMAND"),
        ("convert model.ff", 2, "required: -o"),
        ("predict m d --delimiter ab", 2, "'ab' is not one punctuation mark"),
        ("predict m d --encoding hex", 2, "not a known text encoding"),
        ("predict m d --jobs 0", 2, "other than 0"),
        ("tune m d --budget nan", 2, "not a positive number"),
        ("tune m d --batch-sizes 1,000", 2, "not a list of sizes"),
        ("info absent.ff", 1, "absent.ff: No such file"),
        ("info notes.txt", 1, "cannot load notes.txt: it is not in a supported model format"),
    ],
)
def test_errors_are_one_line(run, command, status, cause):
    Path("notes.txt").write_text("hello")
    done = run(*command.split())
    assert cause in done.error
    assert done.status == status


def test_an_unforeseen_error_is_one_line_too(run, monkeypatch):
    monkeypatch.setattr("fastforest._cli.info.run", lambda options: {}["key"])
    assert "KeyError: 'key'" in run("info", "model.ff").error


def test_a_missing_extra_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "fastforest._cli.predict", raising=False)
    assert "needs pyarrow: pip install pyarrow tqdm" in run("predict", "m", "d").error
