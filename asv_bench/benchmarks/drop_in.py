"""The methods besides `predict` that a wrapper takes over from a scikit-learn model."""

from collections import deque
from functools import cache
from typing import Any

from sklearn import ensemble, tree
from sklearn.datasets import make_classification
from sklearn.inspection import partial_dependence

import fastforest

from .common.runtimes import OURS, SOURCE
from .common.suite import choices

_MODELS = {
    "boosting": lambda: ensemble.GradientBoostingClassifier(random_state=0),
    "histogram": lambda: ensemble.HistGradientBoostingClassifier(random_state=0),
    "forest": lambda: ensemble.RandomForestClassifier(random_state=0),
    "tree": lambda: tree.DecisionTreeClassifier(random_state=0),
}
_RUNTIMES = choices([SOURCE, OURS], [OURS])
_SIZES = choices([1, 1000, 20_000], [1000])


@cache
def _fitted(name: str, runtime: str) -> tuple[Any, Any]:
    """Return the model, and rows that it was not fitted on."""
    if runtime == OURS:
        model, X = _fitted(name, SOURCE)
        return fastforest.accelerate(model), X
    X, y = make_classification(22_000, 10, n_informative=8, flip_y=0.1, random_state=0)
    return _MODELS[name]().fit(X[:2000], y[:2000]), X[2000:]


class Stages:
    param_names = ("model", "method", "N", "runtime")
    params = (
        choices(["boosting", "histogram"], ["histogram"]),
        choices(
            ["staged_predict", "staged_predict_proba", "staged_decision_function"],
            ["staged_predict"],
        ),
        _SIZES,
        _RUNTIMES,
    )

    def setup(self, name: str, method: str, n_rows: int, runtime: str) -> None:
        model, X = _fitted(name, runtime)
        self.stages, self.X = getattr(model, method), X[:n_rows]

    def time_all_stages(self, *_: object) -> None:
        deque(self.stages(self.X), maxlen=0)


class DecisionPath:
    param_names = ("model", "N", "runtime")
    params = (choices(["tree", "forest"], ["tree"]), _SIZES, _RUNTIMES)

    def setup(self, name: str, n_rows: int, runtime: str) -> None:
        self.model, X = _fitted(name, runtime)
        self.X = X[:n_rows]

    def time_decision_path(self, *_: object) -> None:
        self.model.decision_path(self.X)


class PartialDependence:
    param_names = ("model", "runtime")
    params = (choices(["boosting", "histogram"], ["histogram"]), _RUNTIMES)

    def setup(self, name: str, runtime: str) -> None:
        self.model, self.X = _fitted(name, runtime)

    def time_partial_dependence(self, *_: object) -> None:
        partial_dependence(self.model, self.X, [0])
