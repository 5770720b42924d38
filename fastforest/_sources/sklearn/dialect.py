"""The calls of scikit-learn's tree models."""

import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit
from sklearn import ensemble, get_config
from sklearn.utils.extmath import softmax

from fastforest._model import Forest
from fastforest._runtime import Model
from fastforest._runtime.labels import labels_of
from fastforest._runtime.paths import Paths
from fastforest._runtime.stages import staged_scores
from fastforest._sources.dialect import Dialect
from fastforest._sources.sklearn.meta.dialect import AdaBoostDialect, MetaDialect
from fastforest._sources.sklearn.models import find_converter, is_meta_estimator
from fastforest._sources.sklearn.trees import TREES
from fastforest._sources.subclasses import overrides

_BOOSTING = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_PATHS: weakref.WeakKeyDictionary[Forest, Paths] = weakref.WeakKeyDictionary()


def sklearn_dialect(source: Any) -> Dialect:
    """Return the dialect of a tree model or a meta-estimator, fitted or not."""
    if isinstance(source, ensemble.AdaBoostClassifier):
        return AdaBoostDialect(source)
    return MetaDialect(source) if is_meta_estimator(source) else ScikitLearnDialect(source)


class ScikitLearnDialect(Dialect):
    def __init__(self, source: Any) -> None:
        find_converter(source)
        super().__init__(source)
        self.is_one_tree = isinstance(source, TREES)
        self.idle_keywords = ("check_input",) if self.is_one_tree else ()
        self.is_boosting = isinstance(source, _BOOSTING)
        self.is_bagging = isinstance(source, ensemble.BaggingClassifier)
        self.optional_methods -= {
            m for m in self.optional_methods if overrides(source, m, "sklearn")
        }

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

    def decision_path(self, model: Model, X: Any, source: Any) -> Any:
        if (paths := _PATHS.get(model.forest)) is None:
            trees = [one.tree_ for one in ([source] if self.is_one_tree else source.estimators_)]
            children = [(tree.children_left, tree.children_right) for tree in trees]
            paths = _PATHS[model.forest] = Paths(children)
        nodes, starts = paths.to(model.leaf_ids(X))
        wants_array = get_config().get("sparse_interface") == "sparray"
        matrix = (sparse.csr_array if wants_array else sparse.csr_matrix)(
            (np.ones(len(nodes), np.intp), nodes, starts), (len(starts) - 1, paths.roots[-1])
        )
        return matrix if self.is_one_tree else (matrix, paths.roots.copy())

    def staged_decision_function(self, model: Model, X: Any) -> Iterator[NDArray[Any]]:
        for scores in staged_scores(model, X):
            yield scores if self.is_boosting else _flat_if_lone(scores)

    def staged_predict(self, model: Model, X: Any) -> Iterator[Any]:
        for scores in map(_flat_if_lone, staged_scores(model, X)):
            if self.estimator_type == "regressor":
                yield scores if model.forest.scoring.link == "identity" else np.exp(scores)
            else:
                labels = labels_of(scores, model.task)
                # GradientBoosting squeezes the scores of two classes, even those of one row.
                yield labels[0] if self.is_boosting and scores.shape == (1,) else labels

    def staged_predict_proba(self, model: Model, X: Any) -> Iterator[NDArray[Any]]:
        for scores in staged_scores(model, X):
            if scores.shape[1] > 1:
                yield softmax(scores, copy=False)
            else:
                scores *= model.forest.scoring.link_scale
                pairs = np.empty((len(scores), 2))
                np.subtract(1, expit(scores[:, 0], out=pairs[:, 1]), out=pairs[:, 0])
                yield pairs

    def _boosting_leaves(self, model: Model, X: Any) -> NDArray[Any]:
        forest = model.forest
        try:
            leaves = model.leaf_ids(X, dtype=np.float64)
        except ValueError:
            if not model.plan.is_bare:
                raise
            # GradientBoosting's `apply` takes the NaN that its other methods refuse.
            lenient = Model(model.plan.with_values(allow_nan=True), model.n_jobs)
            leaves = lenient.leaf_ids(X, dtype=np.float64)
        if self.estimator_type == "regressor":
            return leaves
        return leaves.reshape(len(leaves), forest.n_iterations, forest.scoring.n_outputs)


def _flat_if_lone(scores: NDArray[Any]) -> NDArray[Any]:
    return scores[:, 0] if scores.shape[1] == 1 else scores


def _log_of_mean(model: Model, X: Any) -> NDArray[np.float64]:
    """Add the trees' probabilities as logarithms, as bagging does, which rounds differently."""
    forest, ((n_rows, _), chunks) = model.forest, model.leaves(X)
    logs = np.empty((n_rows, forest.scoring.n_outputs))
    for start, stop, leaves in chunks:
        logs[start:stop] = np.logaddexp.reduce(np.log(forest.leaf_values[leaves]), axis=1)
    logs -= np.log(forest.n_iterations)
    return logs
