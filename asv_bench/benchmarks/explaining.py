"""SHAP values, and the spread of a forest's trees."""

from functools import partial

from .common import runtimes
from .common.explainers import (
    BACKGROUND_SIZES,
    EXPLAINERS,
    INTERACTIONS,
    SMALL_WORKLOADS,
    WORKLOADS,
    against_background,
)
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


class Interactions(FreshCalls):
    param_names = ("workload", "runtime")
    params = (choices(SMALL_WORKLOADS, ["lgbm_rf_10"]), choices(INTERACTIONS, [OURS]))
    timeout = 1800

    def setup(self, name: str, runtime: str) -> None:
        explain, X = runtimes.start(runtime, load(name), among=INTERACTIONS)
        explain(X[:1])
        self.prepare(explain, X, 200)

    def time_shap_interaction_values(self, *_: object) -> None:
        self.call()


class Background(FreshCalls):
    """1,000 rows against a background that the runtime has not prepared."""

    param_names = ("workload", "background", "runtime")
    params = (
        choices(SMALL_WORKLOADS, ["lgbm_rf_10"]),
        choices(BACKGROUND_SIZES, [100]),
        choices(against_background(0), [OURS]),
    )
    timeout = 1800

    def setup(self, name: str, n_background: int, runtime: str) -> None:
        if runtime == "shap" and n_background > 100:
            raise NotImplementedError("shap's time grows with the background, to many minutes")
        explain, X = runtimes.start(runtime, load(name), among=against_background(n_background))
        self.prepare(explain, X, 1000)

    def time_shap_values(self, *_: object) -> None:
        self.call()

    def peakmem_shap_values(self, *_: object) -> None:
        self.call()


class KeptBackground(FreshCalls):
    """One request against a background that earlier requests had too."""

    param_names = ("workload", "background")
    params = (choices(SMALL_WORKLOADS, ["lgbm_rf_10"]), choices(BACKGROUND_SIZES, [100]))

    def setup(self, name: str, n_background: int) -> None:
        import fastforest

        workload = load(name)
        predictor, X = fastforest.load(workload.model, n_jobs=1), workload.X
        explain = partial(predictor.shap_values, background=X[-n_background:])
        explain(X[:1])
        self.prepare(explain, X, 1)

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
