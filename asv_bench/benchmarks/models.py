"""Boosted, categorical and deep models, by batch size, instruction set and threads."""

from .common import runtimes, workloads
from .common.runtimes import OURS, SOURCE
from .common.suite import FreshCalls, choices, fit_ahead, load

_SMALL = ["lgbm_rf_10"]
_ONE_OF_EACH_KIND = choices(["lgbm_500x31", "lgbm_flights", "rf_deep"], _SMALL)


class Predict(FreshCalls):
    param_names = ("workload", "N")
    params = (
        choices([*workloads.HEADLINE, *workloads.SHAPES, *workloads.CATBOOST], _SMALL),
        choices([1, 32, 1000, 100_000], [32]),
    )

    def setup_cache(self) -> None:
        fit_ahead(self.params[0])

    setup_cache.timeout = 3600

    def setup(self, name: str, n_rows: int) -> None:
        self.prepare(*runtimes.start(OURS, load(name)), n_rows)

    def time_predict(self, *_: object) -> None:
        self.call()


class Formats(FreshCalls):
    """The source is XGBoost's `inplace_predict`, or onnxruntime."""

    param_names = ("workload", "N", "runtime")
    params = (
        choices(workloads.FORMATS, _SMALL),
        choices([1, 100_000], [1]),
        choices([SOURCE, OURS], [SOURCE]),
    )

    def setup(self, name: str, n_rows: int, runtime: str) -> None:
        self.prepare(*runtimes.start(runtime, load(name)), n_rows)

    def time_predict(self, *_: object) -> None:
        self.call()


class WideRows(FreshCalls):
    """Sparse text, and single trees over many features or classes, beside their sources."""

    param_names = ("workload", "N", "runtime")
    params = (
        choices([*workloads.SPARSE, *workloads.SINGLE_TREES], ["rf_10_tfidf"]),
        choices([1, 1000, 20_000], [1000]),
        choices([SOURCE, OURS], [OURS]),
    )

    def setup_cache(self) -> None:
        fit_ahead(self.params[0])

    setup_cache.timeout = 600

    def setup(self, name: str, n_rows: int, runtime: str) -> None:
        self.prepare(*runtimes.start(runtime, load(name)), n_rows)

    def time_predict(self, *_: object) -> None:
        self.call()


class Frames(FreshCalls):
    param_names = ("workload", "runtime")
    params = (choices(workloads.FRAMES, ["xgb_frame"]), choices([SOURCE, OURS], [OURS]))

    def setup(self, name: str, runtime: str) -> None:
        self.prepare(*runtimes.start(runtime, load(name)), 1)

    def time_one_row(self, *_: object) -> None:
        self.call()


class InstructionSets(FreshCalls):
    param_names = ("workload", "N", "isa")
    params = (_ONE_OF_EACH_KIND, choices([1, 1000], [1000]), choices(runtimes.ISAS, ["portable"]))

    def setup(self, name: str, n_rows: int, isa: str) -> None:
        self.prepare(*runtimes.start(f"{OURS}_{isa}", load(name)), n_rows)

    def time_predict(self, *_: object) -> None:
        self.call()


class Threads(FreshCalls):
    param_names = ("workload", "N", "threads")
    params = (_ONE_OF_EACH_KIND, choices([32, 1000, 100_000], [100_000]), choices([1, 2, 4], [2]))

    def setup(self, name: str, n_rows: int, threads: int) -> None:
        self.prepare(*runtimes.start(OURS, load(name), threads), n_rows)

    def time_predict(self, *_: object) -> None:
        self.call()
