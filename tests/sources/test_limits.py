"""Other libraries' files past a limit, and small ones that would take much memory to parse."""

import os
import tracemalloc

import lightgbm
import numpy as np
import pytest
from onnx import ModelProto, TensorProto

import fastforest
from fastforest._sources import files
from fastforest.onnx import InferenceSession
from support.lightgbm_models import model_text, tree_block

N = 2**20
TEXT = model_text(tree_block()).encode()
BLOATED = {
    "follows a tree without": TEXT.replace(b"Tree=0\n", b"Tree=0\n" * N),
    "more lines than the limit": TEXT.replace(b"version", b"tree\n" * N + b"version"),
    "names for 2 features": TEXT.replace(b"Column_0", b"ab " * N),
    "tree_sizes lists": TEXT.replace(b"version", b"tree_sizes=" + b"10 " * N + b"\nversion"),
    "learner is not an object": b"{i\x07learner[" + b"i\x01" * (N // 2) + b"]}",
    "objects and constants than the limit": b"{i\x07learner[" + b"[]" * N + b"]}",
    "constants than the limit": b'{"learner":[' + b"{}," * N + b"0]}",
    "other parts than the limit": b"\x08\x08\x3a\x80\x80\x80\x01" + b"\x0a\x00" * N,
}


@pytest.mark.parametrize("cause", BLOATED)
def test_memory_stays_in_proportion(cause, tmp_path):
    (path := tmp_path / "model").write_bytes(BLOATED[cause])
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=cause):
            fastforest.load(path)
        assert tracemalloc.get_traced_memory()[1] < 16 * len(BLOATED[cause])
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("opening", "load"),
    [
        (b"tree\n", fastforest.load),
        (b'{"learner"', fastforest.load),
        (b"{i\x07", fastforest.load),
        (b"\x08\x08\x3a", fastforest.load),
        (b"\x08\x08\x3a", InferenceSession),
    ],
)
def test_a_file_past_the_limit(opening, load, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 10_000)
    (path := tmp_path / "model").write_bytes(opening.ljust(10_001))
    with pytest.raises(ValueError, match="limit for a model file, 10,000 bytes"):
        load(path)


def test_a_pipe_past_the_limit(monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 100)
    reading, writing = os.pipe()
    with open(writing, "wb") as pipe:
        pipe.write(TEXT)
    with open(reading, "rb") as pipe, pytest.raises(ValueError, match="limit"):
        files.read_whole(pipe)


def test_external_data_count_towards_the_limit(tmp_path):
    model = ModelProto()
    tensor = model.graph.initializer.add(name="big", data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="data")
    tensor.external_data.add(key="length", value=str(2**33))
    (tmp_path / "model").write_bytes(model.SerializeToString())
    with pytest.raises(ValueError, match="limit"):
        InferenceSession(tmp_path / "model")


def test_a_class_without_a_label(tmp_path):
    X = np.arange(60.0)[:, None]
    model = lightgbm.LGBMClassifier(n_estimators=1, verbose=-1, n_jobs=1).fit(X, np.arange(60) % 3)
    model._classes = model._classes[:2]
    fastforest.load(model).save(tmp_path / "model")
    with pytest.raises(ValueError, match=r"pick class 2, but .* only up to class 1"):
        fastforest.load(tmp_path / "model").classify(X[:1], base_margin=[[0, 0, 9]])
