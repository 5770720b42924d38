"""What the three estimators share: when a model is converted, and what is kept of it."""

import copy
import functools
import inspect
import operator
import re
from collections.abc import Callable
from typing import Any, ClassVar, Self, cast

from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from fastforest._estimators.stand_in import NO_DATA, StandIn, by_keyword, snapshot
from fastforest._predictor import (
    Predictor,
    check_unseen_categories,
    model_of,
    with_unseen_categories,
)
from fastforest._runtime import check_n_jobs, prepare
from fastforest._sources import dialect_of, source_of, to_plan, unfrozen
from fastforest._sources.dialect import Dialect
from fastforest._sources.sklearn.compat import has_been_fitted, is_estimator, old_tags_of, tags_of
from fastforest._sources.sklearn.private import has_metadata_requests

_WRAPPER_NAMES = {
    "classifier": "FastForestClassifier",
    "outlier_detector": "FastForestOutlierDetector",
    "regressor": "FastForestRegressor",
}
_COPIED_ATTRIBUTES = ("classes_", "feature_names_in_", "n_classes_", "n_outputs_", "offset_")
_NATIVE_METHODS = {"_try_predict": "predict", "_try_predict_proba": "predict_proba"}
_FITTED_ATTRIBUTES = (
    *_COPIED_ATTRIBUTES,
    "_dialect",
    "_source",
    *_NATIVE_METHODS,
    "estimator_",
    "n_features_in_",
    "predictor_",
)


def is_fitted(model: Any) -> bool:
    """Say whether `model` can predict. A source library's object that has no `fit` always can."""
    can_tell = is_estimator(model) or callable(getattr(type(model), "is_fitted", None))
    return has_been_fitted(model) if can_tell else source_of(model) is not None


def if_source_has(method: Callable[..., Any]) -> Callable[..., Any]:
    """Make `method` exist only where the source model has one of its name."""
    source_has = operator.methodcaller("_source_has", method.__name__)
    method.__qualname__ = method.__name__  # Python's message for a wrong call shows it.
    guarded: Callable[..., Any] = available_if(source_has)(method)
    return guarded


class Wrapper(StandIn, BaseEstimator):  # type: ignore[misc]
    """Holds a source model and, once that is fitted, its `Predictor`."""

    _wraps: ClassVar[str]
    """The estimator type of the models that the class takes."""

    unseen_categories: str | None = None  # for pickles from before there was this parameter
    _required_parameters: ClassVar = ["estimator"]  # for the checks of scikit-learn 1.5
    # Once fitted, these give the answer where one native call can, and otherwise None.
    _try_predict: Callable[[Any], Any] | None = None
    _try_predict_proba: Callable[[Any], Any] | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Python's message for a wrong call would name this class, which users never see.
        for method in filter(inspect.isfunction, vars(Wrapper).values()):
            method.__qualname__ = method.__name__

    def __init__(
        self, estimator: Any, *, n_jobs: int | None = None, unseen_categories: str | None = None
    ) -> None:
        self.n_jobs = n_jobs
        self.unseen_categories = unseen_categories
        self.estimator = estimator

    def __setattr__(self, name: str, value: Any) -> None:
        # Whatever can fail comes first, so that a refused value leaves everything as it was.
        if name == "estimator":
            self._replace_fitted(self._convert(value) if is_fitted(unfrozen(value)) else {})
        elif name == "n_jobs" and self.__sklearn_is_fitted__():
            self.predictor_ = Predictor(model_of(self.predictor_).with_n_jobs(value))
        elif name == "unseen_categories" and self.__sklearn_is_fitted__():
            # Only the source knows its own rule, which None asks for.
            model = model_of(self.predictor_)
            source = unfrozen(vars(self).get("estimator_", self.estimator))
            plan = to_plan(source) if value is None and self.unseen_categories else model.plan
            plan = with_unseen_categories(plan, value)
            self.predictor_ = Predictor(prepare(plan, self.n_jobs, model.tuned))
        super().__setattr__(name, value)
        if name == "predictor_":
            self._bind_scorers()

    @functools.cached_property
    def predictor_(self) -> Predictor:
        """The converted model."""
        raise NotFittedError(
            f"This {type(self).__name__} instance is not fitted yet. Call 'fit', or give it a "
            f"{type(unfrozen(self.estimator)).__name__} that is already fitted."
        )

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A new `estimator` is converted; a change inside it calls for `fit`.

        A parameter of the model can be set with or without the prefix `estimator__`.
        """
        model = params.get("estimator", self.estimator)
        inner = model.get_params() if is_estimator(model) and not isinstance(model, type) else {}
        short = inner.keys() - self.get_params().keys()
        params = {f"estimator__{k}" if k in short else k: value for k, value in params.items()}
        super().set_params(**params)
        if any(name.startswith("estimator__") for name in params):
            self._replace_fitted({})
        return self

    def fit(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, **fit_params: Any
    ) -> Self:
        """Fit a clone of `estimator`, keep it as `estimator_` and convert it.

        The arguments go to the model's own `fit`. A `FrozenEstimator` stays as it is.
        """
        source = unfrozen(self.estimator)
        self._checked_dialect(source)
        check_n_jobs(self.n_jobs)
        check_unseen_categories(self.unseen_categories)
        if not hasattr(source, "fit"):
            raise TypeError(
                f"a {type(source).__name__} cannot be fitted again; this {type(self).__name__} "
                "predicts with it as it is"
            )
        if sample_weight is not None:
            fit_params["sample_weight"] = sample_weight
        model = clone(self.estimator)
        model.fit(X, y, **fit_params)
        self._replace_fitted(self._convert(model) | {"estimator_": model})
        return self

    @if_source_has
    def apply(self, X: Any, *arguments: Any, **options: Any) -> Any:
        """Return the leaves that the rows reach, in the source's numbering, shape and dtype."""
        return self._call("apply", X, options, arguments)

    @if_source_has
    def calc_leaf_indexes(self, data: Any, *arguments: Any, **options: Any) -> Any:
        """Return what `calc_leaf_indexes` of a CatBoost model does."""
        return self._call("calc_leaf_indexes", data, options, arguments)

    @if_source_has
    def decision_path(self, X: Any, *arguments: Any, **options: Any) -> Any:
        """Return the source's sparse matrix of the nodes that each row passes."""
        return self._call("decision_path", X, options | {"source": self._source}, arguments)

    @if_source_has
    def staged_predict(self, X: Any) -> Any:
        """Yield what `predict` would give after each round of boosting."""
        return self._call("staged_predict", X, {})

    def describe(self) -> dict[str, Any]:
        """Return the inputs, steps, trees, kernels and outputs. See `Predictor.describe`."""
        return self._fitted_predictor().describe()

    def predict_per_tree(self, X: Any) -> Any:
        """Return what each tree gives for each row. See `Predictor.predict_per_tree`."""
        return self._fitted_predictor().predict_per_tree(X)

    def shap_values(self, X: Any, *, background: Any = None) -> NDArray[Any]:
        """Return exact TreeSHAP values. See `Predictor.shap_values`."""
        return self._fitted_predictor().shap_values(X, background=background)

    def shap_interaction_values(self, X: Any) -> NDArray[Any]:
        """Return SHAP interaction values. See `Predictor.shap_interaction_values`."""
        return self._fitted_predictor().shap_interaction_values(X)

    @property
    def expected_value(self) -> float | NDArray[Any]:
        """The mean raw score over the training data: a float, or one number per output."""
        return self._fitted_predictor().expected_value

    def explain(self, X: Any, *, background: Any = None) -> Any:
        """Return the SHAP values as a `shap.Explanation`, for the plots of the shap package."""
        return self._fitted_predictor().explain(X, background=background)

    def tune(self, X: Any, params: Any = None, **options: Any) -> Any:
        """Find and adopt the fastest settings for rows like `X`. See `fastforest.tune`."""
        from fastforest._tuning import tune

        return tune(self._fitted_predictor(), X, params, **options)

    def get_metadata_routing(self) -> Any:
        """Return the model's requests for metadata, unless the wrapper has made its own."""
        if has_metadata_requests(self.estimator) and not has_metadata_requests(self):
            return self.estimator.get_metadata_routing()
        return super().get_metadata_routing()

    def __fastforest_source__(self) -> Any:
        """Return the model that a pipeline which holds this wrapper is compiled with."""
        return self.estimator if self._source is None else self._source

    def __sklearn_is_fitted__(self) -> bool:
        return self._dialect is not None

    def __sklearn_tags__(self) -> Any:
        tags, source = super().__sklearn_tags__(), unfrozen(self.estimator)
        if (source_tags := tags_of(source)) is not None:
            tags.input_tags, tags.target_tags = source_tags.input_tags, source_tags.target_tags
            if source_tags.estimator_type == self._wraps:
                tags.classifier_tags = source_tags.classifier_tags
                tags.regressor_tags = source_tags.regressor_tags
        elif self.__sklearn_is_fitted__():
            schema = model_of(self.predictor_).schema
            tags.input_tags.allow_nan = schema.values.allow_nan
            tags.input_tags.sparse = schema.conversion.sparse != "refuse"
        return tags

    def _more_tags(self) -> dict[str, Any]:
        """Return the same as `__sklearn_tags__`, for scikit-learn 1.5."""
        if (tags := old_tags_of(self.estimator)) is not None:
            return tags
        fitted = self.__sklearn_is_fitted__()
        return {"allow_nan": fitted and model_of(self.predictor_).schema.values.allow_nan}

    def __getstate__(self) -> dict[str, Any]:
        state = {k: v for k, v in super().__getstate__().items() if k not in _NATIVE_METHODS}
        # As plain facts, so that a pickle names no class that could move.
        return state if self._dialect is None else state | {"_dialect": vars(self._dialect)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if (facts := state.get("_dialect")) is not None:
            source = unfrozen(state.get("estimator_", self.estimator))
            # Version 0.1 kept a snapshot only for `feature_importances_`.
            kept = state.get("_source", self.__dict__.pop("_importances_source", None))
            self._source = source if kept is None else kept
            self._dialect = dialect = dialect_of(source)
            noted = facts if isinstance(facts, dict) else vars(facts)
            vars(dialect).update(noted, optional_methods=dialect.optional_methods)
            self._bind_scorers()

    def _source_has(self, method: str) -> bool:
        if self._dialect is None:
            return hasattr(self.estimator, method)
        return method in self._dialect.optional_methods

    def _checked_dialect(self, source: Any) -> Dialect:
        dialect = dialect_of(source)
        if dialect.estimator_type != self._wraps:
            given, wanted = dialect.estimator_type, self._wraps
            raise ValueError(
                f"{type(self).__name__} takes {wanted}s, and {type(source).__name__} is among the "
                f"{given}s: use {_WRAPPER_NAMES[given]}".replace("outlier_", "outlier ")
            )
        return dialect

    def _convert(self, model: Any) -> dict[str, Any]:
        """Return the attributes of a wrapper around a fitted model."""
        source = unfrozen(model)
        dialect = self._checked_dialect(source)
        plan = with_unseen_categories(to_plan(source), self.unseen_categories)
        copied = {
            name: getattr(source, name) for name in _COPIED_ATTRIBUTES if hasattr(source, name)
        }
        # The schema does not describe what an uncompiled step takes, which may be text.
        if not plan.leaves[0].uncompiled:
            copied["n_features_in_"] = plan.schema.n_features
        return copy.deepcopy(copied) | {
            "predictor_": Predictor(prepare(plan, self.n_jobs)),
            "_dialect": dialect,
            "_source": snapshot(source),
        }

    def _convert_again(self) -> None:
        trained = {"estimator_": self.estimator_} if "estimator_" in vars(self) else {}
        model = trained.get("estimator_", self.estimator)
        # Should the conversion fail, the old trees must not go on answering.
        self._replace_fitted(trained)
        if is_fitted(model):
            self._replace_fitted(self._convert(model) | trained)

    def _replace_fitted(self, attributes: dict[str, Any]) -> None:
        for name in _FITTED_ATTRIBUTES:
            self.__dict__.pop(name, None)
        self.__dict__.update(attributes)
        self._bind_scorers()

    def _bind_scorers(self) -> None:
        if self._dialect is not None:
            model = model_of(self.predictor_)
            outputs = self._dialect.plain_outputs(model)
            for name, method in _NATIVE_METHODS.items():
                if method in outputs:
                    self.__dict__[name] = model.scorer(outputs[method]).try_native

    def _fitted_predictor(self) -> Predictor:
        if self._dialect is None:
            self._checked_dialect(unfrozen(self.estimator))
        return self.predictor_

    def _call(
        self, method: str, X: Any, options: dict[str, Any], arguments: tuple[Any, ...] = ()
    ) -> Any:
        model = model_of(self._fitted_predictor())
        dialect = cast("Dialect", self._dialect)
        if arguments or X is NO_DATA:
            X, options = by_keyword(getattr(self._source, method), X, arguments, options)
        for keyword in dialect.idle_keywords:
            options.pop(keyword, None)
        try:
            return getattr(dialect, method)(model, X, **options)
        except TypeError as error:
            # Python names the dialect's function, of which users know nothing.
            if wrong_call := re.fullmatch(r"\w*Dialect\.\w+\(\) (.*)", str(error)):
                raise TypeError(f"{type(self).__name__}.{method}() {wrong_call[1]}") from None
            raise
