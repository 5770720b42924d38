"""The calls of LightGBM's `Booster` and of its scikit-learn wrappers."""

from typing import Any

from scipy import sparse

from fastforest._engine import Recipe
from fastforest._estimators.dialects.base import Dialect
from fastforest._predictor import Predictor


class LightGBMDialect(Dialect):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        # Without a known objective, LGBMClassifier gives raw scores for labels and probabilities.
        has_own_objective = callable(getattr(model, "objective_", None))
        self.has_probabilities = self.estimator_type == "classifier" and not has_own_objective

    def shortcut(self, predictor: Predictor) -> Recipe | None:
        return predictor._recipe(0, None, raw=False, per_class=self.has_probabilities)

    def predict(self, predictor: Predictor, X: Any, **options: Any) -> Any:
        return self._predict(predictor, X, self.has_probabilities, **options)

    def predict_proba(self, predictor: Predictor, X: Any, **options: Any) -> Any:
        return self._predict(predictor, X, False, **options)

    def decision_function(self, predictor: Predictor, X: Any, **options: Any) -> Any:
        return self._predict(predictor, X, False, raw_score=True, **options)

    def _predict(
        self,
        predictor: Predictor,
        X: Any,
        wants_labels: bool,
        /,
        *,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        validate_features: bool = False,
        num_threads: int = 0,
    ) -> Any:
        """`validate_features` changes nothing: the names of columns are always checked."""
        if num_threads > 0:
            predictor = predictor._with_n_jobs(num_threads)
        if pred_contrib and pred_leaf:
            raise ValueError("pred_contrib and pred_leaf cannot both be set")
        if pred_contrib:
            return _contributions(
                predictor, X, predictor._iterations(start_iteration, num_iteration)
            )
        if wants_labels and not (raw_score or pred_leaf):
            return predictor.classify(
                X, start_iteration=start_iteration, num_iteration=num_iteration
            )
        recipe = predictor._recipe(
            start_iteration, num_iteration, raw_score, self.has_probabilities
        )
        return predictor._leaf_ids(X, recipe) if pred_leaf else predictor._score(X, recipe)


def _contributions(predictor: Predictor, X: Any, iterations: tuple[int, int]) -> Any:
    explainer, rows = predictor._explainer(), predictor._read(X)
    if sparse.issparse(X):
        return explainer.sparse_contributions(rows, iterations, X)
    return explainer.contributions(rows, iterations, flat=True)
