"""The calls of scikit-learn's tree models."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble

from fastforest._runtime import Model
from fastforest._sources.dialect import Dialect
from fastforest._sources.sklearn.meta.dialect import MetaDialect
from fastforest._sources.sklearn.models import find_converter, is_meta_estimator
from fastforest._sources.sklearn.trees import TREES

_BOOSTING = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)


def sklearn_dialect(source: Any) -> Dialect:
    """Return the dialect of a tree model or a meta-estimator, fitted or not."""
    return MetaDialect(source) if is_meta_estimator(source) else ScikitLearnDialect(source)


class ScikitLearnDialect(Dialect):
    def __init__(self, source: Any) -> None:
        find_converter(source)
        super().__init__(source)
        self.is_one_tree = isinstance(source, TREES)
        self.idle_keywords = ("check_input",) if self.is_one_tree else ()
        self.is_boosting = isinstance(source, _BOOSTING)
        self.is_bagging = isinstance(source, ensemble.BaggingClassifier)

    def predict_log_proba(self, model: Model, X: Any) -> Any:
        if self.is_bagging:
            return _log_of_mean(model, X)
        probabilities = model.scorer("prediction")(X)
        if isinstance(probabilities, list):
            return [np.log(target) for target in probabilities]
        return np.log(probabilities, out=probabilities)

    def apply(self, model: Model, X: Any) -> NDArray[Any]:
        if self.is_boosting:
            return self._boosting_leaves(model, X)
        leaves = model.leaf_ids(X, dtype=np.intp)
        return leaves[:, 0] if self.is_one_tree else leaves

    def _boosting_leaves(self, model: Model, X: Any) -> NDArray[Any]:
        forest = model.forest
        try:
            leaves = model.leaf_ids(X, dtype=np.float64)
        except ValueError:
            # GradientBoosting's `apply` takes the NaN that its other methods refuse.
            lenient = Model(model.plan.with_values(allow_nan=True), model.n_jobs)
            leaves = lenient.leaf_ids(X, dtype=np.float64)
        if self.estimator_type == "regressor":
            return leaves
        return leaves.reshape(len(leaves), forest.n_iterations, forest.scoring.n_outputs)


def _log_of_mean(model: Model, X: Any) -> NDArray[np.float64]:
    """Add the trees' probabilities as logarithms, as bagging does, which rounds differently."""
    forest, ((n_rows, _), chunks) = model.forest, model.leaves(X)
    logs = np.empty((n_rows, forest.scoring.n_outputs))
    for start, stop, leaves in chunks:
        logs[start:stop] = np.logaddexp.reduce(np.log(forest.leaf_values[leaves]), axis=1)
    logs -= np.log(forest.n_iterations)
    return logs
