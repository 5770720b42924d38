"""`show_config`, and the settings that it reports."""

from importlib import metadata

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import fastforest
from fastforest._cores import available_cores
from fastforest._engine import available_isas
from fastforest._engine.driver import HAS_OPENMP
from fastforest._engine.settings import ISAS
from support.random_forests import random_forest
from support.subprocesses import run_python


def facts_in(text):
    lines = (line.partition(":") for line in text.splitlines())
    return {name: value.strip() for name, _, value in lines}


@pytest.fixture
def shown(capsys, monkeypatch):
    monkeypatch.delenv("FASTFOREST_ISA", raising=False)

    def shown():
        fastforest.show_config()
        return facts_in(capsys.readouterr().out)

    return shown


def test_show_config(shown):
    facts = shown()
    assert facts["fastforest"] == fastforest.__version__
    assert facts["instruction set"].startswith(f"{available_isas()[0]} (available: ")
    assert facts["OpenMP"] == ("yes" if HAS_OPENMP else "no")
    assert facts["numpy"] == np.__version__
    assert facts["scikit-learn"] == metadata.version("scikit-learn")


def test_show_config_imports_no_source_and_names_a_missing_one():
    script = """
import sys, fastforest
fastforest._config._SOURCES += ("no-such-library",)
fastforest.show_config()
print("imported:", *{"sklearn", "lightgbm", "xgboost", "onnx"} & sys.modules.keys())
"""
    facts = facts_in(run_python("-c", script))
    assert (facts["no-such-library"], facts["imported"]) == ("not installed", "")


@pytest.mark.parametrize("limit", [1, 2])
def test_show_config_follows_threadpool_limits(shown, limit):
    before = shown()["threads"]
    with threadpool_limits(limit, user_api="openmp"):
        assert int(shown()["threads"]) == (min(limit, available_cores()) if HAS_OPENMP else 1)
    assert shown()["threads"] == before


@pytest.mark.parametrize("isa", available_isas())
def test_an_instruction_set_can_be_forced(shown, monkeypatch, isa):
    monkeypatch.setenv("FASTFOREST_ISA", f"{isa.upper()} ")
    forest = random_forest()
    predictor, X = forest.predictor(), forest.rows(700)
    assert predictor._model.engine.settings.isa == shown()["instruction set"].split()[0] == isa
    np.testing.assert_array_equal(predictor.predict(X), forest.predict(X))


def test_an_empty_variable_forces_nothing(monkeypatch):
    monkeypatch.setenv("FASTFOREST_ISA", "")
    assert random_forest().predictor()._model.engine.settings.isa == available_isas()[0]


@pytest.mark.parametrize("isa", [*(isa for isa in ISAS if isa not in available_isas()), "sse9"])
def test_an_instruction_set_that_cannot_run_is_an_error(monkeypatch, isa):
    monkeypatch.setenv("FASTFOREST_ISA", isa)
    cause = "lacks" if isa in ISAS else "no known"
    with pytest.raises(ValueError, match=f"FASTFOREST_ISA is '{isa}'.*{cause}.*choose from"):
        random_forest().predictor()
