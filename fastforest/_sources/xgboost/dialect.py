"""The calls of XGBoost's `Booster` and of its scikit-learn wrappers."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from fastforest._engine import OutputSpec
from fastforest._labels import labels_of
from fastforest._predictor import Predictor
from fastforest._sources.dialect import Dialect
from fastforest._sources.xgboost import check_supported

Range = tuple[int, int]


def xgboost_dialect(model: Any) -> Dialect:
    check_supported(model)
    return WrapperDialect(model) if hasattr(model, "get_booster") else BoosterDialect(model)


class BoosterDialect(Dialect):
    def predict(
        self,
        predictor: Predictor,
        X: Any,
        *,
        output_margin: bool = False,
        pred_leaf: bool = False,
        pred_contribs: bool = False,
        approx_contribs: bool = False,
        pred_interactions: bool = False,
        validate_features: bool = True,
        training: bool = False,
        iteration_range: Range = (0, 0),
        strict_shape: bool = False,
        base_margin: ArrayLike | None = None,
    ) -> Any:
        """`base_margin` stands in for that of a DMatrix."""
        if approx_contribs or pred_interactions or training:
            raise ValueError("approx_contribs, pred_interactions and training are not supported")
        if bool(output_margin) + bool(pred_leaf) + bool(pred_contribs) > 1:
            raise ValueError("only one of output_margin, pred_leaf and pred_contribs can be set")
        X = X if validate_features else _with_trained_names(X, predictor)
        iterations = _checked_range(predictor, iteration_range)
        if pred_leaf:
            return _leaves(predictor, X, iterations, strict_shape)
        if pred_contribs:
            values = _contributions(predictor, X, iterations, base_margin)
        else:
            spec = OutputSpec(predictor._forest, *iterations, raw=output_margin)
            values = predictor._score(X, spec, base_margin)
        lacks_output_axis = values.ndim == (2 if pred_contribs else 1)
        return values[:, None] if strict_shape and lacks_output_axis else values


class WrapperDialect(Dialect):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.is_ranker = any(base.__name__ == "XGBRanker" for base in type(model).__mro__)

    def shortcut(self, predictor: Predictor) -> OutputSpec | None:
        if self.estimator_type == "regressor":
            return predictor._linked
        return None if _gives_class_index(predictor) else predictor._per_class

    def predict(
        self,
        predictor: Predictor,
        X: Any,
        *,
        output_margin: bool = False,
        validate_features: bool = True,
        base_margin: ArrayLike | None = None,
        iteration_range: Range | None = None,
    ) -> Any:
        X = self._features(predictor, X, validate_features)
        if output_margin or self.estimator_type == "regressor":
            spec = _spec(predictor, iteration_range, raw=output_margin)
            return predictor._score(X, spec, base_margin)
        raw = _gives_class_index(predictor)
        spec = _spec(predictor, iteration_range, raw=raw, per_class=True)
        return labels_of(predictor._score(X, spec, base_margin), predictor._forest.task)

    def predict_proba(
        self,
        predictor: Predictor,
        X: Any,
        *,
        validate_features: bool = True,
        base_margin: ArrayLike | None = None,
        iteration_range: Range | None = None,
    ) -> Any:
        raw = _gives_class_index(predictor)
        spec = _spec(predictor, iteration_range, raw=raw, per_class=True)
        X = self._features(predictor, X, validate_features)
        scores = predictor._score(X, spec, base_margin)
        return softmax(scores, axis=1) if raw else scores

    def apply(
        self, predictor: Predictor, X: Any, *, iteration_range: Range | None = None
    ) -> NDArray[Any]:
        iterations = _wrapper_range(predictor, iteration_range)
        return _leaves(predictor, self._features(predictor, X, True), iterations, False)

    def _features(self, predictor: Predictor, X: Any, checks_names: bool) -> Any:
        if self.is_ranker and hasattr(X, "iloc") and "qid" in getattr(X, "columns", ()):
            X = X.drop(columns="qid")
        return X if checks_names else _with_trained_names(X, predictor)


def _gives_class_index(predictor: Predictor) -> bool:
    return predictor._forest.scoring.link == "argmax"


def _with_trained_names(X: Any, predictor: Predictor) -> Any:
    """A frame whose columns are taken by position, whatever they are called."""
    names = predictor._forest.inputs.feature_names
    if names is None or not hasattr(X, "columns") or len(X.columns) != len(names):
        return X
    if hasattr(X, "set_axis"):
        return X.set_axis(list(names), axis=1)
    if hasattr(X, "rename_columns"):
        return X.rename_columns(list(names))
    return X.rename(dict(zip(X.columns, names, strict=True)))


def _checked_range(predictor: Predictor, iteration_range: Range) -> Range:
    total = predictor._forest.n_iterations
    first, stop = map(operator.index, iteration_range)
    if not 0 <= first <= (stop or total) <= total:
        raise ValueError(
            f"iteration_range ({first}, {stop}) is not a range within the {total} iterations"
        )
    return first, stop or total


def _wrapper_range(predictor: Predictor, iteration_range: Range | None) -> Range:
    """The wrappers take any range that ends at 0 for their default, wherever it starts."""
    if iteration_range is None or iteration_range[1] == 0:
        return predictor._iterations(0, None)
    return _checked_range(predictor, iteration_range)


def _spec(
    predictor: Predictor, iteration_range: Range | None, *, raw: bool, per_class: bool = False
) -> OutputSpec:
    if iteration_range is None:
        return predictor._spec(0, None, raw, per_class)
    iterations = _wrapper_range(predictor, iteration_range)
    return OutputSpec(predictor._forest, *iterations, raw=raw, pairs=per_class and not raw)


def _leaves(predictor: Predictor, X: Any, iterations: Range, strict_shape: bool) -> NDArray[Any]:
    forest = predictor._forest
    leaves = predictor._leaf_ids(X, OutputSpec(forest, *iterations, raw=True), np.float32)
    if not strict_shape:
        return leaves[:, 0] if leaves.shape[1] == 1 else leaves
    if forest.leaf_values.shape[1] > 1:
        raise ValueError("pred_leaf has no strict_shape for vector leaves")
    n_iterations, n_outputs = iterations[1] - iterations[0], forest.scoring.n_outputs
    n_parallel = leaves.shape[1] // max(n_iterations * n_outputs, 1)
    return leaves.reshape(len(leaves), n_iterations, n_outputs, n_parallel)


def _contributions(
    predictor: Predictor, X: Any, iterations: Range, base_margin: ArrayLike | None
) -> NDArray[Any]:
    values = predictor._explainer().contributions(predictor._read(X), iterations, flat=False)
    if base_margin is not None:
        margins, biases = predictor._check_margins(base_margin, len(values)), values[..., -1]
        biases += margins.reshape(biases.shape) - np.array(predictor._forest.scoring.base)
    return values
