import pytest


@pytest.mark.parametrize(
    ("method", "n_jobs", "forked"),
    [
        ("predict", 1, "no"),
        ("predict", 2, "no"),
        ("predict", 2, "yes"),
        ("shap_values", 1, "no"),
        ("shap_values", 2, "yes"),
        ("shap_interaction_values", 2, "no"),
        ("background", 2, "no"),
    ],
)
def test_ctrl_c_ends_a_long_call_and_the_next_one_is_right(play, method, n_jobs, forked):
    # Processor time, which a busy machine does not stretch.
    (seconds,) = play("interrupt", method, n_jobs, forked)
    assert float(seconds) < 1
