"""The calls of scikit-learn's tree models."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble

from fastforest._predictor import Predictor
from fastforest._sources.dialect import Dialect
from fastforest._sources.sklearn import find_converter
from fastforest._sources.sklearn.trees import TREES

_BOOSTING = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)


class ScikitLearnDialect(Dialect):
    def __init__(self, model: Any) -> None:
        find_converter(model)
        super().__init__(model)
        self.is_one_tree = isinstance(model, TREES)
        self.idle_keywords = ("check_input",) if self.is_one_tree else ()
        self.is_boosting = isinstance(model, _BOOSTING)
        self.is_bagging = isinstance(model, ensemble.BaggingClassifier)

    def predict_log_proba(self, predictor: Predictor, X: Any) -> Any:
        if self.is_bagging:
            return _log_of_mean(predictor, X)
        probabilities = predictor.predict(X)
        if isinstance(probabilities, list):
            return [np.log(target) for target in probabilities]
        return np.log(probabilities, out=probabilities)

    def apply(self, predictor: Predictor, X: Any) -> NDArray[Any]:
        if self.is_boosting:
            return self._boosting_leaves(predictor, X)
        leaves = predictor._leaf_ids(X, predictor._raw, np.intp)
        return leaves[:, 0] if self.is_one_tree else leaves

    def _boosting_leaves(self, predictor: Predictor, X: Any) -> NDArray[Any]:
        forest = predictor._forest
        try:
            leaves = predictor._leaf_ids(X, predictor._raw, np.float64)
        except ValueError:
            # GradientBoosting's `apply` takes the NaN that its other methods refuse.
            inputs = dataclasses.replace(forest.inputs, allow_nan=True)
            lenient = Predictor(
                dataclasses.replace(forest, inputs=inputs), n_jobs=predictor._engine.n_jobs
            )
            leaves = lenient._leaf_ids(X, lenient._raw, np.float64)
        if self.estimator_type == "regressor":
            return leaves
        return leaves.reshape(len(leaves), forest.n_iterations, forest.scoring.n_outputs)


def _log_of_mean(predictor: Predictor, X: Any) -> NDArray[np.float64]:
    """Bagging adds its trees' probabilities as logarithms, which rounds differently."""
    forest, rows = predictor._forest, predictor._read(X)
    logs = np.empty((rows.n_rows, forest.scoring.n_outputs))
    for start, stop, leaves in predictor._leaf_chunks(rows, predictor._raw):
        logs[start:stop] = np.logaddexp.reduce(np.log(forest.leaf_values[leaves]), axis=1)
    logs -= np.log(forest.n_iterations)
    return logs
