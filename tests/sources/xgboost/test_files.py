"""JSON and UBJSON files: of every release, as editors leave them, and damaged."""

import codecs
import copy
import json
import random
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost

import fastforest
from support import assert_every_variant_gives, assert_same_bits, shared_model
from support.subprocesses import run_python
from support.versions import has
from support.xgboost_models import (
    CLASSES,
    TARGETS,
    X,
    Y,
    assert_same_as_booster,
    booster_of,
    document_of,
    matrix,
    train,
    trees_of,
)

NAMES_THE_FILE = r"cannot load .*model\.dat: "
N_MUTATIONS = 200
FRAME = pd.DataFrame({"é": X[:, 0], "kind": pd.Categorical(np.array(list("abc"))[CLASSES])})
BOOSTERS = {
    "categories": train(FRAME, rounds=2, max_depth=2),
    "dart": train(X[:, :2], Y > 0, 2, max_depth=2, booster="dart", objective="binary:logistic"),
}
if has("xgboost>=2.0"):
    BOOSTERS["vectors"] = train(
        X[:, :2], TARGETS, 2, max_depth=2, multi_strategy="multi_output_tree"
    )
BOOSTER = BOOSTERS["categories"]
TEXT, BINARY = bytes(BOOSTER.save_raw("json")), bytes(BOOSTER.save_raw("ubj"))
EXPECTED = BOOSTER.predict(matrix(FRAME))
ROWS = np.column_stack([X[:, 0], CLASSES])


@pytest.fixture
def load(tmp_path):
    def load_content(content):
        path = tmp_path / "model.dat"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return fastforest.load(path)

    return load_content


@pytest.mark.parametrize("encoding", ["json", "ubj"])
@pytest.mark.parametrize("name", BOOSTERS)
def test_both_encodings(name, encoding, load):
    booster = BOOSTERS[name]
    predictor = load(bytes(booster.save_raw(encoding)))
    assert_every_variant_gives(predictor, ROWS, fastforest.load(booster).predict(ROWS))
    data = matrix(ROWS, feature_names=booster.feature_names)
    assert_same_bits(predictor.predict(ROWS), booster.predict(data))


def test_memory_snapshot(load):
    assert_same_bits(load(bytes(BOOSTER.__getstate__()["handle"])).predict(FRAME), EXPECTED)


@pytest.mark.parametrize("dump_format", ["text", "json"])
def test_a_dump_is_refused_with_advice(dump_format, tmp_path):
    BOOSTER.dump_model(tmp_path / "model.dat", dump_format=dump_format, with_stats=True)
    with pytest.raises(ValueError, match=NAMES_THE_FILE + r".*dump_model.*use save_model"):
        fastforest.load(tmp_path / "model.dat")


def test_files_need_no_xgboost(tmp_path):
    (tmp_path / "text").write_bytes(TEXT)
    (tmp_path / "binary").write_bytes(BINARY)
    script = (
        "import sys; sys.modules.update(xgboost=None, sklearn=None, scipy=None)\n"
        "import fastforest\n"
        "for path in sys.argv[1:]: print(fastforest.load(path).predict([[0.5, 1]])[0])"
    )
    output = run_python("-c", script, *tmp_path.iterdir())
    expected = BOOSTER.inplace_predict(np.array([[0.5, 1]] * 2))
    assert_same_bits(np.float32(output.split()), expected)


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).with_name("releases").glob("*.jsonl")), ids=lambda path: path.stem
)
def test_the_answers_of_other_releases(path, load):
    lines = path.read_bytes().splitlines()
    for record, content in zip(map(json.loads, lines[::2]), lines[1::2], strict=True):
        # Another platform's exp and log may differ from those that made the record.
        answers = load(content).predict(record["rows"])
        np.testing.assert_array_max_ulp(answers, np.float32(record["answers"]), 4)


def test_public_model_of_release_1_4():
    path = shared_model("tl2cgen/xgb_toy_categorical_model.json")
    codes = [np.nan, -1, 0, 1, 2, 3, 4, 5, 40]
    rows = np.array([(first, second) for first in codes for second in codes])
    assert_same_as_booster(fastforest.load(path), xgboost.Booster(model_file=path), rows)


PRETTY = json.dumps(json.loads(TEXT), indent=2, ensure_ascii=False)
SAVED_AGAIN = {
    "indented": PRETTY.encode(),
    "CRLF": PRETTY.replace("\n", "\r\n").encode(),
    "byte-order mark": codecs.BOM_UTF8 + TEXT,
    "blank lines": b"\n \n" + TEXT + b"\r\n\r\n \n",
    "UTF-16": PRETTY.encode("utf-16"),
    "escaped": json.dumps(json.loads(TEXT)).encode(),
    "keys reversed": json.dumps(
        json.loads(TEXT, object_pairs_hook=lambda p: dict(p[::-1]))
    ).encode(),
    "whole numbers without a point": re.sub(r"\.0\b", "", PRETTY).encode(),
}


@pytest.mark.parametrize("how", SAVED_AGAIN)
def test_saved_again_by_another_program(how, load):
    assert_same_bits(load(SAVED_AGAIN[how]).predict(FRAME), EXPECTED)


def test_a_decimal_that_float64_would_round_wrongly(load):
    value = np.uint32(0x15AE43FD).view(np.float32)
    document = document_of(train(rounds=1, gamma=1e9, base_score=0))
    trees_of(document)[0]["split_conditions"] = [7.038531e-26]
    assert str(value) == "7.038531e-26"
    assert_same_bits(load(document).predict(X[:1]), np.array([value]))


@pytest.mark.parametrize("constant", ["NaN", "Infinity", "-Infinity"])
def test_a_constant_among_whole_numbers_and_reals_shifts_no_other_list(constant, load):
    document = document_of(BOOSTER)
    trees_of(document)[0]["loss_changes"][:3] = [float(constant), 0, 0.5]
    assert_same_bits(load(document).predict(FRAME), EXPECTED)


def edited(*path_and_value, name="categories"):
    """The model with one item replaced, or removed if the value is None."""
    *path, last, value = path_and_value
    document = part = document_of(BOOSTERS[name])
    for key in path:
        part = part[key]
    if value is None:
        del part[last]
    else:
        part[last] = value
    return document


SIZES = ("learner", "learner_model_param")
MODEL = ("learner", "gradient_booster", "model")
TREE = (*MODEL, "trees", 0)
HUGE = (2**40).to_bytes(8, "big")
OLD_BINARY = b"\0\0\0?\2".ljust(136, b"\0") + b"\x0a".ljust(8, b"\0") + b"reg:linear\6"
BAD_FILES = [
    (edited("version", [1, 3, 3]), "written by XGBoost 1.3.3"),
    (BOOSTER.save_config().encode(), "save_config"),
    (bytes(train(booster="gblinear").save_raw("json")), "'gblinear' is not supported"),
    (edited("learner", "objective", "name", "reg:new"), "objective 'reg:new' is not supported"),
    (edited("learner", "feature_names", ["a"]), "one name per feature"),
    (edited(*SIZES, "num_feature", "99999999999", name="dart"), "features; the limit"),
    (edited(*SIZES, "num_class", "99999999999"), "outputs; the limit"),
    (edited(*SIZES, "num_class", "-1"), "'-1', not a count"),
    (edited(*SIZES, "base_score", "[1,2]"), "not one number"),
    (edited(*SIZES, "base_score", "2", name="dart"), "outside the range of binary:logistic"),
    (edited("learner", "gradient_booster", "weight_drop", [1], name="dart"), "1 items instead"),
    (edited(*MODEL, "trees", 1, None), "num_trees is 2"),
    (edited(*MODEL, "tree_info", 0, 1), "names an output outside"),
    (edited(*MODEL, "iteration_indptr", [0, 3]), "does not rise from 0 to 2"),
    (edited(*MODEL, "scale", 2), "has the key 'scale'"),
    (edited(*TREE, "id", 1), "id of tree 0 is not its place"),
    (edited(*TREE, "tree_param", "num_nodes", "2000000000"), "instead of 2000000000"),
    (edited(*TREE, "tree_param", "size_leaf_vector", "5"), "is 5, but there are 1 outputs"),
    (edited(*TREE, "default_left", None), "default_left of tree 0 is missing"),
    (edited(*TREE, "left_children", 0, 0), "cycle"),
    (edited(*TREE, "left_children", 0, 2), "shared child"),
    (edited(*TREE, "left_children", 0, 2**32 + 1), "out of range"),
    (edited(*TREE, "left_children", 0, 1.5), "not a list of integers"),
    (edited(*TREE, "split_indices", 0, 2), "feature"),
    (edited(*TREE, "split_type", 0, 2), "neither 0 nor 1"),
    (edited(*TREE, "split_type", [1] * 7), "category set that does not exist"),
    (edited(*TREE, "split_conditions", 3, "1"), "not a list of numbers"),
    (edited(*TREE, "split_conditions", 3, [1.5]), "of tree 0 is not a list of numbers"),
    (edited(*TREE, "categories", 0, 2**24), "has a code outside"),
    (edited(*TREE, "categories_sizes", 0, 2**40), "does not agree"),
    (edited(*TREE, "categories_nodes", 0, 99), "does not list nodes"),
    (b'{"learner":' + b"[" * 100_000, "nested too deeply"),
    (b"{i\x01a" + b"[" * 100_000, "nested too deeply"),
    (b"{i\x01a[$Z#L" + HUGE, "no count or no content"),
    (b"{i\x01a[$d#L" + HUGE, "a length in it is damaged"),
    (b"{i\x01a[#L" + HUGE, "the file is cut short"),
    (b"{i\x01a[" + b"Z" * 100_000, "constants than the limit"),
    (b"{i\xffa", "expected a length"),
    (b"binf" + OLD_BINARY, "old binary format"),
    (OLD_BINARY, "old binary format; have"),
    (BINARY + BINARY, "more follows the end"),
]


@pytest.mark.parametrize(("content", "cause"), BAD_FILES, ids=[cause for _, cause in BAD_FILES])
def test_bad_file_names_the_cause_and_takes_little_memory(content, cause, load):
    load(TEXT)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"{NAMES_THE_FILE}.*{cause}"):
            load(content)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("content", [TEXT, BINARY], ids=["json", "ubj"])
def test_cut_short(content, load):
    for length in (*range(12, len(content), 17), len(content) - 1):
        with pytest.raises(ValueError, match=f"{NAMES_THE_FILE}.*cut short"):
            load(content[:length])


def outcome(load, content):
    """The answers, or None for a refusal that names the file."""
    try:
        predictor = load(content)
    except ValueError as error:
        refusal = str(error)
    else:
        n_features = predictor._model.forest.inputs.n_features
        return predictor.predict(ROWS if n_features == 2 else np.zeros((1, n_features)))
    assert re.match(NAMES_THE_FILE, refusal)
    return None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encoding", ["json", "ubj"])
@pytest.mark.parametrize("name", BOOSTERS)
def test_mutated_bytes_are_refused_or_predict(name, encoding, load):
    original, rng, n_refused = bytes(BOOSTERS[name].save_raw(encoding)), random.Random(0), 0
    for _ in range(N_MUTATIONS):
        start, other = rng.randrange(len(original)), rng.randrange(len(original))
        size = rng.choice([1, 1, 1, 4, 8, 40])
        pieces = [b"", rng.randbytes(size), b"\xff" * size, original[other : other + size]]
        content = original[:start] + rng.choice(pieces) + original[start + size :]
        n_refused += outcome(load, content) is None
    assert N_MUTATIONS / 2 < n_refused < N_MUTATIONS


def places_in(part):
    for key in part if isinstance(part, dict) else range(len(part)):
        yield part, key
        if isinstance(part[key], dict | list):
            yield from places_in(part[key])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", BOOSTERS)
def test_mutated_items_are_refused_or_predict(name, load):
    odd = [0, 1, -1, -2, 2**31, 2**63 - 1, 2**64, 0.5, 1e39, np.nan, "0", "3", "", None, [], {}]
    original, rng, n_refused = document_of(BOOSTERS[name]), random.Random(0), 0
    for _ in range(N_MUTATIONS):
        document = copy.deepcopy(original)
        part, key = rng.choice(list(places_in(document)))
        if rng.random() < 0.2:
            del part[key]
        else:
            part[key] = rng.choice([*odd, [part[key]], True])
        n_refused += outcome(load, document) is None
    assert N_MUTATIONS / 4 < n_refused < N_MUTATIONS


@pytest.mark.parametrize("name", BOOSTERS)
def test_edits_that_leave_a_sound_model_are_read_as_xgboost_reads_them(name, load):
    document, rng = document_of(BOOSTERS[name]), random.Random(0)
    values = {
        "split_conditions": [0.0, -0.0, 0.3, -1.0, 3e38, np.inf, -np.inf, np.nan],
        "default_left": [0, 1],
        "split_indices": [0, 1],
    }
    for _ in range(40):
        key = rng.choice(list(values))
        items = rng.choice(trees_of(document))[key]
        items[rng.randrange(len(items))] = rng.choice(values[key])
        booster = booster_of(document)
        expected = booster.predict(matrix(ROWS), validate_features=False)
        assert_same_bits(load(document).predict(ROWS), expected)
