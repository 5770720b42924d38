"""The three estimator classes."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, OutlierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from fastforest._estimators.base import Wrapper, if_source_has
from fastforest._estimators.stand_in import NO_DATA
from fastforest._predictor import model_of
from fastforest._runtime import native_first
from fastforest._sources import unfrozen


def _require_probabilities(wrapper: Wrapper) -> None:
    """Hide `predict_proba` for a model such as hard voting."""
    source = wrapper.estimator
    if isinstance(source, BaseEstimator) and not hasattr(source, "predict_proba"):
        raise AttributeError(f"this {type(source).__name__} has no predict_proba")


def _if_source_scores_with(score: Callable[..., float]) -> Any:
    """Offer `score` unless the source has none, or one that measures something else."""

    def source_uses_it(wrapper: Wrapper) -> bool:
        return getattr(type(unfrozen(wrapper.estimator)), "score", None) is score

    return available_if(source_uses_it)(score)


class FastForestRegressor(RegressorMixin, Wrapper):  # type: ignore[misc]
    """A tree regressor, ranker or bare booster, with the same answers and a faster `predict`.

    Parameters
    ----------
    estimator : model
        A fitted model is converted at once, and needs no `fit`. For an unfitted one, `fit` clones,
        fits and converts it.
    n_jobs : int, optional
        The most threads to predict with. By default, every core that the process may use.
    unseen_categories : "missing" or "error", optional
        Whether a category that training did not see is scored as a missing value, or refused. By
        default the source's rule is kept.

    Attributes
    ----------
    predictor_ : Predictor
        The converted model.
    estimator_ : model
        The clone that `fit` trained.

    Any other public attribute or method is the source model's.
    """

    __module__ = "fastforest"
    _wraps = "regressor"
    score = _if_source_scores_with(RegressorMixin.score)

    @native_first("_try_predict")
    def predict(
        self, X: Any = NO_DATA, *arguments: Any, return_std: bool = False, **options: Any
    ) -> Any:
        """Return the source's `predict`. It takes the same arguments, such as `raw_score`.

        With `return_std`, a model that averages its trees returns their mean and their standard
        deviation. That measures how much the trees disagree, and is no calibrated interval.
        """
        if return_std:
            if options or arguments:
                others = ", ".join(options) or "other arguments"
                raise TypeError(f"return_std cannot be combined with {others}")
            return model_of(self._fitted_predictor()).mean_and_std(X)
        return self._call("predict", X, options, arguments)

    @if_source_has
    def inplace_predict(self, data: Any, *arguments: Any, **options: Any) -> Any:
        """Return what `inplace_predict` of an XGBoost `Booster` does."""
        return self._call("inplace_predict", data, options, arguments)


class FastForestClassifier(ClassifierMixin, Wrapper):  # type: ignore[misc]
    """A tree classifier, with the same answers and faster predictions.

    It has the parameters and attributes of `FastForestRegressor`, and `classes_`. A method takes
    the keywords of the source's, and exists only where the source has it.
    """

    __module__ = "fastforest"
    _wraps = "classifier"
    score = _if_source_scores_with(ClassifierMixin.score)

    @native_first("_try_predict")
    def predict(self, X: Any = NO_DATA, *arguments: Any, **options: Any) -> Any:
        """Return the label of each row."""
        return self._call("predict", X, options, arguments)

    @native_first("_try_predict_proba", _require_probabilities)
    def predict_proba(self, X: Any, *arguments: Any, **options: Any) -> Any:
        """Return the probability of each class; a list with an array per target, for several."""
        return self._call("predict_proba", X, options, arguments)

    @if_source_has
    def predict_log_proba(self, X: Any = NO_DATA, *arguments: Any, **options: Any) -> Any:
        """Return the logarithm of `predict_proba`."""
        return self._call("predict_log_proba", X, options, arguments)

    @if_source_has
    def decision_function(self, X: Any, **options: Any) -> Any:
        """Return the raw scores, before the sigmoid or softmax."""
        return self._call("decision_function", X, options)

    @if_source_has
    def staged_predict_proba(self, X: Any) -> Any:
        """Yield what `predict_proba` would give after each round of boosting."""
        return self._call("staged_predict_proba", X, {})

    @if_source_has
    def staged_decision_function(self, X: Any) -> Any:
        """Yield the raw scores after each round of boosting."""
        return self._call("staged_decision_function", X, {})


class FastForestOutlierDetector(OutlierMixin, Wrapper):  # type: ignore[misc]
    """An `IsolationForest`, with the same answers and faster predictions.

    It has the parameters and attributes of `FastForestRegressor`, and `offset_`.
    """

    __module__ = "fastforest"
    _wraps = "outlier_detector"

    def predict(self, X: Any) -> NDArray[Any]:
        """Return -1 for each outlier and 1 for every other row."""
        return self._fitted_predictor().classify(X)

    def score_samples(self, X: Any) -> NDArray[Any]:
        """Return the opposite of the anomaly score: the lower, the more abnormal."""
        scores: NDArray[Any] = self._fitted_predictor().predict(X)
        return scores

    def decision_function(self, X: Any) -> NDArray[Any]:
        """Return `score_samples` minus `offset_`, which is negative for outliers."""
        scores = self.score_samples(X)
        scores -= model_of(self.predictor_).task.outlier_offset
        return scores
