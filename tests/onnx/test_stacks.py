"""Graphs with an operator for each tree, which become one forest."""

import functools

import numpy as np
import pytest
from onnx import ModelProto, TensorProto, helper, numpy_helper
from sklearn import decomposition, ensemble, preprocessing
from sklearn.pipeline import make_pipeline

from fastforest.onnx import InferenceSession
from fastforest.onnx._steps import Trees
from support import OPSETS, import_skl2onnx
from support.onnx_models import assert_same_outputs, judge
from support.versions import require

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 4)).astype(np.float32)
Y = X[:, 0] + X[:, 1] * X[:, 2]
CLASSES = np.digitize(Y, [-0.5, 0.5])
FEW = {"n_estimators": 5, "random_state": 0}
MODELS = {
    "bagging": (ensemble.BaggingRegressor(max_features=3, **FEW), Y),
    "bagging_classes": (ensemble.BaggingClassifier(max_features=3, **FEW), CLASSES),
    "bagging_texts": (ensemble.BaggingClassifier(**FEW), np.where(Y > 0, "yes", "no")),
    "adaboost": (ensemble.AdaBoostRegressor(**FEW), Y),
    "adaboost_classes": (ensemble.AdaBoostClassifier(**FEW), CLASSES),
    "scaled": (make_pipeline(preprocessing.StandardScaler(), ensemble.BaggingRegressor(**FEW)), Y),
    "projected": (make_pipeline(decomposition.PCA(3), ensemble.BaggingRegressor(**FEW)), Y),
    "isolation": (ensemble.IsolationForest(max_samples=64, **FEW), None),
}


@functools.cache
def content_of(name):
    model, y = MODELS[name]
    graph = import_skl2onnx().to_onnx(model.fit(X, y), X[:1], target_opset=OPSETS)
    return graph.SerializeToString()


def count_forests(graph, rows=X):
    """Check a session's answers for calls of several sizes, and return its number of forests."""
    session, theirs = InferenceSession(graph), judge(graph)
    for n_rows in (1, 2, 7, len(rows)):
        feeds = {"X": rows[:n_rows]}
        assert_same_outputs(session.run(None, feeds), theirs.run(None, feeds))
    return sum(isinstance(step, Trees) for step in session._steps)


def operators_of(graph):
    return [node for node in graph.graph.node if node.op_type.startswith("TreeEnsemble")]


def attribute(node, name):
    return next(item for item in node.attribute if item.name == name)


@pytest.mark.parametrize("name", MODELS)
def test_lone_trees_become_one_forest(name):
    if name == "bagging_texts":
        require("onnxruntime>=1.28")
    if name == "adaboost_classes":
        require("scikit-learn>=1.6")  # before that, its default algorithm gave another graph
    rows = np.where(RNG.random(X.shape) < 0.1, np.float32("nan"), X)
    assert count_forests(ModelProto.FromString(content_of(name)), rows) == 1


def test_a_logarithm_has_onnxruntimes_bits_in_every_row():
    graph = ModelProto.FromString(content_of("isolation"))
    for node in graph.graph.node:
        if node.op_type == "LabelEncoder" and node.output[0].startswith("node_sample"):
            # Its vectors and its plain code differ for 7, 37, 47 and 49.
            values = attribute(node, "values_floats").floats
            values[:] = RNG.choice([8, 38, 48, 50], len(values)).tolist()
    session, theirs = InferenceSession(graph), judge(graph)
    for n_rows in range(1, 70):
        feeds = {"X": X[n_rows : 2 * n_rows]}
        assert_same_outputs(session.run(None, feeds), theirs.run(None, feeds))


def test_a_tree_with_rules_of_its_own_keeps_the_operators_apart():
    graph = ModelProto.FromString(content_of("bagging"))
    operators_of(graph)[2].attribute.append(helper.make_attribute("base_values", [3.0]))
    assert count_forests(graph) == 5


def test_a_tree_that_is_also_an_output_runs_alone_too():
    graph = ModelProto.FromString(content_of("bagging"))
    name = operators_of(graph)[1].output[0]
    graph.graph.output.append(helper.make_tensor_value_info(name, 1, [None, 1]))
    assert count_forests(graph) == 2


def test_a_damaged_tree_is_refused_even_if_the_next_makes_up_for_it():
    graph = ModelProto.FromString(content_of("bagging"))
    first, second = (attribute(node, "nodes_values").floats for node in operators_of(graph)[:2])
    second.insert(0, first.pop())
    with pytest.raises(ValueError, match=r"nodes_values has \d+ items instead of"):
        InferenceSession(graph)


def stump(place, **leaves):
    """One split, whose outputs are t<place> and, for a classifier, p<place>."""
    is_classifier = "class_ids" in leaves
    return helper.make_node(
        "TreeEnsembleClassifier" if is_classifier else "TreeEnsembleRegressor",
        ["X"],
        [f"t{place}", f"p{place}"][: 1 + is_classifier],
        domain="ai.onnx.ml",
        nodes_treeids=[0, 0, 0],
        nodes_nodeids=[0, 1, 2],
        nodes_featureids=[place, 0, 0],
        nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"],
        nodes_values=[0.0, 0.0, 0.0],
        nodes_truenodeids=[1, 0, 0],
        nodes_falsenodeids=[2, 0, 0],
        **leaves,
    )


def side_by_side(nodes_of, output_type, **constants):
    """Join the columns u0 to u3, each of which `nodes_of` makes."""
    nodes = [node for place in range(4) for node in nodes_of(place)]
    nodes.append(helper.make_node("Concat", [f"u{i}" for i in range(4)], ["Y"], axis=1))
    graph = helper.make_graph(
        nodes,
        "stumps",
        [helper.make_tensor_value_info("X", TensorProto.FLOAT, [None, 4])],
        [helper.make_tensor_value_info("Y", output_type, [None, 4])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 15), helper.make_opsetid("ai.onnx.ml", 2)]
    return helper.make_model(graph, ir_version=8, opset_imports=opsets)


@pytest.mark.needs("onnxruntime>=1.28")
def test_a_cast_of_text_is_left_to_onnxruntime():
    votes = {"class_treeids": [0] * 4, "class_nodeids": [1, 1, 2, 2], "class_ids": [0, 1, 0, 1]}

    def nodes_of(i):
        yield stump(i, class_weights=[1.0, 0.0, 0.0, 1.0], classlabels_strings=["0", "1"], **votes)
        yield helper.make_node("Cast", [f"t{i}"], [f"a{i}"], to=TensorProto.BOOL)
        yield helper.make_node("Reshape", [f"a{i}", "shape"], [f"u{i}"])

    assert count_forests(side_by_side(nodes_of, TensorProto.BOOL, shape=[-1, 1])) == 4


def test_a_choice_of_a_negative_zero_is_left_to_onnxruntime():
    votes = {"target_treeids": [0, 0], "target_nodeids": [1, 2], "target_ids": [0, 0]}

    def nodes_of(i):
        yield stump(i, n_targets=1, target_weights=[0.0, 2.0], **votes)
        yield helper.make_node("Mul", [f"t{i}", "minus"], [f"a{i}"])
        yield helper.make_node("Less", [f"t{i}", "one"], [f"b{i}"])
        yield helper.make_node("Where", [f"b{i}", f"a{i}", f"t{i}"], [f"u{i}"])

    graph = side_by_side(nodes_of, TensorProto.FLOAT, minus=np.float32(-1), one=np.float32(1))
    assert count_forests(graph) == 4
