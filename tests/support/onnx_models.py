"""Writes ONNX tree operators from nested tuples, and checks them against onnxruntime.

A branch is `(mode, feature, value, if_true, if_false, nan_is_true)`, and a leaf a list of
`(output, weight)`. An object that occurs twice in a tree is written once, as a shared child.
"""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import fastforest
from fastforest.onnx import InferenceSession
from support import assert_every_variant_gives, assert_same_bits, edge_values
from support.versions import require

ML = "ai.onnx.ml"
COMPARISONS = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")
AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
TRANSFORMS = ("NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT")
WIDTH = 3
VALUES = (-np.inf, -2.5, -1.0, -0.0, 0.0, 1e-40, 0.1, 1.0, 2.0, 3.0, 1 / 3, np.inf)


def branch(mode, feature, value, if_true, if_false, nan_is_true=False):
    return (mode, feature, value, if_true, if_false, nan_is_true)


def random_trees(rng, make_leaf, modes=COMPARISONS, n_trees=6, depth=3):
    """`make_leaf` is given the index of the tree."""

    def grow(tree, level):
        if level == depth or (level and rng.random() < 0.2):
            return make_leaf(tree)
        mode = str(rng.choice(modes))
        value = rng.choice(5, 2, replace=False) + 1 if mode == "MEMBER" else rng.choice(VALUES)
        sides = grow(tree, level + 1), grow(tree, level + 1)
        return branch(mode, int(rng.integers(WIDTH)), value, *sides, rng.random() < 0.5)

    return [grow(tree, 0) for tree in range(n_trees)]


def edge_rows(dtype, n_rows=200):
    values = np.append(edge_values(VALUES, dtype), np.array([np.nan] * 4 + [4, 5], dtype))
    return np.random.default_rng(0).choice(values, (n_rows, WIDTH))


def _listed(tree):
    """Each distinct node, the root first."""
    found, pending = {}, [tree]
    while pending:
        node = pending.pop()
        if id(node) not in found:
            found[id(node)] = node
            pending += [node[3], node[4]] if isinstance(node, tuple) else []
    return list(found.values())


def _reals(name, values, dtype):
    if dtype == np.float64:
        return {f"{name}_as_tensor": numpy_helper.from_array(np.array(values, np.float64))}
    return {name: [float(value) for value in values]}


def _keyed_attributes(trees, prefix, dtype, base):
    rows, votes = [], []
    for tree_id, tree in enumerate(trees):
        nodes = _listed(tree)
        ids = {id(node): place for place, node in enumerate(nodes)}
        for place, node in enumerate(nodes):
            if isinstance(node, list):
                rows.append((tree_id, place, "LEAF", 0, 0, 0, 0, 0.0))
                votes += [(tree_id, place, *vote) for vote in node]
            else:
                mode, feature, value, yes, no, nan = node
                links = ids[id(yes)], ids[id(no)]
                rows.append((tree_id, place, f"BRANCH_{mode}", feature, *links, int(nan), value))
    *columns, values = zip(*rows, strict=True)
    *vote_columns, weights = zip(*votes, strict=True)
    names = ["treeids", "nodeids", "modes", "featureids", "truenodeids", "falsenodeids"]
    names = [f"nodes_{name}" for name in (*names, "missing_value_tracks_true")]
    names += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids")]
    return (
        dict(zip(names, columns + vote_columns, strict=True))
        | _reals("nodes_values", values, dtype)
        | _reals(f"{prefix}_weights", weights, dtype)
        | (_reals("base_values", base, dtype) if len(base) else {})
    )


def tensor(name, dtype, shape=None):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)


def make_model(nodes, inputs, outputs, constants=(), ml_opset=3):
    graph = helper.make_graph(nodes, "test", inputs, outputs, list(constants))
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid(ML, ml_opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10 if ml_opset >= 5 else 9)


def regressor_node(trees, source="X", target="Y", dtype=np.float32, base=(), **options):
    options = {"n_targets": 1} | _keyed_attributes(trees, "target", dtype, base) | options
    return helper.make_node("TreeEnsembleRegressor", [source], [target], domain=ML, **options)


def regressor(trees, dtype=np.float32, **options):
    node = regressor_node(trees, dtype=dtype, **options)
    result = tensor("Y", np.float32, [None, options.get("n_targets", 1)])
    return make_model([node], [tensor("X", dtype, [None, WIDTH])], [result])


def classifier(trees, labels, dtype=np.float32, base=(), **options):
    is_text = isinstance(labels[0], str)
    options |= _keyed_attributes(trees, "class", dtype, base)
    options["classlabels_strings" if is_text else "classlabels_int64s"] = labels
    node = helper.make_node("TreeEnsembleClassifier", ["X"], ["L", "Y"], domain=ML, **options)
    label_type = TensorProto.STRING if is_text else TensorProto.INT64
    outputs = [
        helper.make_tensor_value_info("L", label_type, [None]),
        tensor("Y", np.float32, [None, len(labels)]),
    ]
    return make_model([node], [tensor("X", dtype, [None, WIDTH])], outputs)


def ensemble(trees, dtype=np.float32, n_targets=1, aggregate="SUM", transform="NONE"):
    """The `TreeEnsemble` of opset 5, whose leaves have one vote each."""
    nodes = [node for tree in trees for node in _listed(tree)]
    branches = [node for node in nodes if isinstance(node, tuple)]
    leaves = [node for node in nodes if isinstance(node, list)]
    place = {id(node): index for part in (branches, leaves) for index, node in enumerate(part)}
    modes, features, values, yes, no, nan = zip(*branches, strict=True)

    def array(items, dtype=dtype):
        return numpy_helper.from_array(np.array(items, dtype))

    members = [item for node in branches if node[0] == "MEMBER" for item in (*node[2], np.nan)]
    node = helper.make_node(
        "TreeEnsemble",
        ["X"],
        ["Y"],
        domain=ML,
        n_targets=n_targets,
        aggregate_function=AGGREGATES.index(aggregate),
        post_transform=TRANSFORMS.index(transform),
        tree_roots=[place[id(tree)] for tree in trees],
        nodes_modes=array([(*COMPARISONS, "MEMBER").index(mode) for mode in modes], np.uint8),
        nodes_featureids=features,
        nodes_splits=array([0 if np.ndim(value) else value for value in values]),
        nodes_truenodeids=[place[id(child)] for child in yes],
        nodes_falsenodeids=[place[id(child)] for child in no],
        nodes_trueleafs=[int(isinstance(child, list)) for child in yes],
        nodes_falseleafs=[int(isinstance(child, list)) for child in no],
        nodes_missing_value_tracks_true=list(map(int, nan)),
        membership_values=array(members) if members else None,
        leaf_targetids=[leaf[0][0] for leaf in leaves],
        leaf_weights=array([leaf[0][1] for leaf in leaves]),
    )
    inputs, outputs = [tensor("X", dtype, [None, WIDTH])], [tensor("Y", dtype, [None, n_targets])]
    return make_model([node], inputs, outputs, ml_opset=5)


def judge(model):
    """onnxruntime, on one thread."""
    if any(node.op_type == "TreeEnsemble" for node in model.graph.node):
        require("onnxruntime>=1.21")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def assert_same_outputs(got, expected):
    for ours, theirs in zip(got, expected, strict=True):
        if isinstance(theirs, np.ndarray):
            assert_same_bits(ours, theirs)
        else:
            assert repr(ours) == repr(theirs)


def assert_session_matches(model, feeds):
    session = InferenceSession(model)
    assert_same_outputs(session.run(None, feeds), judge(model).run(None, feeds))
    return session


def assert_matches(model, X):
    """`load` on every kernel, and a session, give what onnxruntime gives."""
    theirs = judge(model)
    feeds = {theirs.get_inputs()[0].name: X}
    *labels, scores = expected = theirs.run(None, feeds)
    assert_same_outputs(InferenceSession(model).run(None, feeds), expected)
    predictor = fastforest.load(model)
    if isinstance(scores, list):
        scores = np.array([list(row.values()) for row in scores], np.float32)
    assert_every_variant_gives(predictor, X, scores)
    if labels:
        assert_same_bits(predictor.classify(X), np.asarray(labels[0]))
    return predictor
