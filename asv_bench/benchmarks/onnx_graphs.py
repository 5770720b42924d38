"""Whole ONNX graphs, with nodes before and after their trees, against onnxruntime."""

from functools import cache
from typing import Any

import numpy as np
from sklearn import datasets, ensemble, preprocessing
from sklearn.pipeline import make_pipeline

from .common.runtimes import OURS, SOURCE
from .common.suite import FreshCalls, choices

_MODELS: dict[str, Any] = {
    "scaler": make_pipeline(
        preprocessing.StandardScaler(), ensemble.RandomForestRegressor(30, max_depth=6)
    ),
    "bagging": ensemble.BaggingRegressor(),
    "isolation": ensemble.IsolationForest(),
}


@cache
def _converted(name: str) -> tuple[bytes, Any]:
    from skl2onnx import to_onnx

    X, y = datasets.make_friedman1(22_000, random_state=0)
    X = X.astype(np.float32)
    model = _MODELS[name].fit(X[:2000], y[:2000])
    return to_onnx(model, X[:1], target_opset={"": 18, "ai.onnx.ml": 3}).SerializeToString(), X


def _open(runtime: str, content: bytes) -> Any:
    import onnxruntime

    from fastforest.onnx import InferenceSession

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if runtime == SOURCE:
        return onnxruntime.InferenceSession(content, options)
    return InferenceSession(content, options, n_jobs=1)


class Graphs(FreshCalls):
    param_names = ("graph", "N", "runtime")
    params = (
        choices(_MODELS, ["scaler"]),
        choices([1, 1000], [1]),
        choices([SOURCE, OURS], [OURS]),
    )

    def setup(self, name: str, n_rows: int, runtime: str) -> None:
        content, X = _converted(name)
        session = _open(runtime, content)
        session.run(None, {"X": X})
        self.prepare(lambda rows: session.run(None, {"X": rows}), X, n_rows)

    def time_run(self, *_: object) -> None:
        self.call()

    def time_first_answer(self, name: str, n_rows: int, runtime: str) -> None:
        content, X = _converted(name)
        _open(runtime, content).run(None, {"X": X[:n_rows]})
