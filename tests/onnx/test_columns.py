"""The nodes in front of the trees are compiled, and give onnxruntime's bits."""

import numpy as np
import pandas as pd
import pytest
from sklearn import compose, ensemble, impute, preprocessing
from sklearn.pipeline import make_pipeline

from fastforest.onnx import InferenceSession
from fastforest.onnx._steps import Stage
from support import OPSETS, import_skl2onnx
from support.onnx_models import assert_same_outputs, judge

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4)).astype(np.float32)
X[:, 3] = RNG.integers(6, size=len(X))
Y = X[:, 0] + X[:, 1] * X[:, 2] + X[:, 3] % 3
FRAME = pd.DataFrame(X[:, :2], columns=["a", "b"]).assign(
    text=pd.Series(np.array([*"uvwxyé"], object)[X[:, 3].astype(int)], dtype=object),
    number=RNG.choice([-7, 0, 3, 2**40], len(X)),
)
IGNORING = preprocessing.OneHotEncoder(handle_unknown="ignore")
ORDINAL = preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)


def converted(*steps, data=X):
    forest = ensemble.RandomForestRegressor(5, max_depth=8, random_state=0)
    model = make_pipeline(*steps, forest).fit(data, Y)
    return import_skl2onnx().to_onnx(model, data[:1], target_opset=OPSETS)


def assert_compiled_and_same(graph, feeds):
    session = InferenceSession(graph)
    assert not any(isinstance(step, Stage) for step in session._steps)
    for rows in (slice(None), slice(1), slice(0)):
        some = {name: values[rows] for name, values in feeds.items()}
        expected = [each[rows] for each in judge(graph).run(None, feeds)]
        assert_same_outputs(session.run(None, some), expected)
    return session


@pytest.mark.parametrize(
    "steps",
    [
        [preprocessing.StandardScaler()],
        [impute.SimpleImputer(), preprocessing.MinMaxScaler(), preprocessing.RobustScaler()],
        [impute.SimpleImputer(missing_values=2.0), preprocessing.MaxAbsScaler()],
        [
            compose.make_column_transformer(
                (preprocessing.StandardScaler(), [2, 0]), (IGNORING, [3]), remainder="passthrough"
            )
        ],
    ],
    ids=["scaler", "imputer", "marker", "columns"],
)
def test_steps_on_a_matrix(steps, monkeypatch):
    monkeypatch.setattr("fastforest._steps.feeds.rows_per_chunk", lambda width: 500)
    odd = RNG.choice([np.nan, np.inf, -0.0, 2.0, 2.5, -0.5, 1e30, 1e-42], X.shape)
    rows = np.vstack([X, np.nextafter(X, 9), np.where(RNG.random(X.shape) < 0.3, odd, X)])
    assert_compiled_and_same(converted(*steps), {"X": rows.astype(np.float32)})


def frame_graph(encoder):
    scaled = make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    parts = (scaled, ["a", "b"]), (encoder, ["text"]), (encoder, ["number"])
    return converted(compose.make_column_transformer(*parts), data=FRAME)


def feeds_of(frame):
    return {name: frame[[name]].to_numpy(copy=True) for name in frame}


@pytest.mark.parametrize("encoder", [IGNORING, ORDINAL], ids=["one_hot", "ordinal"])
def test_steps_on_named_columns(encoder):
    graph, feeds = frame_graph(encoder), feeds_of(FRAME)
    feeds["text"][:4, 0], feeds["number"][4:6, 0] = ["new", "", None, 3], [2**40 + 1, 1]
    feeds["a"][::7] = np.nan
    session = assert_compiled_and_same(graph, feeds)
    as_unicode = feeds | {"text": feeds["text"].astype(str)}
    assert_same_outputs(session.run(None, as_unicode), judge(graph).run(None, as_unicode))
    assert session.tune(feeds, {"threads": [1]}, repeat=1)[0].trials
    with pytest.raises(ValueError, match="same number of rows"):
        session.run(None, feeds | {"a": feeds["a"][:5]})


def test_an_unknown_category_is_refused_where_onnxruntime_refuses_it():
    feeds = feeds_of(FRAME)
    session = assert_compiled_and_same(frame_graph(preprocessing.OneHotEncoder()), feeds)
    feeds["text"][5] = "new"
    with pytest.raises(ValueError, match=r"Unknown Category.*row 5"):
        session.run(None, feeds)


@pytest.mark.parametrize(
    "model",
    [
        ensemble.BaggingRegressor(ensemble.ExtraTreesRegressor(2, max_depth=3), max_features=3),
        make_pipeline(preprocessing.Normalizer(), ensemble.RandomForestRegressor(3, max_depth=4)),
    ],
    ids=["bagged_forests", "other_step"],
)
def test_small_and_large_calls_of_a_mixed_graph_agree(model):
    graph = import_skl2onnx().to_onnx(model.fit(X, Y), X[:1], target_opset=OPSETS)
    session = InferenceSession(graph)
    for n_rows in (1, 300, 300, 1):
        feeds = {"X": X[:n_rows]}
        assert_same_outputs(session.run(None, feeds), judge(graph).run(None, feeds))
    assert any(not isinstance(step, Stage) for step in session._steps)
    with pytest.raises(ValueError, match="lacks the inputs"):
        session.run(None, {"x": X[:1]})
