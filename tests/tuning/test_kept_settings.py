"""Tuned settings travel with the model, and are set aside where they do not belong."""

import copy
import logging
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastforest
from fastforest._engine import Layouts, available_isas, tuned
from support import assert_same_bits
from support.random_forests import predictor_of


@pytest.fixture
def fast(predictor, X, four_trees_win):
    return fastforest.tune(predictor, X, four_trees_win).predictor


@pytest.fixture(params=["pickle", "file"])
def reopen(request, tmp_path):
    def through_a_file(predictor):
        predictor.save(tmp_path / "model")
        return fastforest.load(tmp_path / "model")

    return through_a_file if request.param == "file" else lambda p: pickle.loads(pickle.dumps(p))


def is_tuned(predictor):
    return predictor._model.engine.settings.trees_per_block == 4


def test_settings_survive(fast, reopen):
    assert is_tuned(fast)
    assert reopen(fast)._model.engine.settings == fast._model.engine.settings
    assert is_tuned(copy.deepcopy(fast))


@pytest.mark.parametrize(("probe", "fact"), [("_cpu_model", "cpu"), ("available_cores", "cores")])
def test_another_machine_sets_them_aside_but_keeps_them(
    fast, reopen, monkeypatch, caplog, probe, fact
):
    with monkeypatch.context() as elsewhere, caplog.at_level(logging.INFO, "fastforest"):
        elsewhere.setattr(tuned, probe, lambda: 999)
        abroad = reopen(fast)
    assert not is_tuned(abroad)
    assert f"set aside: they need {fact}" in caplog.text
    assert is_tuned(reopen(abroad))


def test_forcing_another_instruction_set_sets_them_aside(fast, reopen, monkeypatch):
    for isa in available_isas():
        monkeypatch.setenv("FASTFOREST_ISA", isa)
        again = reopen(fast)
        assert again._model.engine.settings.isa == isa
        assert is_tuned(again) == (isa == fast._model.engine.settings.isa)
    monkeypatch.setenv("FASTFOREST_ISA", "mmx")
    with pytest.raises(ValueError, match="FASTFOREST_ISA"):
        reopen(fast)


@pytest.mark.parametrize(
    "change",
    [
        {"prefetch": 2},
        {"isa": "portable"},
        {"rows_per_chunk": 1},
        {"kernel": "jit"},
        {"kernel": ["walk"]},
        {"kernel": "across"},
        {"rows_per_block": 0},
        {"rows_per_block": None},
        {"rows_per_block": 64.0},
        {"threads": True},
        {"sweep_from": 2**64},
        {"parallel_rows_from": "5"},
    ],
    ids=str,
)
def test_one_bad_setting_sets_all_aside(fast, reopen, monkeypatch, change):
    monkeypatch.setattr(Layouts, "has", lambda self, route, isa: route in ("walk", "sweep"))
    fast._model.tuned["settings"] |= change
    assert (
        reopen(fast)._model.engine.settings == predictor_of(fast._model.plan)._model.engine.settings
    )


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@given(junk=JSON)
def test_any_data_in_any_place_gives_the_same_answers(fast, forest, X, junk):
    good, expected = fast._model.tuned, forest.predict(X[:40])
    damaged = [junk, good | {"more": junk}, good | {"machine": junk}, good | {"settings": junk}]
    for data in damaged:
        assert not is_tuned(predictor_of(fast._model.plan, tuned=data))
    for part, facts in good.items():
        for name in facts:
            predictor = predictor_of(fast._model.plan, tuned=good | {part: facts | {name: junk}})
            assert_same_bits(predictor.predict(X[:40]), expected)


@pytest.mark.parametrize(
    ("text", "model"),
    [
        ("cpu family\t: 6\nmodel\t\t: 143\nmodel name\t: Xeon\ncpu MHz\t: 2100\n", "Xeon 6 143"),
        ("CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n\nCPU part\t: 0xd40\n", "0x41 0xd0c"),
        ("", "Intel64 Family 6"),
        (None, "Intel64 Family 6"),
    ],
)
def test_the_cpu_is_known_by_facts_that_do_not_change(tmp_path, monkeypatch, text, model):
    monkeypatch.setenv("PROCESSOR_IDENTIFIER", "Intel64 Family 6")
    if text is not None:
        (tmp_path / "cpuinfo").write_text(text)
    assert tuned._cpu_model(str(tmp_path / "cpuinfo")) == model
