"""`RandomForestRegressor` on noisy iris, in scikit-learn, onnxruntime and fastforest."""

import contextlib
import itertools
import pickle

import fastforest

from .common import iris, measures, runtimes
from .common.suite import FreshCalls, choices

_MODELS = (
    choices(iris.PROBLEMS, ["m_reg"]),
    choices(iris.FEATURES, [4]),
    choices([10, 100], [10]),
)


def _convert_ahead() -> None:
    for model in itertools.product(*_MODELS):
        with contextlib.suppress(ModuleNotFoundError):
            iris.load(*model).onnx_file()


class Predict(FreshCalls):
    param_names = ("problem", "features", "trees", "N", "runtime")
    params = (*_MODELS, choices([1, 1000, 100_000], [1000]), list(iris.RUNTIMES))

    def setup_cache(self) -> None:
        _convert_ahead()

    def setup(self, problem: str, features: int, trees: int, n_rows: int, runtime: str) -> None:
        self.workload = iris.load(problem, features, trees)
        self.predict, self.X = iris.start(runtime, self.workload)
        self.n_rows = n_rows
        self.prepare(self.predict, self.X, n_rows)

    def time_predict(self, *_: object) -> None:
        self.call()

    def peakmem_predict(self, *_: object) -> None:
        self.call()

    def track_largest_difference(self, *_: object) -> float:
        expected = self.workload.model.predict(self.X[: max(self.n_rows, 1000)])
        return float(measures.differences(self.predict, self.X, self.n_rows, expected).max())

    track_largest_difference.unit = "absolute"


class Size:
    param_names = ("problem", "features", "trees", "runtime")
    params = (*_MODELS, choices(iris.RUNTIMES, [runtimes.OURS]))

    def setup(self, problem: str, features: int, trees: int, runtime: str) -> None:
        workload = iris.load(problem, features, trees)
        iris.start(runtime, workload)  # skips a runtime that is not installed
        if runtime == runtimes.OURS:
            predictor = fastforest.load(workload.model)
            self.nodes = measures.count_nodes(predictor)
            self.bytes = measures.count_bytes(predictor)
        elif runtime == "onnxruntime":
            import onnx

            graph = onnx.load(workload.onnx_file())
            attributes = {a.name: a for node in graph.graph.node for a in node.attribute}
            self.nodes, self.bytes = len(attributes["nodes_nodeids"].ints), graph.ByteSize()
        else:
            self.nodes = sum(tree.tree_.node_count for tree in workload.model.estimators_)
            self.bytes = len(pickle.dumps(workload.model))

    def track_nodes(self, *_: object) -> int:
        return self.nodes

    def track_bytes(self, *_: object) -> int:
        """Of scikit-learn's pickle, of the ONNX file, and of fastforest's arrays."""
        return self.bytes

    track_nodes.unit = "nodes"
    track_bytes.unit = "bytes"
