"""Model files as editors save them, and damaged or foreign files."""

import codecs
import gzip
import json
import os
import pickle
import random
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest

import fastforest
from fastforest._sources.lightgbm import fields
from support import assert_same_bits
from support.lightgbm_models import hard_rows, labels, model_text, train, training_data, tree_block

X, Y = training_data()
BOOSTER = train(X, labels(Y, 3), rounds=2, objective="multiclass", num_class=3, linear_tree=True)
BOOSTER.pandas_categorical = [["é", "b"]]
TEXT = BOOSTER.model_to_string()
ROWS = hard_rows(BOOSTER, 50)
EXPECTED = BOOSTER.predict(ROWS)
NAMES_THE_FILE = r"^cannot load .*model\.txt: "

SAVED_AS = {
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CRLF twice": TEXT.replace("\n", "\r\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "UTF-8 mark": TEXT.encode("utf-8-sig"),
    "UTF-16 with CRLF": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "UTF-16 without a mark": TEXT.encode("utf-16-le"),
    "UTF-16 big-endian without a mark": TEXT.encode("utf-16-be"),
    "UTF-32": TEXT.encode("utf-32"),
    "blank lines around": f"\n \n{TEXT}\n\n \n",
    "no blank lines": re.sub("\n+", "\n", TEXT),
    "no last line end": TEXT.rstrip(),
    "trailing spaces": TEXT.replace("\n", "  \n"),
    "trimmed lines": re.sub(" +\n", "\n", TEXT),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_saved_by_an_editor(form, load_text):
    predictor = load_text(SAVED_AS[form])
    assert_same_bits(predictor.predict(ROWS), EXPECTED)
    assert predictor._model.schema.ordered_categories == (("é", "b"),)


def test_needs_no_lightgbm(tmp_path):
    (tmp_path / "model").write_text(model_text(tree_block()))
    script = (
        "import sys; sys.modules.update(lightgbm=None, sklearn=None, pandas=None, scipy=None)\n"
        "import fastforest, numpy\n"
        "print(fastforest.load('model').predict(numpy.eye(2)))"
    )
    environment = {**os.environ, "PYTHONPATH": str(Path(fastforest.__file__).parents[1])}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert output.strip() == b"[2. 1.]"


@pytest.mark.parametrize("piece_bytes", [1, 3000])
def test_reading_in_pieces(piece_bytes, load_text, monkeypatch):
    monkeypatch.setattr(fields, "_PIECE_BYTES", piece_bytes)
    assert_same_bits(load_text(TEXT).predict(ROWS), EXPECTED)
    line = TEXT[: TEXT.rindex("leaf_value=")].count("\n") + 1
    with pytest.raises(ValueError, match=f"'x' on line {line} is not a number"):
        load_text("leaf_value=x ".join(TEXT.rsplit("leaf_value=", 1)))


def test_no_such_file(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        fastforest.load(tmp_path / "absent")
    with pytest.raises(OSError, match=tmp_path.name):
        fastforest.load(tmp_path)


def stump(**lines):
    return model_text(tree_block(**lines))


def header(**lines):
    return model_text(tree_block(), **lines)


def with_pandas(listed):
    return stump().replace(":null", f":{listed}")


SET = {"num_cat": 1, "decision_type": 1, "threshold": 0, "cat_boundaries": "0 1"}
LINEAR = {"is_linear": 1, "leaf_const": "0 0", "num_features": "1 0", "leaf_features": 0}
TWO_SPLITS = {
    "num_leaves": 3,
    "split_feature": "0 0",
    "threshold": "0 0",
    "decision_type": "0 0",
    "left_child": "1 -1",
    "right_child": "-2 -3",
    "leaf_value": "1 2 3",
}
SHARED_SET = {**TWO_SPLITS, "num_cat": 1, "decision_type": "1 1", "cat_boundaries": "0 1"}
BAD_FILES = [
    (b"", "the file is empty"),
    (b"a,b\n1,2\n", "not in a supported model format"),
    (bytes(range(256)), "not in a supported model format"),
    (pickle.dumps(BOOSTER), "it is a pickle"),
    (gzip.compress(TEXT.encode()), "it is compressed"),
    (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    (json.dumps(BOOSTER.dump_model()), r"use save_model\(\)"),
    (TEXT.encode("utf-16")[:-1], "cut short or is not utf-16"),
    (TEXT + TEXT, "'end of trees' on line .* is not a known key"),
    (TEXT + "\nnotes\n", "has text added: it ends with 'notes'"),
    (TEXT.replace("Tree=0\n", ""), "'num_leaves' is not a known key of the header"),
    (TEXT.replace("Tree=1\n", ""), "'num_leaves' on line .* comes twice in one tree"),
    (re.sub("(?s)Tree=3.*(?=end of trees)", "", TEXT), "lists 6 trees, but there are 3"),
    (header(feature_names="é b").encode("latin-1"), "not UTF-8"),
    (header(version="v5"), "version 'v5'"),
    (header(objectiv="binary"), "'objectiv' is not a known key"),
    (header(objective="survival"), "objective 'survival' is not supported"),
    (header(objective="regression log"), "option 'log'"),
    (header(objective="binary"), "sigmoid is ''"),
    (header(objective="binary sigmoid:-1"), "sigmoid is '-1'"),
    (header(objective="multiclass num_class:3"), "num_class is 1, but the objective"),
    (header(num_class=2, objective=None), "1 trees do not make whole iterations of 2"),
    (header(num_class=None), "has no num_class"),
    (header(num_class=0), "num_class is 0"),
    (header(num_class=10**9), "1,000,000,000 outputs; the limit"),
    (header(num_tree_per_iteration=2), "num_tree_per_iteration is 2"),
    (header(max_feature_idx=-1), "max_feature_idx is '-1'"),
    (header(max_feature_idx=10**12), "features; the limit"),
    (header(max_feature_idx=10**7), "2 names for 10000001 features"),
    (stump(num_leaves=0), "num_leaves 0 in tree 0 is not positive"),
    (stump(num_leaves=2**31), "2 values of leaf_value where it needs 2147483648"),
    (stump(num_leaves=10**30), "is not a 32-bit integer"),
    (stump(threshold=None), "tree 0 has 0 values of threshold"),
    (stump(threshold="0,5"), "'0,5' on line 14 is not a number"),
    (stump(threshold="1_0"), "is not a number"),
    (stump(split_feature="0.5"), "'0.5' on line 13 is not a 32-bit integer"),
    (stump(split_feature=2), "feature index out of range"),
    (stump(split_feature=-1), "feature index out of range"),
    (stump(decision_type=12), "decision_type 12 in tree 0 is an unknown kind"),
    (model_text(tree_block(), tree_block(decision_type=None)), "tree 1 has 0 values of decision"),
    (stump(left_child=1), "left_child 1 in tree 0 is out of range"),
    (stump(right_child=-3), "right_child -3 in tree 0 is out of range"),
    (stump(left_child=0), "cycle"),
    (stump(left_child=-2), "shared child"),
    (stump(leaf_count="1 -1"), "leaf_count -1 in tree 0 is negative"),
    (stump(leaf_scale=2), "'leaf_scale' on line 19 is not a known key"),
    (stump(decision_type=1), "category set that does not exist"),
    (stump(num_cat=10**9), "num_cat 1000000000 in tree 0 is out of range"),
    (stump(**SET), "0 values of cat_threshold where it needs 1"),
    (stump(**SET, cat_threshold=2**32), "does not fit 32 bits"),
    (stump(**SET, cat_threshold=-1), "does not fit 32 bits"),
    (stump(**SET | {"threshold": "nan"}, cat_threshold=1), "set that does not exist"),
    (stump(**SET | {"cat_boundaries": "0 2000000000"}), "where it needs 2000000000"),
    (stump(**SET | {"cat_boundaries": "1 2"}, cat_threshold=1), "cat_boundaries 1 in tree 0"),
    (stump(**SHARED_SET, cat_threshold=1), "category set of another split"),
    (stump(**LINEAR), "0 values of leaf_coeff where it needs 1"),
    (stump(**LINEAR | {"is_linear": None}), "2 values of leaf_const where it needs 0"),
    (stump(**LINEAR | {"leaf_features": 2}, leaf_coeff=1), "feature index out of range"),
    (stump(**LINEAR | {"num_features": "2 -1"}, leaf_coeff=1), "num_features -1 in tree 0"),
    (stump(**LINEAR | {"num_features": "2000000000 0"}), "where it needs 2000000000"),
    (with_pandas("[" * 100_000), "pandas_categorical is cut short or not JSON"),
    (with_pandas("[[[1]]]"), "pandas_categorical must hold lists"),
    (with_pandas("3"), "pandas_categorical must hold lists"),
    (stump().replace("\npandas", "\nparser:\n{}\nend of parser\n\npandas"), "custom parser"),
]


@pytest.mark.parametrize(("content", "cause"), BAD_FILES, ids=[cause for _, cause in BAD_FILES])
def test_bad_file_names_the_cause_and_takes_little_memory(content, cause, load_text):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"{NAMES_THE_FILE}.*{cause}"):
            load_text(content)
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_cut_short(load_text):
    trees_end = TEXT.index("end of trees") + len("end of trees")
    inside_parameters = range(TEXT.index("\nparameters:") + 2, TEXT.index("end of param") + 16, 37)
    inside_categories = range(TEXT.index("pandas_categorical") + 1, len(TEXT) - 1)
    for length in (*range(5, trees_end, 23), trees_end - 1, *inside_parameters, *inside_categories):
        with pytest.raises(ValueError, match=f"{NAMES_THE_FILE}.*cut short"):
            load_text(TEXT[:length])


def mutate(text, rng):
    """Replace, drop or repeat one byte, word or line, anywhere before the parameters."""
    unit = rng.choice([rb".", rb"[^\s=]+", rb"[^\s=]+", rb".*\n"])
    pieces = list(re.finditer(unit, text[: text.index(b"parameters:")]))
    piece = rng.choice(pieces)
    extremes = [b"0", b"1", b"-1", b"2147483647", b"-2147483648", b"4294967296", b"nan", b"1e999"]
    choices = [b"", 2 * piece[0], rng.randbytes(1), rng.choice(pieces)[0], rng.choice(extremes)]
    return text[: piece.start()] + rng.choice(choices) + text[piece.end() :]


@pytest.mark.parametrize("linear", [False, True])
def test_mutations_are_refused_or_read_as_lightgbm_reads_them(linear, load_text):
    original = train(X, Y > 0, rounds=3, objective="binary", linear_tree=linear).model_to_string()
    # LightGBM aborts the process when tree_sizes is wrong.
    original = re.sub("tree_sizes=.*\n", "", original).encode()
    rng, refusals, n_compared = random.Random(0), [], 0
    for _ in range(600):
        text = mutate(original, rng)
        try:
            answer = load_text(text).predict(ROWS)
        except ValueError as error:
            refusals.append(str(error))
            continue
        if is_safe_for_lightgbm(text, original):
            expected = lightgbm.Booster(model_str=text.decode()).predict(ROWS, num_threads=1)
            assert_same_bits(answer, expected)
            n_compared += 1
    assert all(re.match(NAMES_THE_FILE, refusal) for refusal in refusals)
    assert len(refusals) > 100
    assert n_compared > 30


def is_safe_for_lightgbm(text, original):
    """It checks little, so give it only texts where numbers that decide the answer changed."""
    keys = b"threshold|leaf_value|_child|split_feature|decision_type|leaf_co(?:nst|eff)|features"
    numbers = re.compile(b"(%b)=[-+0-9.e ]*\n" % keys)
    if re.search(rb"leaf_co(nst|eff)=.*e999", text):  # There, and only there, it refuses overflow.
        return False
    return numbers.sub(rb"\1", text) == numbers.sub(rb"\1", original)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="pipes have no path here")
def test_from_a_pipe():
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb") as pipe:
            pipe.write(TEXT.encode())
        assert_same_bits(fastforest.load(f"/dev/fd/{reading}").predict(ROWS), EXPECTED)


def test_cut_anywhere_in_the_tail(load_text):
    """Only the text that LightGBM's own program writes can load, and it takes no frame's codes."""
    frame = pd.DataFrame({"size": X[:, 0], "kind": pd.Categorical(np.where(Y > 0, "a", "b"))})
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(frame, Y), 2)
    text = booster.model_to_string()
    whole = text[: text.index("pandas_categorical")].rstrip()
    near_the_end = len(whole) - 1, text.index("pandas_categorical")
    for length in (*range(text.index("end of trees"), text.index("[boosting")), *near_the_end):
        with pytest.raises(ValueError, match="cut short"):
            load_text(text[:length])
    predictor, codes = load_text(whole + "\n"), np.c_[X[:, 0], Y > 0]
    assert_same_bits(predictor.predict(codes), booster.predict(codes))
    with pytest.raises((TypeError, ValueError), match="kind"):
        predictor.predict(frame)


def test_an_old_file_may_end_with_its_importances(load_text):
    trees = header(version="v2").partition("end of trees")[0]
    for tail in ("", "end of trees\n\n"):
        predictor = load_text(f"{trees}{tail}feature importances:\nColumn_0=1\n")
        assert predictor.predict(np.eye(2)).tolist() == [2, 1]


@pytest.mark.parametrize("sigmoid", [1.14, 2.53, 0.000123456, 1.23457e-05, 3.14159265358979, 7])
@pytest.mark.parametrize("kept", [False, True])
def test_sigmoid_is_parsed_as_lightgbm_parses_it(sigmoid, kept, load_text):
    parameters = {"objective": "binary", "sigmoid": sigmoid, "verbose": -1, "num_threads": 1}
    parameters |= {"learning_rate": 3, "min_sum_hessian_in_leaf": 0}
    booster = lightgbm.train(parameters, lightgbm.Dataset(X, Y > 0), 3, keep_training_booster=kept)
    assert_same_bits(fastforest.load(booster).predict(X), booster.predict(X))
    text = booster.model_to_string()
    assert_same_bits(load_text(text).predict(X), lightgbm.Booster(model_str=text).predict(X))
