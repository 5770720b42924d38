"""Measurements that need a new interpreter. Run as a script, it prints one as JSON.

It imports nothing of the benchmarks, which would bring scikit-learn with them.
"""

import ctypes
import gc
import importlib
import json
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def _unpickle(path: str) -> Any:
    with open(path, "rb") as file:
        return pickle.load(file)


def opener(way: str, path: str, threads: int) -> Callable[[], Any]:
    """Do the imports, and return what gives a predict function.

    `way` is another library's name, or where fastforest starts from: a "fitted" model's pickle,
    a "mapped" file, or under any other name a file that it reads.
    """
    if way == "sklearn":
        importlib.import_module("sklearn.ensemble")
        return lambda: _unpickle(path).set_params(n_jobs=1).predict
    if way == "lightgbm":
        import lightgbm

        return lambda: lightgbm.Booster(model_file=path).predict
    if way == "xgboost":
        import xgboost

        return lambda: xgboost.Booster(model_file=path).inplace_predict
    if way == "onnx":
        import onnxruntime

        def run(X: Any) -> Any:
            session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
            return session.run(None, {session.get_inputs()[0].name: X})

        return lambda: run
    if way == "lleaves":
        import lleaves

        def compiled() -> Any:
            model = lleaves.Model(path)
            model.compile()
            return model.predict

        return compiled

    import fastforest

    if path.endswith(".onnx"):
        importlib.import_module("onnx")
    source = _unpickle(path) if way == "fitted" else path
    return lambda: fastforest.load(source, n_jobs=threads, mmap=way == "mapped").predict


def first_answer_seconds(way: str, path: str, row_path: str, threads: str) -> float:
    row, open_model = np.load(row_path), opener(way, path, int(threads))
    before = time.perf_counter()
    open_model()(row)
    return time.perf_counter() - before


def _resident_bytes(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition(f"{field}:")[2].split()[0])


def _settled_bytes() -> int:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or freed memory would hide what is allocated next
    return _resident_bytes("VmRSS")


def conversion_bytes(path: str, row_path: str, threads: str) -> dict[str, int]:
    """How far resident memory grows while a fitted model is converted, and for good."""
    import fastforest

    model, row = _unpickle(path), np.load(row_path)
    fastforest.load(model).predict(row)  # brings in the code, which is no part of the model
    before = _settled_bytes()
    Path("/proc/self/clear_refs").write_text("5")  # resets this process's peak
    predictor = fastforest.load(model, n_jobs=int(threads))
    predictor.predict(row)
    return {"peak": _resident_bytes("VmHWM") - before, "resident": _settled_bytes() - before}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
