"""`accelerate`: wraps a tree model, or the tree models inside a meta-estimator."""

import copy
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import ensemble, model_selection, multiclass, multioutput, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import FeatureUnion, Pipeline

from fastforest._estimators.base import Wrapper, is_fitted
from fastforest._estimators.shortcuts import Shortcuts, has_shortcuts
from fastforest._estimators.stand_in import snapshot
from fastforest._estimators.wrappers import (
    FastForestClassifier,
    FastForestOutlierDetector,
    FastForestRegressor,
)
from fastforest._sources import dialect_of, source_of, unfrozen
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
_HOLD_STEPS = {
    Pipeline: "steps",
    ColumnTransformer: "transformers_",
    FeatureUnion: "transformer_list",
}
_TREE_MODELS = (
    tree.BaseDecisionTree,
    ensemble.HistGradientBoostingClassifier,
    ensemble.HistGradientBoostingRegressor,
)
_MOVE_THRESHOLD = (
    model_selection.FixedThresholdClassifier,
    model_selection.TunedThresholdClassifierCV,
)


def accelerate(model: Any) -> Any:
    """Return a model that gives the same answers as `model`, faster.

    A fitted tree model gets the matching fastforest estimator. A fitted pipeline, search,
    calibrated, voting, stacking or multi-output model is copied, with each supported tree model in
    it replaced. Where the whole can be compiled, the copy predicts through that, and has a
    `describe` method. A tree model that has to be left gets a warning. `model` is not changed.

    Raises
    ------
    NotFittedError
        If `model` is not fitted.
    TypeError
        If there is nothing to replace.
    """
    if is_estimator(model) and not is_fitted(model):
        raise NotFittedError(f"accelerate needs a fitted model; fit this {type(model).__name__}")
    replacements, wrappers, refusals = _convert_parts(model)
    if not replacements and not (wrappers and _members(model) is not None):
        if faults := [error for _, error in refusals if isinstance(error, ValueError)]:
            raise faults[0]
        reasons = [f"{type(part).__name__} is already accelerated." for part in wrappers]
        lines = "".join(
            f"\n{line}" for line in dict.fromkeys([*reasons, *(str(e) for _, e in refusals)])
        )
        raise TypeError(f"found no tree model to replace in {type(model).__name__}{lines}")
    for part, error in refusals:
        if _holds_trees(part):
            warnings.warn(f"accelerate left {type(part).__name__} as it is: {error}", stacklevel=2)
    # deepcopy takes what is in its memo as copied already, wherever that is referred to.
    accelerated = copy.deepcopy(model, replacements)
    _add_shortcuts(accelerated)
    return accelerated


def _convert_parts(model: Any) -> tuple[dict[int, Any], list[Wrapper], list[tuple[Any, Exception]]]:
    """Return new wrappers by their models' identity, the wrappers found, and the parts refused."""
    replacements, wrappers = {}, []
    refusals: list[tuple[Any, Exception]] = []
    for part in _predicting_parts(model):
        if isinstance(part, Wrapper):
            wrappers.append(part)
        elif id(part) not in replacements:
            try:
                # With a snapshot inside, `set_params` on the copy cannot reach the original.
                replacements[id(part)] = _wrapper_class(part)(snapshot(part))
            except (TypeError, ValueError) as error:
                refusals.append((part, error))
    return replacements, wrappers, refusals


def _wrapper_class(model: Any) -> type[Wrapper]:
    return _WRAPPERS[dialect_of(model).estimator_type]


def _holds_trees(model: Any) -> bool:
    """Say whether `model` is a tree model of a supported library, or has one inside."""
    if isinstance(model, list | tuple | np.ndarray):
        return any(map(_holds_trees, model[:1] if isinstance(model, np.ndarray) else model))
    if (source := source_of(model)) is None:
        return False
    is_tree = source.only_trees or isinstance(model, _TREE_MODELS)
    return is_tree or any(map(_holds_trees, vars(model).values()))


def _add_shortcuts(model: Any) -> None:
    """Compile `model` as a whole, or else each of its members that can be."""
    members = _members(model)
    if members is None or has_shortcuts(model):
        return
    try:
        Shortcuts(model, _convert_whole, _parts, accelerate)
    except (TypeError, ValueError):
        for member in members:
            _add_shortcuts(member)


def _convert_whole(model: Any) -> Wrapper:
    """Return the wrapper of a meta-estimator, with the parameters of the first one inside."""
    first = next((p for p in _predicting_parts(model) if isinstance(p, Wrapper)), None)
    options = {} if first is None else first.get_params(deep=False)
    wrapper = _wrapper_class(model)(**options | {"estimator": model})
    if not is_fitted(wrapper):
        raise NotFittedError
    return wrapper


def _parts(model: Any) -> Iterator[Any]:
    """Yield `model`, and the steps and models inside it down to the wrappers."""
    if isinstance(model, str | None):
        return
    yield model
    inner = _members(model) or []
    for kind, attribute in _HOLD_STEPS.items():
        if isinstance(model, kind):
            inner = [item[1] for item in getattr(model, attribute, ())]
    for part in inner:
        yield from _parts(part)


def _predicting_parts(model: Any) -> Iterator[Any]:
    """Yield the innermost models that `model` predicts with."""
    members = _members(model)
    if members is None:
        yield model
    for member in members or ():
        yield from _predicting_parts(member)


def _members(model: Any) -> list[Any] | None:
    """Return the fitted models directly inside a meta-estimator, or None for anything else."""
    if isinstance(model, Wrapper):
        return None
    if (inner := unfrozen(model)) is not model:
        return [inner]
    if isinstance(model, Pipeline):
        *steps, last = (step for _, step in model.steps)
        # A selector among the steps does not predict with the model that it has.
        steps = [step for step in steps if not isinstance(step, SelectorMixin)]
        return [step for step in (*steps, last) if hasattr(step, "predict")]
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
