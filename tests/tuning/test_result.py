"""Records, the summary, the plot and the progress bar."""

import io
import json
import sys

import pytest

from fastforest import tune


@pytest.fixture
def result(predictor, X, machine, four_trees_win):
    def baseline(batch):
        machine.seconds += 2

    return tune(predictor, X, four_trees_win, batch_sizes=[1, 1000], baseline=baseline)


def test_pandas_takes_the_result_as_it_is(result):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(result)
    pd.testing.assert_frame_equal(frame, pd.DataFrame(result.trials))
    assert frame["stage"].value_counts().to_dict() == {
        "before": 2,
        "search": 8,
        "confirm": 4,
        "after": 2,
    }
    assert frame.loc[frame["mean"].idxmin(), "trees_per_block"] == 4


def test_records_are_plain_data_with_the_same_keys(result):
    assert json.loads(json.dumps(result.trials)) == result.trials
    assert len({tuple(trial) for trial in result.trials}) == 1


def test_the_summary(result):
    lines = str(result).splitlines()
    assert lines[:5] == [
        "Applied trees_per_block=4: 2.00 times as fast as the default.",
        "",
        "Time per call in each candidate's fastest sample:",
        "speed-up  1 row  1,000 rows  settings",
        "    2.00   1 ms        1 ms  trees_per_block=4 (applied)",
    ]
    assert "    1.00   2 ms        2 ms  default" in lines
    assert lines[-1] == " 0.00100    2 s         2 s  baseline"


def test_a_slow_spell_makes_no_candidate_look_faster(predictor, X, machine):
    machine.cost = lambda settings, n_rows: 3e-3 if 4 < len(machine.calls) < 25 else 1e-3
    table = tune(predictor, X[:8], number=1).summary().splitlines()[4:]
    assert max(float(line.split()[0]) for line in table if "..." not in line) == 1


def test_a_long_summary_is_cut_but_keeps_the_default(predictor, X, machine):
    machine.cost = lambda settings, n_rows: 1 / settings.trees_per_block
    lines = tune(predictor, X, {"trees_per_block": range(1, 31)}).summary().splitlines()
    assert lines[-2].endswith("default")
    assert lines[-1] == "... and 21 more, in .trials"


def test_the_plot_shows_each_candidate_at_each_size(result):
    pytest.importorskip("matplotlib").use("agg")
    from matplotlib import pyplot

    figure = result.plot()
    figure.savefig(io.BytesIO())
    pyplot.close(figure)
    assert [panel.get_title() for panel in figure.axes] == ["1 row", "1,000 rows"]
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert (labels[0], labels[-1]) == ("trees_per_block=4 (applied)", "baseline")
    dots = figure.axes[1].collections[-1].get_offsets()[:, 0]
    assert dots.tolist() == pytest.approx([1e-3, 2e-3, 2e-3, 2e-3, 2])


@pytest.mark.parametrize("has_grid", [True, False])
def test_the_bar_shows_the_best_speedup(predictor, X, four_trees_win, capsys, has_grid):
    pytest.importorskip("tqdm")
    grid = four_trees_win if has_grid else None
    tune(predictor, X[:8], grid)
    assert capsys.readouterr() == ("", "")
    tune(predictor, X[:8], grid, verbose=True)
    last = capsys.readouterr().err.split("\r")[-1]
    assert "100%" in last
    assert "best speed-up 2.00x" in last


def test_a_missing_extra_is_named(result, X, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    with pytest.raises(ImportError, match=r"needs matplotlib: pip install"):
        result.plot()
    with pytest.raises(ImportError, match=r"needs tqdm: pip install"):
        tune(result.predictor, X, verbose=True)
