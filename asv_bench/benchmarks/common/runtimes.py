"""Each runtime turns a workload and a number of threads into its fastest public predict call."""

import copy
import os
import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from threadpoolctl import threadpool_limits

from .recipes import Rows
from .workloads import Unavailable, Workload, skipping_missing_packages

Call = Callable[[Rows], NDArray[Any]]
Runtime = Callable[[Workload, int], Call]

OURS = "fastforest"
SOURCE = "source"
ISAS = ("avx512", "avx2", "neon", "portable")
_DENSE_ONLY = ("onnxruntime", "lleaves", "onedal", "lignum", "lignum_cc")
_MOST_NODES_TO_COMPILE = 500_000  # gcc needs many minutes beyond this


def is_ours(name: str) -> bool:
    return name.startswith(OURS)


def _scores_of(model: Any) -> Call:
    return getattr(model, "predict_proba", None) or model.predict


def source(workload: Workload, threads: int) -> Call:
    """The library that the model comes from, which judges every other's answers."""
    if workload.library == "onnx":
        return onnxruntime(workload, threads)
    if workload.library == "sklearn":
        model = copy.copy(workload.model)
        if type(model).__name__.startswith("Hist"):
            threadpool_limits(threads, "openmp")
        return _scores_of(model.set_params(n_jobs=threads) if hasattr(model, "n_jobs") else model)
    if workload.library == "lightgbm":
        return partial(workload.booster.predict, num_threads=threads)
    if workload.library == "catboost":
        # Without the first class, whose probability some peers leave out.
        return lambda rows: workload.model.predict_proba(rows, thread_count=threads)[:, 1:]
    booster = workload.booster.copy()
    booster.set_param("nthread", threads)
    return booster.inplace_predict


def fastforest(workload: Workload, threads: int) -> Call:
    import fastforest as ff

    if not hasattr(workload.model, "fit"):
        return ff.load(workload.model, n_jobs=threads).predict
    wrapper = ff.FastForestClassifier if workload.is_classifier else ff.FastForestRegressor
    return _scores_of(wrapper(workload.model, n_jobs=threads))


def fastforest_with(isa: str, workload: Workload, threads: int) -> Call:
    from fastforest._engine import available_isas

    if isa not in available_isas():
        raise Unavailable(f"this CPU or build lacks {isa}")
    with mock.patch.dict(os.environ, FASTFOREST_ISA=isa):
        return fastforest(workload, threads)


def onnxruntime(workload: Workload, threads: int) -> Call:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # skl2onnx declares one target too few, and each call warns
    session = ort.InferenceSession(workload.onnx_file(), options, ["CPUExecutionProvider"])
    input_name, output_names = session.get_inputs()[0].name, [session.get_outputs()[-1].name]
    return lambda rows: session.run(output_names, {input_name: rows})[0]


def lleaves(workload: Workload, threads: int) -> Call:
    from lleaves import Model

    workload.require("lightgbm")

    def compiled(cache: Path) -> Any:
        model = Model(str(workload.booster_file()))
        model.compile(cache=str(cache))
        return model

    model = compiled(workload.built(".lleaves", compiled))
    # With more than one job it starts a pool on every call.
    return lambda rows: model.predict(rows, n_jobs=min(threads, len(rows)))


def _to_treelite(workload: Workload) -> Any:
    import treelite

    if workload.library == "sklearn":
        return treelite.sklearn.import_model(workload.model)
    booster = workload.booster
    return getattr(treelite.frontend, f"from_{workload.library}")(booster)


def tl2cgen(workload: Workload, threads: int) -> Call:
    from tl2cgen import DMatrix, Predictor, export_lib

    def build(library: Path) -> None:
        trees = getattr(workload.model, "estimators_", ())
        if sum(tree.tree_.node_count for tree in trees) > _MOST_NODES_TO_COMPILE:
            raise Unavailable("too large to compile")
        export_lib(_to_treelite(workload), "gcc", library, {"parallel_comp": 8, "quantize": 1})

    predictor = Predictor(workload.built(".tl2cgen.so", build), nthread=threads)
    return lambda rows: predictor.predict(DMatrix(rows))


def onedal(workload: Workload, threads: int) -> Call:
    from daal4py import daalinit, mb

    def build(path: Path) -> None:
        if workload.library == "sklearn":
            trees = _to_treelite(workload)
        else:
            trees = workload.model if workload.library == "catboost" else workload.booster
        path.write_bytes(pickle.dumps(mb.convert_model(trees)))

    daalinit(threads)
    return _scores_of(pickle.loads(workload.built(".onedal", build).read_bytes()))


def lignum(workload: Workload, threads: int, compiled: bool = False) -> Call:
    from lignum import load

    model = load(str(workload.booster_file()))
    if compiled:
        model.load_compiled(workload.built(".lignum.so", lambda to: model.compile(library=to)))
    return partial(model.predict, n_jobs=threads)


RUNTIMES: dict[str, Runtime] = {
    SOURCE: source,
    "onnxruntime": onnxruntime,
    "lleaves": lleaves,
    "tl2cgen": tl2cgen,
    "onedal": onedal,
    "lignum": lignum,
    "lignum_cc": partial(lignum, compiled=True),
    OURS: fastforest,
    **{f"{OURS}_{isa}": partial(fastforest_with, isa) for isa in ISAS},
}


def start(
    name: str, workload: Workload, threads: int = 1, among: dict[str, Runtime] = RUNTIMES
) -> tuple[Call, Rows]:
    """A runtime's call, and the workload's rows in the type that it takes."""
    if issparse(workload.X) and name in _DENSE_ONLY:
        raise Unavailable("takes no sparse rows")
    with skipping_missing_packages():
        call = among[name](workload, threads)
    return call, workload.X.astype(np.float32, copy=False) if name == "onnxruntime" else workload.X
