"""What the tuner tries, what it records and when it applies a winner."""

import itertools

import numpy as np
import pytest

import fastforest
from fastforest import Predictor, tune
from fastforest._engine.tuned import params_of
from support import assert_same_bits
from support.random_forests import random_forest


def searched(result):
    return [trial for trial in result.trials if trial["stage"] == "search"]


def test_the_winner_of_a_grid_is_applied(predictor, forest, X, four_trees_win):
    default = params_of(predictor._model.engine.settings)
    result = tune(predictor, X, four_trees_win)
    assert result.applied
    assert result.predictor is predictor
    assert result.speedup == pytest.approx(2)
    assert result.best == default | {"trees_per_block": 4}
    assert predictor._model.engine.settings.trees_per_block == 4
    assert_same_bits(predictor.predict(X), forest.predict(X))


def test_a_grid_is_searched_in_full_whatever_the_budget(predictor, X, machine):
    machine.cost = lambda settings, n_rows: 1e-3 * settings.trees_per_block
    grid = {"trees_per_block": np.array([8, 64]), "threads": range(1, 4), "rows_per_block": 50}
    result = tune(predictor, X, grid, batch_sizes=[9, 1], budget=1e-6, n_tries=2, repeat=4)
    tried = [(t["trees_per_block"], t["threads"], t["batch_size"]) for t in searched(result)]
    one_pass = [(1, None, 1), (1, None, 9), *itertools.product([8, 64], [1, 2, 3], [1, 9])]
    assert tried == 2 * one_pass
    assert {trial["repeat"] for trial in result.trials} == {4}
    assert not result.applied


def test_a_trial_follows_number_repeat_warmup_and_sleep(predictor, X, machine):
    # The check of the answers, three calls to warm up, and three samples of two calls.
    costs = iter([9, 9, 9, 9, 1, 1, 2, 2, 5, 7])
    machine.cost = lambda settings, n_rows: next(costs) if settings.threads else 0.5
    result = tune(predictor, X, {"threads": [1]}, number=2, repeat=3, warmup=3, sleep=0.25)
    assert next(costs, None) is None
    assert machine.naps == [0.25, 0.25]
    expected = {"mean": 3, "deviation": np.std([1, 2, 6]), "minimum": 1, "median": 2, "maximum": 6}
    assert {name: result.trials[1][name] for name in expected} == pytest.approx(expected)
    assert (result.trials[1]["number"], result.trials[1]["repeat"]) == (2, 3)


def test_quick_calls_are_timed_many_at_once_and_on_fresh_rows(predictor, X, machine):
    machine.cost = lambda settings, n_rows: 1e-4
    result = tune(predictor, X, {"threads": [None]}, batch_sizes=1, repeat=4)
    assert result.trials[0]["number"] in (50, 51)
    starts = [batch.ctypes.data for _, batch in machine.calls[-200:]]
    assert len(set(starts)) == 200


def test_a_clock_that_stands_still_does_no_harm(predictor, X, machine):
    machine.cost = lambda settings, n_rows: 0
    assert not tune(predictor, X[:1], {"threads": 1}, repeat=1).applied


def test_the_baseline_runs_before_and_after(predictor, X, machine, four_trees_win):
    def baseline(batch):
        machine.seconds += len(batch)

    result = tune(predictor, X, four_trees_win, batch_sizes=3, baseline=baseline)
    ends = [(t["name"], t["stage"], t["mean"]) for t in (result.trials[0], result.trials[-1])]
    three = pytest.approx(3)
    assert ends == [("baseline", "before", three), ("baseline", "after", three)]
    assert result.speedup == pytest.approx(2)


def test_the_confirmation_alternates(predictor, X, machine, four_trees_win):
    tune(predictor, X, four_trees_win, number=1)
    assert [settings.trees_per_block for settings, _ in machine.calls[-24:]] == [4, 1, 1, 4] * 6


@pytest.mark.parametrize(
    "later_costs",
    [[1.0], [0.99], [0.5, 0.5, 1.5]],
    ids=["a lucky trial", "too small a gain", "loses a third of the rounds"],
)
def test_a_doubtful_winner_is_not_applied(predictor, X, machine, later_costs):
    costs = itertools.chain([0.1] * 7, itertools.cycle(later_costs))
    machine.cost = lambda settings, n_rows: next(costs) if settings.threads else 1.0
    result = tune(predictor, X, {"threads": 1}, number=1)
    assert (result.applied, result.speedup, result.best["threads"]) == (False, 1.0, None)
    assert predictor._model.tuned is None
    assert "threads=1 led, but was not confirmed" in result.summary()


def test_a_machine_that_warms_up_fools_nobody(predictor, X, machine):
    machine.cost = lambda settings, n_rows: 0.01 * 0.98 ** len(machine.calls)
    result = tune(predictor, X, {"threads": [1, 2]}, number=1)
    assert "confirm" in {trial["stage"] for trial in result.trials}
    assert not result.applied


def test_no_batch_size_pays_for_another(predictor, X, machine):
    costs = {None: (1, 1), 1: (0.1, 1.5), 2: (0.5, 1)}
    machine.cost = lambda settings, n_rows: costs[settings.threads][n_rows > 1]
    result = tune(predictor, X, {"threads": [1, 2]}, batch_sizes=[1, 100])
    assert result.best["threads"] == 2
    assert result.speedup == pytest.approx(2**0.5)


@pytest.mark.parametrize("spoil", [lambda y: np.nextafter(y, np.inf), lambda y: y * np.nan])
def test_a_candidate_with_other_answers_never_wins(
    predictor, X, four_trees_win, monkeypatch, spoil
):
    predict = Predictor.predict

    def faulty(self, rows):
        scores = predict(self, rows)
        if self._model.engine.settings.trees_per_block == 4 and len(rows) > 1:
            scores[-1] = spoil(scores[-1])
        return scores

    monkeypatch.setattr(Predictor, "predict", faulty)
    with pytest.warns(RuntimeWarning, match="wrong answers: trees_per_block=4"):
        result = tune(predictor, X, four_trees_win, batch_sizes=[1, 100], n_tries=2)
    assert not result.applied
    assert "wrong answers" in result.summary()


def test_the_predictor_is_untouched_until_the_end(predictor, X, machine, four_trees_win):
    engine, cost = predictor._model.engine, machine.cost

    def interrupt_the_end(batch):
        if len(machine.calls) > 20:
            raise KeyboardInterrupt
        machine.seconds += 1

    def watched_cost(settings, n_rows):
        assert predictor._model.engine is engine
        return cost(settings, n_rows)

    machine.cost = watched_cost
    with pytest.raises(KeyboardInterrupt):
        tune(predictor, X, four_trees_win, baseline=interrupt_the_end)
    assert predictor._model.engine is engine


def test_earlier_settings_compete_again(predictor, X, machine, four_trees_win):
    tune(predictor, X, four_trees_win)
    assert tune(predictor, X, {"threads": 1}).best["trees_per_block"] == 4
    assert tune(predictor, X).best["trees_per_block"] == 4
    machine.cost = lambda settings, n_rows: 1e-3
    assert tune(predictor, X).best["trees_per_block"] == 1
    assert predictor._model.tuned is None


def way_of(settings, n_rows):
    if n_rows >= settings.parallel_rows_from:
        return "rows"
    return "trees" if settings.parallel_trees_from <= n_rows <= 512 else "serial"


@pytest.mark.parametrize(
    ("size", "is_fast", "changes"),
    [
        (8, lambda s: s.sweep_from <= 8, {"sweep_from": 8}),
        (100, lambda s: s.sweep_from > 100, {"sweep_from": 101}),
        (600, lambda s: s.sweep_from > 600, {"sweep_from": None}),
        (600, lambda s: way_of(s, 600) == "rows", {"parallel_rows_from": 600}),
        (1500, lambda s: way_of(s, 1500) == "serial", {"parallel_rows_from": 1501}),
        (1, lambda s: way_of(s, 1) == "trees", {"parallel_trees_from": 1}),
        (1500, lambda s: s.threads == 4, {"threads": 4}),
        (8, lambda s: s.trees_per_block == 16, {"trees_per_block": 16}),
    ],
)
def test_the_search_changes_no_more_than_it_must(predictor, X, machine, size, is_fast, changes):
    default = params_of(predictor._model.engine.settings)
    machine.cost = lambda settings, n_rows: 1e-3 if is_fast(settings) else 2e-3
    assert tune(predictor, X, batch_sizes=size).best == default | changes


def test_the_search_builds_on_its_gains(predictor, X, machine):
    def cost(settings, n_rows):
        if n_rows == 1:
            return 1e-3 if way_of(settings, 1) == "trees" else 2e-3
        if settings.sweep_from <= 512:
            return 4e-3
        return 2e-3 / (1 + (settings.rows_per_block == 256) + (settings.trees_per_block == 4))

    machine.cost = cost
    result = tune(predictor, X, batch_sizes=[1, 2000], budget=10)
    found = {"sweep_from": None, "rows_per_block": 256, "trees_per_block": 4}
    assert result.best.items() >= (found | {"parallel_trees_from": 1}).items()
    assert result.speedup == pytest.approx(12**0.5)


def test_a_lucky_step_is_not_built_on(predictor, X, machine):
    luck = iter([1e-3] * 8)

    def cost(settings, n_rows):
        seconds = next(luck, 4e-3) if settings.sweep_from == 8 else 4e-3
        return seconds / 2 if way_of(settings, 8) == "trees" else seconds

    machine.cost = cost
    result = tune(predictor, X[:8], number=1)
    assert (result.best["sweep_from"], result.best["parallel_trees_from"]) == (16, 8)


def test_a_threshold_that_is_no_longer_needed_returns_to_its_default(predictor, X, machine):
    costs = {("trees", 1): 3e-3, ("trees", 4): 2e-3, ("serial", 4): 1e-3}
    machine.cost = lambda s, n_rows: costs.get((way_of(s, 8), s.trees_per_block), 4e-3)
    result = tune(predictor, X[:8])
    assert (result.best["trees_per_block"], result.best["parallel_trees_from"]) == (4, None)


def test_deep_trees_get_the_settings_of_the_walk(X, machine):
    predictor = random_forest(n_trees=1, n_leaves=5000).predictor()
    machine.cost = lambda settings, n_rows: 1e-3 if settings.rows_per_block == 256 else 2e-3
    assert tune(predictor, X).best.items() >= {"rows_per_block": 256, "sweep_from": 16}.items()


def test_one_thread_means_no_trials_of_threads(predictor, X):
    result = tune(fastforest.load(predictor, n_jobs=1), X, batch_sizes=[1, 100, 2000])
    names = {trial["name"] for trial in result.trials}
    assert len(names) > 3
    assert not [name for name in names if "parallel" in name or "threads" in name]


@pytest.mark.parametrize("budget", [0.2, 2])
@pytest.mark.parametrize(
    "options", [{}, {"batch_sizes": [1, 30]}, {"n_tries": 3}, {"repeat": 50}, {"sleep": 0.01}]
)
def test_the_search_keeps_to_its_budget(predictor, X, machine, budget, options):
    def cost(settings, n_rows):
        return (2e-4 + 1e-5 * n_rows) * (0.5 if settings.sweep_from > 16 else 1)

    machine.cost = cost
    result = tune(predictor, X, budget=budget, **options)
    assert result.applied
    assert machine.seconds <= 1.1 * budget


def test_too_many_rows_for_the_budget_are_cut_and_the_summary_says_so(predictor, X, machine):
    machine.cost = lambda settings, n_rows: 3e-5 * n_rows
    result = tune(predictor, X)
    assert {trial["batch_size"] for trial in result.trials} == {256}
    assert "256 of the 2,000 rows" in result.summary()


@pytest.mark.parametrize(("budget", "runs_out"), [(0.06, True), (2, False)])
def test_the_summary_says_if_the_budget_ran_out(predictor, X, budget, runs_out):
    assert ("budget ran out" in tune(predictor, X[:8], budget=budget).summary()) == runs_out


def test_a_budget_too_small_for_a_comparison_changes_nothing(predictor, X, four_trees_win):
    tune(predictor, X, four_trees_win)
    result = tune(predictor, X, budget=1e-3)
    assert not result.applied
    assert result.best["trees_per_block"] == 4
    assert "the budget is too small" in result.summary()
