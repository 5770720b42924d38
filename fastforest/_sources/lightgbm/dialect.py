"""The calls of LightGBM's `Booster` and of its scikit-learn wrappers."""

import dataclasses
import re
from typing import Any

from scipy import sparse

from fastforest._engine import OutputSpec
from fastforest._inputs.rows import check_shape
from fastforest._predictor import Predictor
from fastforest._sources.dialect import Dialect
from fastforest._sources.subclasses import package_of


class LightGBMDialect(Dialect):
    # The names of columns are always checked.
    idle_keywords = ("validate_features",)

    def __init__(self, model: Any) -> None:
        import lightgbm

        super().__init__(model)
        version = tuple(map(int, re.findall(r"\d+", lightgbm.__version__)))
        self.flattens_one_tree = version < (4, 6)
        self.is_wrapper = hasattr(model, "fit")
        # Without a known objective, LGBMClassifier gives raw scores for labels and probabilities.
        has_own_objective = callable(getattr(model, "objective_", None))
        self.has_probabilities = self.estimator_type == "classifier" and not has_own_objective

    def shortcut(self, predictor: Predictor) -> OutputSpec | None:
        return predictor._spec(0, None, raw=False, per_class=self.has_probabilities)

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
        num_threads: int | None = None,
    ) -> Any:
        if self.is_wrapper:
            _refuse_no_rows(X, predictor)
        if num_threads is not None and num_threads > 0:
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
        spec = predictor._spec(start_iteration, num_iteration, raw_score, self.has_probabilities)
        if not pred_leaf:
            return predictor._score(X, spec)
        leaves = predictor._leaf_ids(X, spec)
        return leaves[:, 0] if self.flattens_one_tree and leaves.shape[1] == 1 else leaves


def _refuse_no_rows(X: Any, predictor: Predictor) -> None:
    """Unlike a `Booster`, the wrappers take no empty input but a polars or pyarrow frame."""
    shape = getattr(X, "shape", ())
    if shape and shape[0] == 0 and package_of(type(X)) not in ("polars", "pyarrow"):
        check_shape(shape, dataclasses.replace(predictor._forest.inputs, allow_empty=False))


def _contributions(predictor: Predictor, X: Any, iterations: tuple[int, int]) -> Any:
    explainer, rows = predictor._explainer(), predictor._read(X)
    if sparse.issparse(X):
        return explainer.sparse_contributions(rows, iterations, X)
    return explainer.contributions(rows, iterations, flat=True)
