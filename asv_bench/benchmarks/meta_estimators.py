"""Models with something after their trees, against their sources."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from sklearn import calibration, datasets, ensemble

import fastforest

from .common.runtimes import OURS, SOURCE
from .common.suite import FreshCalls, choices

_N_TRAIN = 5000


def _imbalanced(name: str, **options: Any) -> Any:
    from imblearn import ensemble

    return getattr(ensemble, name)(random_state=0, **options)


def _quantile_forest(**options: Any) -> Any:
    from quantile_forest import RandomForestQuantileRegressor

    levels = [0.05, 0.5, 0.95]
    return RandomForestQuantileRegressor(
        default_quantiles=levels, max_features=3, random_state=0, **options
    )


_MODELS: dict[str, Callable[[], Any]] = {
    "adaboost_classifier": ensemble.AdaBoostClassifier,
    "adaboost_regressor": ensemble.AdaBoostRegressor,
    "bagged_boosters": lambda: ensemble.BaggingRegressor(
        ensemble.HistGradientBoostingRegressor(), 5, max_features=0.8
    ),
    "calibrated": lambda: calibration.CalibratedClassifierCV(
        ensemble.HistGradientBoostingClassifier(), cv=3
    ),
    "rusboost": partial(_imbalanced, "RUSBoostClassifier"),
    "balanced_bagging": partial(_imbalanced, "BalancedBaggingClassifier"),
    "easy_ensemble": partial(_imbalanced, "EasyEnsembleClassifier"),
    "quantile_forest": _quantile_forest,
    "quantile_forest_5": partial(_quantile_forest, max_samples_leaf=5, min_samples_leaf=5),
    "quantile_forest_pooled": partial(_quantile_forest, max_samples_leaf=None, min_samples_leaf=5),
    "quantile_forest_large_leaves": partial(
        _quantile_forest, max_samples_leaf=None, min_samples_leaf=150
    ),
}


@cache
def _fitted(name: str) -> tuple[Any, Any]:
    X, y = datasets.make_friedman1(_N_TRAIN + 20_000, noise=1.0, random_state=0)
    model = _MODELS[name]()
    target = y > 18 if hasattr(model, "predict_proba") else y
    return model.fit(X[:_N_TRAIN], target[:_N_TRAIN]), X[_N_TRAIN:]


class Predict(FreshCalls):
    param_names = ("model", "N", "runtime")
    params = (
        choices(_MODELS, ["adaboost_classifier"]),
        choices([1, 1000], [1]),
        choices([SOURCE, OURS], [OURS]),
    )

    def setup(self, name: str, n_rows: int, runtime: str) -> None:
        model, X = _fitted(name)
        source = getattr(model, "predict_proba", model.predict)
        call = source if runtime == SOURCE else fastforest.load(model, n_jobs=1).predict
        self.prepare(call, X, n_rows)

    def time_predict(self, *_: object) -> None:
        self.call()
