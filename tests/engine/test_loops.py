"""The trial of threads in a loop of short calls, on a made-up clock."""

import pytest

from fastforest._engine import driver
from fastforest._engine.loops import Loop
from fastforest._engine.settings import NEVER
from support import assert_same_bits, with_settings
from support.random_forests import random_forest


def share_with_team(team_seconds, pause=1e-6, sizes=(32,), loop=None):
    loop, now, choices = loop or Loop(), 1.0, []
    for call in range(8000):
        choices.append(loop.wants_team(sizes[call % len(sizes)], now))
        ended = now + (team_seconds if choices[-1] else 30e-6)
        loop.record(now, ended)
        now = ended + pause
    return sum(choices) / len(choices)


def test_a_faster_team_takes_the_loop_until_it_slows_down():
    loop = Loop()
    assert share_with_team(18e-6, loop=loop) > 0.95
    share_with_team(35e-6, loop=loop)
    assert 0 < share_with_team(35e-6, loop=loop) < 0.05


@pytest.mark.parametrize(
    "calls", [{"pause": 1e-3}, {"sizes": (20, 32)}, {"sizes": [32] * 200 + [1]}]
)
def test_other_calls_never_wake_threads(calls):
    assert share_with_team(18e-6, **calls) == 0


def test_the_engine_tries_a_team_and_gives_the_same_answers(monkeypatch):
    teams, run_with_team = [], driver.run_with_team
    monkeypatch.setattr(driver, "run_with_team", lambda *a: teams.append(a) or run_with_team(*a))
    monkeypatch.setattr(driver, "perf_counter", lambda: 1.0)
    forest = random_forest()
    changes = {"sweep_from": NEVER, "parallel_rows_from": 10, "wake_threads_from": 100}
    predictor, X = with_settings(forest.predictor(), **changes), forest.rows(20)
    for _ in range(300):
        assert_same_bits(predictor.predict(X), forest.predict(X))
    assert len(teams) == 8
