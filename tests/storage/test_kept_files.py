"""Files from earlier releases open, and give the answers that their source libraries gave.

If one of these tests fails, users' files would break: change the reader, never the kept files.
"""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import fastforest
from fastforest._model.head import OPERATIONS
from fastforest._model.limits import LIMITS
from support import assert_every_variant_gives, assert_same_bits
from support.model_files import (
    KEPT,
    KEPT_FILES,
    LINKS,
    current_rules,
    file_of,
    kept_answers,
    put_together,
    take_apart,
)
from support.random_forests import random_forest

MANUAL = Path(__file__).parents[2] / "docs" / "file-format.md"
FOREST = KEPT / "version_1" / "sklearn_forest.ff"


@pytest.mark.parametrize("mmap", [False, True], ids=["copied", "mapped"])
@pytest.mark.parametrize("path", KEPT_FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_kept_file_gives_the_answers_of_its_source(path, mmap):
    predictor, (rows, answers) = fastforest.load(path, mmap=mmap), kept_answers(path)
    assert answers
    for method, expected in answers.items():
        if method == "raw":
            assert_every_variant_gives(predictor, rows, expected, raw_score=True)
            continue
        got = getattr(predictor, method)(rows)
        if method == "shap_values":
            np.testing.assert_allclose(got, expected, atol=16 * np.finfo(expected.dtype).eps)
        elif method == "predict" and not predictor._model.plan.raw_is_prediction:
            # Platforms differ in the last bits of exp.
            ulps = 4 * np.finfo(expected.dtype).eps
            assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
            np.testing.assert_allclose(got, expected, rtol=ulps, atol=ulps)
        else:
            assert_same_bits(got.astype(str) if got.dtype == object else got, expected, method)


def test_there_is_a_file_from_every_source():
    kept = {(path.parent.name, path.stem.partition("_")[0]) for path in KEPT_FILES}
    sources = ("lightgbm", "onnx", "sklearn", "xgboost")
    assert kept >= {("version_1", source) for source in sources}


def test_kept_tuned_settings_apply_on_their_own_machine(monkeypatch):
    machine = {"isa": "avx512", "cpu": "another CPU", "cores": 64}
    assert fastforest.load(FOREST)._model.engine.settings.threads != 8
    monkeypatch.setattr("fastforest._engine.tuned._machine", lambda isa: machine)
    settings = fastforest.load(FOREST)._model.engine.settings
    assert (settings.sweep_from, settings.threads) == (1, 8)


@pytest.mark.parametrize("path", sorted(KEPT.glob("version_1/*.ff")), ids=lambda path: path.stem)
def test_a_bare_model_is_written_as_the_first_release_wrote_it(path):
    content = file_of(fastforest.load(path))
    (written, arrays), (kept, kept_arrays) = take_apart(content), take_apart(path.read_bytes())
    assert b'"version":"1"' in content[:80]
    assert (written | {"written_by": ""}, arrays.keys()) == (
        kept | {"written_by": ""},
        kept_arrays.keys(),
    )


def test_a_kept_pickle_holds_the_same_model():
    predictor = pickle.loads(FOREST.with_suffix(".pickle").read_bytes())
    assert file_of(predictor) == file_of(fastforest.load(FOREST))


def test_rules_keep_their_names_defaults_and_choices():
    """A file leaves out the rules that are at their defaults, so a new default would change it."""
    rules = current_rules()
    for name, kept in json.loads((KEPT / "version_1" / "rules.json").read_text()).items():
        assert repr(rules[name].get("default")) == repr(kept.get("default")), name
        assert set(rules[name].get("choices", ())) >= set(kept.get("choices", ())), name


@pytest.mark.parametrize(("dtype", "link"), LINKS)
def test_links_keep_their_names(tmp_path, dtype, link):
    source = random_forest(n_outputs=1 if link.endswith("_pair") else 3, dtype=dtype)
    description, arrays = take_apart(file_of(source.predictor()))
    description["scoring"]["link"] = link
    (tmp_path / "model.ff").write_bytes(put_together(description, arrays))
    expected = "float32" if link.startswith("onnx") and "double" not in link else dtype
    with np.errstate(all="ignore"):
        assert fastforest.load(tmp_path / "model.ff").predict(source.rows(5)).dtype == expected


def test_the_manual_lists_all_that_a_file_can_hold():
    manual = MANUAL.read_text(encoding="utf-8")
    words = {link for _, link in LINKS}
    arrays = (name for path in KEPT_FILES for name in take_apart(path.read_bytes())[1])
    words |= {
        re.sub(r"members\.\d+\.|steps\.\w+\.", "", name) for name in arrays
    } | OPERATIONS.keys()
    for name, facts in current_rules().items():
        words |= {name.partition(".")[2], *facts.get("choices", ())}
    assert not {word for word in words if f"`{word}`" not in manual}
    for what, limit in LIMITS.items():
        assert f"| {what.capitalize()} | {limit:,} |" in manual
