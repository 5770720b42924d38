"""Damaged and outsized files get a clear error, or load as a model that is safe to run."""

import functools
import json
import struct
import tracemalloc

import numpy as np
import pytest
from catboost import CatBoostClassifier

import fastforest
from fastforest._model import limits
from fastforest._predictor import model_of
from fastforest._sources.catboost.flatbuffers import Buffer
from support.catboost_models import (
    CATEGORICAL,
    assert_same,
    fit,
    frame,
    new_frame,
    raw_scores,
    with_combinations,
)
from support.model_files import put_together, take_apart
from support.subprocesses import run_python

KINDS = ["SymmetricTree", "Lossguide"]
ODD_WORDS = [0, 1, 2, 3, 17, 255, 2**16 - 1, 2**24, 0x7FC00000, 2**31 - 1, 2**31, 2**32 - 1]
ODD_ITEMS = [None, True, -1, 0, 40, 2**31, 10**30, 0.5, 1e308, "", "x", [], [[]], {}, {"value": 1}]


@functools.cache
def small_model(grow_policy):
    X, y = frame(60, n_towns=3)
    statistics = ["Borders", "Counter", "BinarizedTargetMeanValue"]
    options = {"iterations": 3, "depth": 3, "max_ctr_complexity": 2, "simple_ctr": statistics}
    labels = np.array(list("abc"))[(y // 3).astype(int)]
    model = fit(
        CatBoostClassifier, X, labels, cat_features=CATEGORICAL, grow_policy=grow_policy, **options
    )
    # Most of a small file would be text that nothing reads.
    for key in {"catboost_version_info", "output_options", "training"} & {*model.get_metadata()}:
        del model.get_metadata()[key]
    return model


def saved(model, folder, kind="cbm"):
    model.save_model(str(folder / f"model.{kind}"), format=kind)
    return folder / f"model.{kind}"


def loads_and_runs(path):
    """Say whether the file loads. If it does, it must also take rows on every path."""
    try:
        predictor = fastforest.load(path)
    except ValueError as error:
        message = str(error)
    else:
        schema = model_of(predictor).schema
        if schema.n_features < 100:
            rows = np.random.default_rng(0).integers(-2, 3, (40, schema.n_features))
            with np.errstate(all="ignore"):
                assert len(predictor.predict(rows)) == len(predictor.apply(rows)) == 40
                assert len(predictor.predict(rows[:1])) == 1
        return True
    assert message.startswith(f"cannot load {path}: ")
    assert any(
        word in message for word in ("invalid", "damaged", "limit", "support", "know", "lost")
    ), message
    return False


@pytest.mark.parametrize("grow_policy", KINDS)
def test_mutated_cbm_files(grow_policy, tmp_path):
    model = small_model(grow_policy).copy()
    model.get_metadata()["params"] = json.dumps({"loss_function": {"type": "MultiClass"}})
    path, rng = saved(model, tmp_path), np.random.default_rng(0)
    content, outcomes = path.read_bytes(), set()
    for _ in range(250):
        changed = bytearray(content)
        for at in rng.integers(8, len(content) - 4, rng.integers(1, 4)):
            if rng.random() < 0.5:
                changed[at] ^= 1 << rng.integers(8)
            else:
                struct.pack_into("<I", changed, at // 4 * 4, rng.choice(ODD_WORDS))
        path.write_bytes(changed)
        outcomes.add(loads_and_runs(path))
    assert outcomes == {False, True}


def places_in(item):
    """Yield each container and key, of a long list only the first few."""
    keys = item if isinstance(item, dict) else range(min(len(item), 3))
    for key in keys:
        yield item, key
        if isinstance(item[key], list | dict):
            yield from places_in(item[key])


@pytest.mark.parametrize("grow_policy", KINDS)
def test_mutated_json_exports(grow_policy, tmp_path):
    path, rng = saved(small_model(grow_policy), tmp_path, "json"), np.random.default_rng(0)
    top, outcomes = json.loads(path.read_text()), set()
    parameters = top["model_info"]["params"]
    top["model_info"]["params"] = {
        key: parameters[key] for key in ("cat_feature_params", "loss_function")
    }
    places = list(places_in(top))
    for index in rng.integers(len(places), size=200):
        owner, key = places[index]
        kept, owner[key] = owner[key], ODD_ITEMS[rng.integers(len(ODD_ITEMS))]
        path.write_text(json.dumps(top))
        outcomes.add(loads_and_runs(path))
        owner[key] = kept
    assert outcomes == {False, True}


def test_mutated_lookups_in_a_saved_file(tmp_path):
    path, rng = tmp_path / "model.ff", np.random.default_rng(0)
    fastforest.load(small_model("SymmetricTree")).save(path)
    (description, arrays), outcomes = take_apart(path.read_bytes()), set()
    for name in [name for name in arrays if name.startswith(("lookups.", "column_"))]:
        changes = [arrays[name][:-1], arrays[name][:0], arrays[name].astype(np.float32)]
        for word in (-1, 0, 1, 9, 2**31 - 1, 2**62):
            changes.append(arrays[name].copy())
            changes[-1][rng.integers(len(arrays[name]))] = np.int64(word).astype(arrays[name].dtype)
        for changed in changes:
            path.write_bytes(put_together(description, arrays | {name: changed}))
            outcomes.add(loads_and_runs(path))
    assert outcomes == {False, True}


@pytest.mark.parametrize("kind", ["cbm", "json"])
def test_a_file_that_is_cut_short_is_refused(kind, tmp_path):
    path = saved(small_model("SymmetricTree"), tmp_path, kind)
    content = path.read_bytes()
    for size in np.linspace(20, len(content) - 1, 25).astype(int):
        path.write_bytes(content[:size])
        with pytest.raises(ValueError, match="cut short"):
            fastforest.load(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_export_loads_however_it_was_saved_again(encoding, tmp_path):
    model, rows = with_combinations(), new_frame()
    path = saved(model, tmp_path, "json")
    top = dict(reversed(json.loads(path.read_text()).items()))
    path.write_text("\n" + json.dumps(top, indent=1), encoding, newline="\r\n")
    assert_same(fastforest.load(path).predict(rows, raw_score=True), raw_scores(model, rows))


def test_an_export_that_is_nested_too_deeply(tmp_path):
    (tmp_path / "deep").write_text('{"features_info": ' + "[" * 200_000)
    with pytest.raises(ValueError, match="nested too deeply"):
        fastforest.load(tmp_path / "deep")


def test_parts_that_are_shared_too_often_are_refused():
    n_tables, size = 2000, 10_000
    # A root whose first slot lists one table many times, whose first slot is a long vector.
    head = struct.pack("<I3H2xiII", 12, 6, 8, 4, 8, 4, n_tables)
    pointers = (4 * np.arange(n_tables, 0, -1, dtype="<u4")).tobytes()
    shared = struct.pack("<iII", len(head + pointers) - 4, 4, size) + bytes(size)
    tables = Buffer(memoryview(head + pointers + shared)).root().tables(0)
    assert len(tables[0].array(0, "u1")) == size
    with pytest.raises(ValueError, match="too many times"):
        [table.array(0, "u1") for table in tables]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"flat_feature_index": 2**30}, "features; the limit"),
        ({"flat_feature_index": 2**23}, "dropped features"),
        ({"class_names": [], "classes_count": 2**40}, "outputs; the limit"),
        ({"splits": [{"split_index": 0}] * 50}, "leaves"),
    ],
)
def test_a_small_file_cannot_ask_for_much_memory(changes, message, tmp_path):
    path = saved(small_model("SymmetricTree"), tmp_path, "json")
    top = json.loads(path.read_text())
    next(owner for owner, key in places_in(top) if key in changes).update(changes)
    path.write_text(json.dumps(top))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            fastforest.load(path)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("what", ["derived columns", "bytes of lookup tables"])
def test_the_limits_of_lookups(what, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, what, 3)
    with pytest.raises(ValueError, match=f"{what}; the limit is 3"):
        fastforest.load(with_combinations())


def test_files_load_without_catboost(tmp_path):
    model, row = with_combinations(), [0.5, "Tromsø 3", "XL", 0.0, 0, True]
    fastforest.load(model).save(tmp_path / "model.ff")
    paths = [saved(model, tmp_path), saved(model, tmp_path, "json"), tmp_path / "model.ff"]
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["catboost", "pandas", "scipy", "sklearn"]))
import fastforest
for path in sys.argv[1:]:
    print(fastforest.load(path).predict([{row!a}], raw_score=True)[0])
"""
    printed = run_python("-c", script, *paths).split()
    assert list(map(float, printed)) == [raw_scores(model, row)] * 3
