"""`accelerate`: wraps a tree model, or the tree models inside a meta-estimator."""

import copy
from collections.abc import Iterator
from typing import Any

from sklearn import ensemble, model_selection, multiclass, multioutput
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from fastforest._estimators.base import Wrapper, is_fitted
from fastforest._estimators.stand_in import snapshot
from fastforest._estimators.wrappers import (
    FastForestClassifier,
    FastForestOutlierDetector,
    FastForestRegressor,
)
from fastforest._sources import dialect_of, unfrozen
from fastforest._sources.sklearn.compat import is_estimator

_WRAPPERS = {
    "classifier": FastForestClassifier,
    "outlier_detector": FastForestOutlierDetector,
    "regressor": FastForestRegressor,
}

# Meta-estimators that use their fitted members only through methods that the wrappers have.
_HOLD_ESTIMATORS = (
    ensemble.VotingClassifier,
    ensemble.VotingRegressor,
    multiclass.OneVsOneClassifier,
    multiclass.OneVsRestClassifier,
    multiclass.OutputCodeClassifier,
    multioutput.ClassifierChain,
    multioutput.MultiOutputClassifier,
    multioutput.MultiOutputRegressor,
    multioutput.RegressorChain,
)
_STACK = (ensemble.StackingClassifier, ensemble.StackingRegressor)
_MOVE_THRESHOLD = (
    model_selection.FixedThresholdClassifier,
    model_selection.TunedThresholdClassifierCV,
)


def accelerate(model: Any) -> Any:
    """Return a model that gives the same answers as `model`, faster.

    A fitted tree model gets the matching fastforest estimator. A fitted pipeline, search,
    calibrated, voting, stacking or multi-output model is copied, with each supported tree model in
    it replaced. `model` itself is not changed.

    Raises
    ------
    NotFittedError
        If `model` is not fitted.
    TypeError
        If there is nothing to replace.
    """
    if is_estimator(model) and not is_fitted(model):
        raise NotFittedError(f"accelerate needs a fitted model; fit this {type(model).__name__}")
    replacements: dict[int, Any] = {}
    refusals: list[str] = []
    for part in _predicting_parts(model):
        if isinstance(part, Wrapper):
            refusals.append(f"{type(part).__name__} is already accelerated.")
        elif id(part) not in replacements:
            try:
                wrapper = _WRAPPERS[dialect_of(part).estimator_type]
            except TypeError as refusal:
                refusals.append(str(refusal))
            else:
                # With a snapshot inside, `set_params` on the copy cannot reach the original.
                replacements[id(part)] = wrapper(snapshot(part))
    if not replacements:
        reasons = "".join(f"\n{refusal}" for refusal in dict.fromkeys(refusals))
        raise TypeError(f"found no tree model to replace in {type(model).__name__}{reasons}")
    # deepcopy takes what is in its memo as copied already, wherever that is referred to.
    return copy.deepcopy(model, replacements)


def _predicting_parts(model: Any) -> Iterator[Any]:
    """The innermost models that `model` predicts with."""
    members = _members(model)
    if members is None:
        yield model
    for member in members or ():
        yield from _predicting_parts(member)


def _members(model: Any) -> list[Any] | None:
    """The fitted models directly inside a meta-estimator; None for anything else."""
    if (inner := unfrozen(model)) is not model:
        return [inner]
    if isinstance(model, Pipeline):
        return [step for _, step in model.steps if hasattr(step, "predict")]
    if isinstance(model, CalibratedClassifierCV):
        return [fold.estimator for fold in model.calibrated_classifiers_]
    if isinstance(model, _HOLD_ESTIMATORS):
        return list(model.estimators_)
    if isinstance(model, _STACK):
        return [*model.estimators_, model.final_estimator_]
    if isinstance(model, _MOVE_THRESHOLD):
        return [getattr(model, "estimator_", model.estimator)]
    if isinstance(model, TransformedTargetRegressor):
        return [model.regressor_]
    # The searches, including other libraries', have no public class in common.
    return [model.best_estimator_] if hasattr(model, "best_estimator_") else None
