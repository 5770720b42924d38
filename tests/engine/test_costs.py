"""The cost rule, on shapes for which the best choice is beyond doubt."""

import numpy as np
import pytest

from fastforest import load
from fastforest._engine import available_isas, default_settings
from fastforest._engine.driver import engine as driver
from fastforest._engine.kernels.trees import Trees
from fastforest._engine.settings import NEVER
from support import assert_every_variant_gives, with_settings
from support.random_forests import random_forest


def settings_for(isa=None, **shape):
    engine = random_forest(**shape).predictor()._model.engine
    settings = default_settings(engine.forest, engine.layouts, isa or engine.settings.isa)
    settings.check_fits(engine.layouts)
    return settings


@pytest.mark.parametrize("isa", available_isas())
def test_many_small_trees_take_the_vector_kernels(isa):
    settings = settings_for(isa, n_trees=300, n_leaves=16, n_features=5)
    assert settings.small_batch_kernel == ("walk" if isa == "portable" else "across")
    assert 1 < settings.sweep_from <= 512
    assert (settings.sweep_from <= 32 < settings.long_sweep_from) == (isa != "portable")


def test_a_few_rows_walk_down_large_trees():
    settings = settings_for(n_trees=4, n_leaves=1000)
    assert settings.small_batch_kernel == "walk"
    assert settings.sweep_from > 16


def test_threads_wait_for_enough_work():
    tiny, large = settings_for(n_trees=1, n_leaves=2), settings_for(n_trees=300, n_leaves=16)
    assert tiny.parallel_trees_from == NEVER
    assert 1 < large.parallel_rows_from < tiny.parallel_rows_from
    assert large.rows_per_chunk < tiny.rows_per_chunk


def test_a_short_sweep_is_not_halved():
    settings = settings_for(n_trees=300, n_leaves=64, n_features=5)
    assert 128 < settings.split_sweeps_from < 1000


def test_a_small_batch_on_a_forest_that_outgrows_the_cache_is_split_by_trees(monkeypatch):
    monkeypatch.setattr("fastforest._engine.costs._CACHE_BYTES", 0)
    settings = settings_for(n_trees=100, n_leaves=300)
    assert settings.parallel_trees_from < min(64, settings.parallel_rows_from)


@pytest.mark.parametrize(("n_rows", "most"), [(99, []), (100, [2]), (400, [8]), (2000, [12])])
def test_each_thread_gets_a_fair_amount_of_work(monkeypatch, n_rows, most):
    limits, run_with_team = [], driver.run_with_team

    def spy(*arguments):
        limits.append(arguments[-1])
        return run_with_team(*arguments)

    monkeypatch.setattr(driver, "run_with_team", spy)
    forest = random_forest()
    changes = {"parallel_rows_from": 100, "parallel_trees_from": NEVER, "threads": 12}
    changes |= {"sweep_from": NEVER}
    with_settings(forest.predictor(), **changes).predict(forest.rows(n_rows))
    assert limits == most


def test_depth_is_judged_from_trees_of_every_size():
    """Evenly spaced trees of a multiclass booster may all belong to one easy class."""
    xgboost = pytest.importorskip("xgboost")
    X = np.random.default_rng(0).normal(size=(2000, 3))
    y = np.where(X[:, 0] > 1, 3, np.arange(len(X)) % 3)
    model = xgboost.XGBClassifier(n_estimators=8, max_depth=8, n_jobs=1).fit(X, y)
    forest = load(model)._model.forest
    assert Trees(forest, np.ones(forest.n_trees, bool)).mean_depth > 4


def test_thousands_of_outputs_take_shorter_blocks():
    forest = random_forest(n_trees=5, n_leaves=4, n_outputs=20_000, vector_leaves=True)
    X = forest.rows(60)
    assert_every_variant_gives(forest.predictor(), X, forest.predict(X))
