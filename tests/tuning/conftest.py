import dataclasses

import pytest

from fastforest import Predictor
from fastforest._engine import tuned
from fastforest._engine.settings import NEVER
from fastforest._tuning import stopwatch, tuner
from support.random_forests import random_forest


class Machine:
    """A clock that only predictions and sleep move, by as much as a test says."""

    def __init__(self):
        self.seconds, self.naps, self.calls = 0.0, [], []
        self.cost = lambda settings, n_rows: 1e-3

    def perf_counter(self):
        return self.seconds

    def sleep(self, seconds):
        self.naps.append(seconds)
        self.seconds += seconds

    def charge(self, predictor, X):
        settings = predictor._model.engine.settings
        self.calls.append((settings, X))
        self.seconds += self.cost(settings, X.shape[0] if hasattr(X, "shape") else len(X))


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    """Eight threads, made-up times, and defaults that do not follow the cost rule."""
    machine, predict, cost_rule = Machine(), Predictor.predict, tuned.default_settings

    def timed_predict(self, X, **options):
        machine.charge(self, X)
        return predict(self, X, **options)

    def fixed_defaults(forest, layouts, isa):
        return dataclasses.replace(
            cost_rule(forest, layouts, isa),
            small_batch_kernel="walk",
            sweep_from=16,
            rows_per_block=4096,
            trees_per_block=1,
            threads=None,
            parallel_rows_from=1000,
            parallel_trees_from=NEVER,
        )

    monkeypatch.setattr(stopwatch, "time", machine)
    monkeypatch.setattr(Predictor, "predict", timed_predict)
    monkeypatch.setattr(tuned, "default_settings", fixed_defaults)
    monkeypatch.setattr(tuner, "thread_limit", lambda openmp, n_jobs: n_jobs or 8)
    return machine


@pytest.fixture(scope="session")
def forest():
    return random_forest()


@pytest.fixture
def predictor(forest, machine):
    predictor = forest.predictor()
    if "sweep" not in predictor._model.engine.layouts.kernels(predictor._model.engine.settings.isa):
        pytest.skip("this instruction set has only the walk")
    return predictor


@pytest.fixture(scope="session")
def X(forest):
    return forest.rows(2000)


@pytest.fixture
def four_trees_win(machine):
    """Makes `trees_per_block=4` twice as fast as anything else; a grid that holds it."""
    machine.cost = lambda settings, n_rows: 1e-3 if settings.trees_per_block == 4 else 2e-3
    return {"trees_per_block": [2, 4, 8]}
