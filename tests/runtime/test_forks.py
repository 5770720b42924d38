"""A forked child gives the right answers, with a full team, and never hangs."""

import pytest

# The four threads of a team, and the thread that forked and now waits for them.
TEAM, TEAM_AND_CALLER = "4", "5"


@pytest.mark.parametrize(
    ("scenario", "threads"),
    [
        ("fork_after_predicting", [TEAM, TEAM_AND_CALLER]),
        ("fork_without_pythons_hooks", [TEAM_AND_CALLER]),
        ("fork_from_a_thread", [TEAM_AND_CALLER]),
        ("fork_while_predicting", [TEAM_AND_CALLER] * 3),
        ("fork_twice", [TEAM_AND_CALLER] * 3),
        ("fork_with_multiprocessing", [TEAM_AND_CALLER]),
        ("fork_and_predict_on_a_thread", [TEAM]),
        ("fork_where_no_thread_can_start", ["1"]),
    ],
)
def test_a_child_predicts(play, scenario, threads):
    assert play(scenario) == threads


@pytest.mark.parametrize("scenario", ["fork_after_lightgbm", "fork_before_import"])
def test_lightgbm_started_openmp_first(play, scenario):
    pytest.importorskip("lightgbm.basic")
    assert play(scenario) == [TEAM_AND_CALLER]


def test_a_child_predicts_while_python_shuts_down(play):
    # Whether Python is finalizing, and whether the answer is right: at exit, and in a destructor.
    assert play("fork_and_predict_while_exiting") == ["False", "True", "True", "True"]


def test_an_error_reaches_the_caller_in_a_child(play):
    assert play("fork_and_fail") == ["True", "4096"]
