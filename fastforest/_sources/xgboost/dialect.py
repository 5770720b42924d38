"""The calls of XGBoost's `Booster` and of its scikit-learn wrappers."""

import math
import operator
import weakref
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax

from fastforest._runtime import Iterations, Model, Output, prepare
from fastforest._runtime.scorer import check_margins
from fastforest._sources.dialect import Dialect
from fastforest._sources.xgboost.models import check_supported, is_dart

# For each model, its latest variant with another value for `missing`.
_VARIANTS: weakref.WeakKeyDictionary[Model, Model] = weakref.WeakKeyDictionary()


def xgboost_dialect(source: Any) -> Dialect:
    check_supported(source)
    return WrapperDialect(source) if hasattr(source, "get_booster") else BoosterDialect(source)


class BoosterDialect(Dialect):
    def __init__(self, source: Any) -> None:
        super().__init__(source)
        if is_dart(source):
            # In place, some releases round dart's weighted leaves in another way.
            self.optional_methods -= {"inplace_predict"}

    def inplace_predict(
        self,
        model: Model,
        X: Any,
        *,
        iteration_range: Iterations = (0, 0),
        predict_type: str = "value",
        missing: float = math.nan,
        validate_features: bool = True,
        base_margin: ArrayLike | None = None,
        strict_shape: bool = False,
    ) -> Any:
        if predict_type not in ("value", "margin"):
            raise ValueError(f"predict_type must be 'value' or 'margin', not {predict_type!r}")
        return self.predict(
            model if math.isnan(missing) else _with_missing(model, float(missing)),
            X,
            output_margin=predict_type == "margin",
            validate_features=validate_features,
            iteration_range=iteration_range,
            strict_shape=strict_shape,
            base_margin=base_margin,
        )

    def predict(
        self,
        model: Model,
        X: Any,
        *,
        output_margin: bool = False,
        pred_leaf: bool = False,
        pred_contribs: bool = False,
        approx_contribs: bool = False,
        pred_interactions: bool = False,
        validate_features: bool = True,
        training: bool = False,
        iteration_range: Iterations = (0, 0),
        strict_shape: bool = False,
        base_margin: ArrayLike | None = None,
    ) -> Any:
        """`base_margin` stands in for that of a DMatrix."""
        if approx_contribs or training:
            raise ValueError("approx_contribs and training are not supported")
        if sum(map(bool, (output_margin, pred_leaf, pred_contribs, pred_interactions))) > 1:
            raise ValueError(
                "only one of output_margin, pred_leaf, pred_contribs and pred_interactions "
                "can be set"
            )
        X = X if validate_features else _with_trained_names(X, model)
        iterations = _checked_range(model, iteration_range)
        if pred_leaf:
            return _leaves(model, X, iterations, strict_shape)
        if pred_contribs or pred_interactions:
            values = _contributions(model, X, iterations, base_margin, pairs=pred_interactions)
            return values if strict_shape or values.shape[1] > 1 else values[:, 0]
        values = model.scorer("raw" if output_margin else "prediction", iterations)(X, base_margin)
        return values[:, None] if strict_shape and values.ndim == 1 else values


class WrapperDialect(Dialect):
    def __init__(self, source: Any) -> None:
        super().__init__(source)
        self.is_ranker = any(base.__name__ == "XGBRanker" for base in type(source).__mro__)

    def plain_outputs(self, model: Model) -> dict[str, Output]:
        outputs = super().plain_outputs(model)
        if outputs.pop("predict_proba", None) and not _gives_class_index(model):
            outputs["predict_proba"] = "probabilities"
        return outputs

    def predict(
        self,
        model: Model,
        X: Any,
        *,
        output_margin: bool = False,
        validate_features: bool = True,
        base_margin: ArrayLike | None = None,
        iteration_range: Iterations | None = None,
    ) -> Any:
        X = self._features(model, X, validate_features)
        output = "raw" if output_margin else self.plain_outputs(model)["predict"]
        return model.scorer(output, _wrapper_range(model, iteration_range))(X, base_margin)

    def predict_proba(
        self,
        model: Model,
        X: Any,
        *,
        validate_features: bool = True,
        base_margin: ArrayLike | None = None,
        iteration_range: Iterations | None = None,
    ) -> Any:
        raw = _gives_class_index(model)
        scorer = model.scorer(
            "raw" if raw else "probabilities", _wrapper_range(model, iteration_range)
        )
        scores = scorer(self._features(model, X, validate_features), base_margin)
        return softmax(scores, axis=1) if raw else scores

    def apply(
        self, model: Model, X: Any, *, iteration_range: Iterations | None = None
    ) -> NDArray[Any]:
        iterations = _wrapper_range(model, iteration_range)
        return _leaves(model, self._features(model, X, True), iterations, False)

    def _features(self, model: Model, X: Any, checks_names: bool) -> Any:
        if self.is_ranker and hasattr(X, "iloc") and "qid" in getattr(X, "columns", ()):
            X = X.drop(columns="qid")
        return X if checks_names else _with_trained_names(X, model)


def _with_missing(model: Model, missing: float) -> Model:
    variant = _VARIANTS.get(model)
    if variant is None or variant.schema.values.missing_value != missing:
        variant = _VARIANTS[model] = prepare(
            model.plan.with_values(missing_value=missing), model.n_jobs
        )
    return variant


def _gives_class_index(model: Model) -> bool:
    return model.forest.scoring.link == "argmax"


def _with_trained_names(X: Any, model: Model) -> Any:
    """A frame whose columns are taken by position, whatever they are called."""
    names = model.schema.feature_names
    if names is None or not hasattr(X, "columns") or len(X.columns) != len(names):
        return X
    if hasattr(X, "set_axis"):
        return X.set_axis(list(names), axis=1)
    if hasattr(X, "rename_columns"):
        return X.rename_columns(list(names))
    return X.rename(dict(zip(X.columns, names, strict=True)))


def _checked_range(model: Model, iteration_range: Iterations) -> Iterations:
    total = model.forest.n_iterations
    first, stop = map(operator.index, iteration_range)
    if not 0 <= first <= (stop or total) <= total:
        raise ValueError(
            f"iteration_range ({first}, {stop}) is not a range within the {total} iterations"
        )
    return first, stop or total


def _wrapper_range(model: Model, iteration_range: Iterations | None) -> Iterations:
    """The wrappers take any range that ends at 0 for their default, wherever it starts."""
    if iteration_range is None or iteration_range[1] == 0:
        return model.default_iterations
    return _checked_range(model, iteration_range)


def _leaves(model: Model, X: Any, iterations: Iterations, strict_shape: bool) -> NDArray[Any]:
    forest = model.forest
    leaves = model.leaf_ids(X, iterations, np.float32)
    if not strict_shape:
        return leaves[:, 0] if leaves.shape[1] == 1 else leaves
    if forest.leaf_values.shape[1] > 1:
        raise ValueError("pred_leaf has no strict_shape for vector leaves")
    n_iterations, n_outputs = iterations[1] - iterations[0], forest.scoring.n_outputs
    n_parallel = leaves.shape[1] // max(n_iterations * n_outputs, 1)
    return leaves.reshape(len(leaves), n_iterations, n_outputs, n_parallel)


def _contributions(
    model: Model, X: Any, iterations: Iterations, base_margin: ArrayLike | None, *, pairs: bool
) -> NDArray[Any]:
    explainer = model.forest_explainer()
    values = (explainer.pair_contributions if pairs else explainer.contributions)(X, iterations)
    if base_margin is not None:
        margins = check_margins(base_margin, len(values), model.forest.scoring)
        biases = values[..., -1, -1] if pairs else values[..., -1]
        biases += margins.reshape(biases.shape) - np.array(model.forest.scoring.base)
    return values
