"""SHAP values, and the spread of a forest's trees."""

from functools import partial

from .common import runtimes
from .common.explainers import EXPLAINERS, WORKLOADS
from .common.runtimes import OURS
from .common.suite import FreshCalls, choices, load


class Shap(FreshCalls):
    param_names = ("workload", "N", "runtime")
    params = (
        choices(WORKLOADS, ["lgbm_rf_10"]),
        choices([1, 1000], [1000]),
        choices(EXPLAINERS, [OURS]),
    )
    timeout = 1800

    def setup(self, name: str, n_rows: int, runtime: str) -> None:
        explain, X = runtimes.start(runtime, load(name), among=EXPLAINERS)
        explain(X[:1])  # some prepare on first use
        self.prepare(explain, X, n_rows)

    def time_shap_values(self, *_: object) -> None:
        self.call()


class Spread(FreshCalls):
    param_names = ("workload", "N", "return_std")
    params = (
        choices(["rf_iris_4", "rf_deep"], ["rf_iris_4"]),
        choices([1, 1000, 100_000], [1000]),
        choices([False, True], [True]),
    )

    def setup(self, name: str, n_rows: int, return_std: bool) -> None:
        predict, X = runtimes.start(OURS, load(name))
        self.prepare(partial(predict, return_std=return_std), X, n_rows)

    def time_predict(self, *_: object) -> None:
        self.call()
