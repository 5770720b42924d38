"""`InferenceSession` around graphs of every shape, and the calls that it takes and refuses."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import fastforest
from fastforest.onnx import InferenceSession
from support import assert_same_bits
from support.onnx_models import (
    ML,
    assert_same_outputs,
    assert_session_matches,
    classifier,
    edge_rows,
    judge,
    make_model,
    random_trees,
    regressor,
    regressor_node,
    tensor,
)

pytestmark = pytest.mark.filterwarnings("error")

rng = np.random.default_rng(0)
TREES = random_trees(rng, lambda _: [(0, rng.normal())])
X = edge_rows(np.float32, 50)
GIVEN = [tensor("X", np.float32, [None, 3])]
RESULT = [tensor("Y", np.float32, [None, 1])]
node = helper.make_node


def stacked():
    """onnxruntime's nodes before, between and after two operators. `shift` has a default."""
    nodes = [
        node("Add", ["X", "shift"], ["moved"]),
        regressor_node(TREES, "moved", "first"),
        node("Mul", ["first", "X"], ["mixed"]),
        regressor_node(TREES[::-1], "mixed", "second"),
        node("Identity", ["second"], ["copy"]),
        node("Sub", ["copy", "first"], ["Y"]),
    ]
    shift = numpy_helper.from_array(np.float32([1, 0, -1]), "shift")
    inputs = [*GIVEN, tensor("shift", np.float32, [3])]
    return make_model(nodes, inputs, [*RESULT, tensor("first", np.float32, [None, 1])], [shift])


def test_operators_between_other_nodes():
    model = stacked()
    before = model.SerializeToString()
    session = assert_session_matches(model, {"X": X})
    assert model.SerializeToString() == before
    model.graph.Clear()
    feeds = {"X": X, "shift": np.float32([0, 2, 0])}
    for names in (["first"], ["first", "Y"], ("Y",), []):
        assert_same_outputs(session.run(names, feeds), judge(stacked()).run(names, feeds))


def test_paths_bytes_and_external_data(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(stacked(), path, save_as_external_data=True, size_threshold=0, location="data")
    for source in (path, str(path), stacked().SerializeToString()):
        session = InferenceSession(source, providers=["CPUExecutionProvider"], n_jobs=1)
        assert_same_outputs(session.run(None, {"X": X}), judge(stacked()).run(None, {"X": X}))
    (tmp_path / "data").unlink()
    with pytest.raises(ValueError, match=r"model\.onnx: its external data"):
        InferenceSession(path)


def test_tuning_times_each_operator_and_keeps_the_answers():
    session = InferenceSession(stacked())
    grid = {"rows_per_block": [64, 128]}
    results = session.tune({"X": X}, grid, number=1, repeat=2)
    assert len({id(result.predictor) for result in results}) == 2
    assert_same_outputs(session.run(None, {"X": X}), judge(stacked()).run(None, {"X": X}))


def test_threads_share_a_session():
    session, theirs = InferenceSession(stacked()), judge(stacked())
    feeds = [{"X": X[start:]} for start in range(40)]
    with ThreadPoolExecutor(4) as pool:
        for feed, got in zip(feeds, pool.map(session.run, [None] * 40, feeds), strict=True):
            assert_same_outputs(got, theirs.run(None, feed))


def test_a_graph_without_trees():
    assert_session_matches(
        make_model([node("Neg", ["X"], ["Z"])], GIVEN, [tensor("Z", "f")]), {"X": X}
    )


def test_an_operator_in_a_subgraph_stays_with_onnxruntime():
    def side(name, trees):
        return helper.make_graph([regressor_node(trees, "X", name)], name, [], [tensor(name, "f")])

    choice = node(
        "If", ["on"], ["Y"], then_branch=side("a", TREES), else_branch=side("b", TREES[1:])
    )
    model = make_model([choice], [*GIVEN, tensor("on", bool, [])], RESULT)
    with pytest.warns(UserWarning, match="2 tree operator.* subgraph or function") as caught:
        assert_session_matches(model, {"X": X, "on": np.array(False)})
    assert caught[0].filename.endswith("onnx_models.py")


def test_an_operator_in_a_function_stays_with_onnxruntime():
    model = make_model([node("Score", ["X"], ["Y"], domain="own")], GIVEN, RESULT)
    body = [regressor_node(TREES)]
    model.functions.append(helper.make_function("own", "Score", "X", "Y", body, model.opset_import))
    model.opset_import.append(helper.make_opsetid("own", 1))
    with pytest.warns(UserWarning, match="subgraph or function"):
        assert_session_matches(model, {"X": X})


def test_casts_and_copies_around_an_operator():
    nodes = [
        node("Cast", ["X"], ["narrow"], to=TensorProto.FLOAT),
        regressor_node(TREES, "narrow", "scores"),
        node("Identity", ["scores"], ["Y"]),
        node("Identity", ["Y"], ["twin"]),
        node("Cast", ["scores"], ["wide"], to=TensorProto.DOUBLE),
    ]
    outputs = [*RESULT, tensor("twin", np.float32), tensor("wide", np.float64)]
    model = make_model(nodes, [tensor("X", np.float64, [None, 3])], outputs)
    feeds = {"X": edge_rows(np.float64)}
    scores, twin, _ = assert_session_matches(model, feeds).run(None, feeds)
    assert not np.shares_memory(scores, twin)
    assert_same_bits(fastforest.load(model).predict(feeds["X"]), scores)


def test_zip_map_orders_its_keys_as_onnxruntime_does():
    labels = ["pear", "Äpfel", "fig"]
    model = classifier(random_trees(rng, lambda tree: [(tree % 3, rng.random())]), labels)
    model.graph.node.append(node("ZipMap", ["Y"], ["M"], domain=ML, classlabels_strings=labels))
    maps = helper.make_map_type_proto(TensorProto.STRING, tensor("", np.float32).type)
    model.graph.output.append(helper.make_value_info("M", helper.make_sequence_type_proto(maps)))
    for rows in (X, X[:0]):
        assert_session_matches(model, {"X": rows})


@pytest.mark.parametrize(
    "rows",
    [X[:1], X[:0], X[::-2], np.asfortranarray(X), X.tolist(), np.hstack([X, X])],
    ids=["one", "none", "strided", "by column", "list", "extra columns"],
)
def test_the_feeds_that_onnxruntime_takes(rows):
    shapes = [None, [None, 3]] if np.shape(rows)[1:] == (3,) else [None]
    for shape in shapes:
        model = make_model([regressor_node(TREES)], [tensor("X", np.float32, shape)], RESULT)
        assert_session_matches(model, {"X": rows})


@pytest.mark.parametrize(
    ("names", "feeds", "cause"),
    [
        (None, {}, r"lacks the inputs \['X'\]"),
        (None, {"x": X}, r"lacks the inputs \['X'\]"),
        (None, {"X": X, "Z": X}, r"no inputs \['Z'\]"),
        (None, {"X": X.astype(np.float64)}, "must be float32, not float64"),
        (None, {"X": X[:, :2]}, r"must have shape \[None, 3\]"),
        (None, {"X": X[0]}, "must have shape"),
        (None, {"X": "rows"}, "must be a NumPy array"),
        (["Z"], {"X": X}, r"outputs are \['Y'\], not \['Z'\]"),
    ],
)
def test_bad_calls(names, feeds, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        InferenceSession(regressor(TREES)).run(names, feeds)


def test_declared_sizes_are_enforced_and_undeclared_ones_checked():
    for shape, cause in [([1, 3], "must have shape"), ([None, None], "rows of 3 features")]:
        model = make_model([regressor_node(TREES)], [tensor("X", np.float32, shape)], RESULT)
        with pytest.raises(ValueError, match=cause):
            InferenceSession(model).run(None, {"X": X if shape[0] else X[:, :2]})


def test_a_vector_is_one_row_where_no_shape_is_declared():
    model = make_model([regressor_node(TREES)], [tensor("X", np.float32)], RESULT)
    got = InferenceSession(model).run(None, {"X": X[0]})
    assert_same_outputs(got, judge(model).run(None, {"X": X[:1]}))


def test_a_node_that_onnxruntime_refuses_names_the_file(tmp_path):
    model = stacked()
    model.graph.node[0].op_type = "Unheard"
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(ValueError, match=r"model\.onnx: onnxruntime refuses .*Unheard"):
        InferenceSession(tmp_path / "model.onnx")


@pytest.mark.parametrize("model", [stacked(), regressor(TREES)], ids=["stages", "trees alone"])
def test_the_rest_of_onnxruntimes_interface(model):
    helper.set_model_props(model, {"owner": "me"})
    options = {"providers": ["CPUExecutionProvider"], "disabled_optimizers": ["ConstantFolding"]}
    session = InferenceSession(path_or_bytes=model.SerializeToString(), **options)
    expected = judge(model)
    assert_same_outputs(session.run(None, {"X": X}), expected.run(None, {"X": X}))
    assert session.get_providers() == expected.get_providers()
    for name, value in vars(session.get_modelmeta()).items():
        assert value == getattr(expected.get_modelmeta(), name), name
    got, wanted = (one.get_overridable_initializers() for one in (session, expected))
    assert [value.name for value in got] == [value.name for value in wanted]
