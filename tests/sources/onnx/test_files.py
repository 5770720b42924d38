"""ONNX files: whole, saved again, damaged and unsupported."""

import pickle
import random
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnxruntime.capi import onnxruntime_pybind11_state as runtime

import fastforest
from fastforest.onnx import InferenceSession
from support import assert_every_variant_gives, assert_same_bits
from support.onnx_models import (
    assert_same_outputs,
    branch,
    classifier,
    edge_rows,
    ensemble,
    judge,
    random_trees,
    regressor,
)
from support.versions import require

rng = np.random.default_rng(0)
X = edge_rows(np.float32, 40)
NAMES_THE_FILE = r"cannot load .*model\.onnx: "


def trees(n_outputs, modes=("LEQ", "GT", "EQ")):
    return random_trees(rng, lambda _: [(int(rng.integers(n_outputs)), rng.normal())], modes, 3, 2)


MODELS = {
    "regressor": regressor(trees(1), base=[0.5], aggregate_function="AVERAGE"),
    "double": regressor(trees(3), np.float64, n_targets=3, aggregate_function="MIN"),
    "binary": classifier(trees(1), [3, 7], base=[0.1], post_transform="LOGISTIC"),
    "words": classifier(trees(3), ["a", "ü", "c"], post_transform="SOFTMAX"),
    "sets": ensemble(trees(2, ["LT", "MEMBER"]), n_targets=2),
}
each_model = pytest.mark.parametrize("name", MODELS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


@each_model
def test_a_file_a_saved_predictor_and_a_pickle_agree(name, path):
    onnx.save(MODELS[name], path)
    original, saved = fastforest.load(MODELS[name]), path.with_suffix(".fastforest")
    original.save(saved)
    copies = [fastforest.load(path), fastforest.load(saved), fastforest.load(saved, mmap=True)]
    for copy in (*copies, pickle.loads(pickle.dumps(original))):
        assert_every_variant_gives(copy, X, original.predict(X))
        assert_same_bits(copy.apply(X), original.apply(X))
        if original._model.task.classes:
            assert_same_bits(copy.classify(X), original.classify(X))


def test_a_file_needs_no_onnxruntime_and_a_saved_model_no_onnx(path):
    onnx.save(MODELS["binary"], path)
    saved = path.with_suffix(".fastforest")
    fastforest.load(path).save(saved)
    script = f"""
import sys, fastforest
fastforest.load({str(saved)!r}).predict([[1, 2, 3]])
assert "onnx" not in sys.modules
fastforest.load({str(path)!r}).predict([[1, 2, 3]])
assert "onnxruntime" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_shap_is_refused_by_name():
    predictor = fastforest.load(MODELS["regressor"])
    for ask in (predictor.shap_values, predictor.explain, lambda _: predictor.expected_value):
        with pytest.raises(ValueError, match=r"SHAP .* does not record the training weights"):
            ask(X)


def test_only_a_whole_model_is_taken():
    for ask in (fastforest.load, InferenceSession):
        with pytest.raises(TypeError, match="ModelProto"):
            ask(MODELS["regressor"].graph)


def test_estimators_point_to_load():
    wrappers = fastforest.FastForestRegressor, fastforest.FastForestClassifier
    for wrap in (*wrappers, fastforest.FastForestOutlierDetector, fastforest.accelerate):
        with pytest.raises(TypeError, match=r"ONNX model .* fastforest\.load"):
            wrap(MODELS["binary"])


STUMP = branch("LEQ", 0, 0.0, [(0, 1.0)], [(0, 2.0)])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "own descendant"),
        ({"nodes_truenodeids": [9, 0, 0]}, "node 9 of tree 0, which does not exist"),
        ({"nodes_nodeids": [0, 1, 1]}, "same id"),
        ({"nodes_featureids": [3, 0, 0]}, "feature"),
        ({"nodes_featureids": [-1, 0, 0]}, "feature"),
        ({"nodes_featureids": [2**32, 0, 0]}, "feature"),
        ({"nodes_values": [0.0]}, "nodes_values has 1 items instead of 3"),
        ({"nodes_modes": ["BRANCH_ODD", "LEAF", "LEAF"]}, "unknown .*BRANCH_ODD"),
        ({"target_ids": [0, 1]}, "target is out of range"),
        ({"n_targets": 2**40}, "outputs; the limit"),
        ({"aggregate_function": 1}, "aggregate_function has the wrong type"),
        ({"post_transform": "TANH"}, "unknown 'TANH'"),
        ({"shrinkage": 0.5}, "no attribute 'shrinkage'"),
    ],
    ids=str,
)
def test_an_invalid_operator_is_named(changes, cause, path):
    onnx.save(regressor([STUMP], **changes), path)
    for read in (fastforest.load, InferenceSession):
        with pytest.raises(ValueError, match=f"{NAMES_THE_FILE}.*{cause}"):
            read(path)


def test_sharing_that_would_unfold_past_the_limit(path):
    tree = STUMP
    for level in range(60):
        tree = branch("LEQ", 1, level, tree, tree)
    onnx.save(regressor([tree]), path)
    with pytest.raises(ValueError, match=f"{NAMES_THE_FILE}.*limit of 4,194,304 nodes"):
        fastforest.load(path)


@pytest.mark.parametrize(
    ("operator", "options", "cause"),
    [("Exp", {}, "also computes Exp"), ("Cast", {"to": TensorProto.INT64}, "scores to int64")],
)
def test_load_sends_other_work_to_the_session(operator, options, cause, path):
    model = regressor([STUMP])
    model.graph.node[0].output[0] = "raw"
    model.graph.node.append(helper.make_node(operator, ["raw"], ["Y"], **options))
    onnx.save(model, path)
    with pytest.raises(ValueError, match=f"{NAMES_THE_FILE}.*{cause}.*InferenceSession"):
        fastforest.load(path)


def test_every_truncation_is_refused(path):
    content = regressor([STUMP]).SerializeToString()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match=NAMES_THE_FILE):
            fastforest.load(path)


def mutate_bytes(model, chance):
    content = model.SerializeToString()
    at, size = chance.randrange(len(content)), chance.choice([1, 1, 1, 1, 4])
    new = chance.choice([b"", chance.randbytes(size), chance.randbytes(size), bytes(size)])
    return content[:at] + new + content[at + size :]


def mutate_attribute(original, chance):
    model = onnx.ModelProto.FromString(original.SerializeToString())
    attributes = model.graph.node[0].attribute
    attribute = chance.choice(attributes)
    integers = [0, 1, 2, 3, -1, 2**31, 2**62, -(2**63)]
    reals = [0.0, -0.0, -1.0, 2.0, 3e38, np.inf, np.nan]
    if chance.random() < 0.1:
        attributes.remove(attribute)
    elif attribute.HasField("i"):
        attribute.i = chance.choice(integers)
    elif attribute.HasField("t"):
        content = bytearray(attribute.t.raw_data)
        content[chance.randrange(len(content))] = chance.choice([0, 1, 4, 6, 127, 255])
        attribute.t.raw_data = bytes(content)
    elif items := attribute.ints or attribute.floats or attribute.strings:
        choices = integers if attribute.ints else reals if attribute.floats else list(items)
        items[chance.randrange(len(items))] = chance.choice(choices)
    return model.SerializeToString()


RUNTIME_ERRORS = (runtime.Fail, runtime.InvalidGraph, runtime.InvalidArgument, RuntimeError)


@each_model
@pytest.mark.filterwarnings("ignore:.*onnxruntime", "error::RuntimeWarning")
@pytest.mark.parametrize("mutate", [mutate_bytes, mutate_attribute])
def test_mutations_are_refused_or_read_as_onnxruntime_reads_them(name, mutate, path):
    chance, n_compared, refusals, accepted = random.Random(0), 0, [], []
    rows = X.astype(np.float64 if name == "double" else np.float32)
    for _ in range(150):
        path.write_bytes(content := mutate(MODELS[name], chance))
        try:
            accepted.append((content, fastforest.load(path).predict(rows)))
        except ValueError as error:
            refusals.append(str(error))
    # A changed width shows only when rows are given.
    assert all(str(path) in refusal or "features" in refusal for refusal in refusals)
    assert len(refusals) > 20
    require("onnxruntime>=1.28")  # 1.17 crashes on some of these.
    for content, scores in accepted:
        try:
            expected = judge(onnx.load_from_string(content)).run(None, {"X": rows})
        except (*RUNTIME_ERRORS, ValueError):
            continue
        if expected[-1].ndim == 2:  # A mutation can leave only the labels as outputs.
            assert_same_bits(scores, expected[-1])
        assert_same_outputs(InferenceSession(content).run(None, {"X": rows}), expected)
        n_compared += 1
    assert n_compared > 5
