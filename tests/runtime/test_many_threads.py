"""One predictor serves many Python threads, on one budget of cores."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastforest
from fastforest._engine import threads
from support import assert_same_bits, every_variant, with_settings
from support.random_forests import random_forest

pytestmark = pytest.mark.timeout(120)


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(threads, "_count_cores", lambda: 8)
    monkeypatch.setattr(threads, "_process", threads._Process(forked=False))


def teams_of_overlapping_calls(all_n_jobs):
    """Each call starts while those before it are still running."""
    teams, started, finish = [], threading.Semaphore(0), threading.Event()

    def work(n_threads):
        teams.append(n_threads)
        started.release()
        finish.wait()

    with ThreadPoolExecutor(len(all_n_jobs)) as pool:
        for n_jobs in all_n_jobs:
            pool.submit(threads.run_with_team, work, (), 99, n_jobs, None)
            started.acquire(timeout=30)
        finish.set()
    return teams


@pytest.mark.usefixtures("eight_cores")
def test_calls_share_one_budget_and_give_it_back():
    assert teams_of_overlapping_calls([None] * 4) == [8, 1, 1, 1]
    assert teams_of_overlapping_calls([3, 3, 3, None]) == [3, 3, 2, 1]
    assert teams_of_overlapping_calls([2, None]) == [2, 6]


@pytest.mark.usefixtures("eight_cores")
def test_a_call_that_fails_gives_its_cores_back():
    with pytest.raises(ZeroDivisionError):
        threads.run_with_team(lambda n_threads: n_threads / 0, (), 99, None, None)
    assert teams_of_overlapping_calls([None]) == [8]


def test_a_change_of_affinity_is_noticed(monkeypatch, eight_cores):
    assert threads.run_with_team(int, (), 99, None, None) == 8
    later = threads.monotonic() + 1
    monkeypatch.setattr(threads, "monotonic", lambda: later)
    monkeypatch.setattr(threads, "_count_cores", lambda: 3)
    assert threads.run_with_team(int, (), 99, None, None) == 3


def test_each_thread_gets_its_own_answers():
    forest = random_forest(n_trees=30, n_outputs=3)
    X = forest.rows(3000)
    expected = forest.predict(X)
    variants = [variant for _, variant in every_variant(forest.predictor())]

    def serve(seed):
        rng = np.random.default_rng(seed)
        for variant in variants:
            start = rng.integers(1000)
            rows = slice(start, start + rng.choice([1, 7, 100, 2000]))
            assert_same_bits(variant.predict(X[rows]), expected[rows])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(serve, range(16)))
    assert not threads._process.claims


def test_plain_calls_outlive_the_native_method_that_other_calls_replace():
    forest = random_forest()
    predictor, row = forest.predictor(), forest.rows(1)

    def serve(by_keyword):
        calls = range(5000)
        return {
            (predictor.predict(X=row) if by_keyword else predictor.predict(row)).item()
            for _ in calls
        }

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(serve, [False, True] * 2)) == [{forest.predict(row).item()}] * 4


@pytest.mark.parametrize("n_jobs", [1, None])
def test_other_threads_run_during_a_call(n_jobs):
    predictor = fastforest.load(random_forest(n_trees=50).predictor(), n_jobs=n_jobs)
    predictor = with_settings(predictor, rows_per_chunk=2**17)
    X, out = np.broadcast_to(np.zeros(4), (2**21, 4)), np.full(2**21, np.nan)
    saw_it_half_done, finished = False, threading.Event()

    def watch():
        nonlocal saw_it_half_done
        while not finished.wait(0.0005):
            saw_it_half_done |= np.isnan(out[-1]) and not np.isnan(out[0])

    # Python would otherwise hand the GIL over by itself.
    interval, watcher = sys.getswitchinterval(), threading.Thread(target=watch)
    sys.setswitchinterval(100)
    watcher.start()
    try:
        while not saw_it_half_done:
            out[0] = out[-1] = np.nan
            predictor.predict(X, out=out)
    finally:
        finished.set()
        sys.setswitchinterval(interval)
    assert (out == predictor.predict(X[:1])).all()
