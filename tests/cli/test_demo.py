import subprocess
import sys

import numpy as np
import pytest

import fastforest
from fastforest._cli import demo, main


@pytest.fixture(autouse=True)
def few_rows(monkeypatch):
    monkeypatch.setattr(demo, "_ROWS", 500)


def test_all_models_agree(capsys):
    pytest.importorskip("lightgbm")
    assert main(["demo"]) == 0
    forest, booster, *pipelines = capsys.readouterr().out.splitlines()[-4:]
    assert all(line.startswith("Pipeline") for line in pipelines)
    assert forest.startswith("Random forest")
    assert booster.startswith("LightGBM")
    for line in (forest, booster, *pipelines):
        assert line.count(" ms") == 2
        assert line.endswith("identical")


def test_without_the_extras_the_forests_run_alone(capsys, monkeypatch):
    for package in ("lightgbm", "tqdm"):
        monkeypatch.setitem(sys.modules, package, None)
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    assert "lightgbm cannot be imported" in printed
    assert printed.count("identical") == 3


def test_one_wrong_bit_fails_the_demo(capsys, monkeypatch):
    right = fastforest.FastForestRegressor.predict

    def wrong(self, X):
        answers = right(self, X)
        answers[0] = np.nextafter(answers[0], np.inf)
        return answers

    monkeypatch.setattr(fastforest.FastForestRegressor, "predict", wrong)
    assert main(["demo"]) == 1
    assert "DIFFERENT in 1 of 500 rows" in capsys.readouterr().out


def test_version_through_python_dash_m(tmp_path):
    command = [sys.executable, "-m", "fastforest", "--version"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout == f"fastforest {fastforest.__version__}\n"
