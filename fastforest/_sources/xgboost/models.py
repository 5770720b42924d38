"""Converts XGBoost's Python objects: their saved model, and what that leaves out."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastforest._model import Plan, Task
from fastforest._sources.xgboost.convert import ParsedModel, from_bytes, read_model, to_plan
from fastforest._sources.xgboost.objectives import classification
from fastforest._sources.xgboost.trees import Trees

_DART_ROUNDS_ONCE_FROM = (3, 3)


def check_supported(model: Any) -> None:
    """Raise a TypeError unless `model`, fitted or not, is of a kind that has trees."""
    import xgboost

    name = type(model).__name__
    if not isinstance(model, xgboost.Booster | xgboost.XGBModel):
        raise TypeError(
            f"{name} is not a supported model: of XGBoost, fastforest takes a Booster, "
            "XGBRegressor, XGBClassifier, XGBRanker, XGBRFRegressor or XGBRFClassifier"
        )
    if getattr(model, "booster", None) == "gblinear":
        raise TypeError(
            f"this {name} is not a supported model: its booster, gblinear, has no trees"
        )


def is_dart(booster: Any) -> bool:
    """Say whether a `Booster` was trained with dropout."""
    return '"name":"dart"' in booster.save_config()


def from_model(model: Any) -> Plan:
    """Convert a `Booster`, or a fitted `XGBModel` of any kind."""
    import xgboost

    check_supported(model)
    if isinstance(model, xgboost.Booster):
        return from_bytes(bytes(model.save_raw("ubj")))
    read = read_model(bytes(model.get_booster().save_raw("ubj")))  # Raises NotFittedError.
    from sklearn.base import ClassifierMixin

    task, best = Task(), getattr(model, "best_iteration", None)
    # The classifiers for Dask do not inherit from XGBClassifier.
    if isinstance(model, ClassifierMixin):
        is_multilabel = read.scoring.n_outputs > 1 and model.n_classes_ == 2
        task = classification(read.scoring, is_multilabel=is_multilabel)
    # XGBoost 1.7 has -1 for a model of no rounds.
    n_used = None if best is None or best < 0 else best + 1
    missing = np.nan if model.missing is None else float(model.missing)
    return to_plan(
        read._replace(
            schema=replace(read.schema, values=replace(read.schema.values, missing_value=missing)),
            scoring=replace(read.scoring, best_iteration=n_used),
            task=task,
            trees=_as_predicted_in_place(read),
        )
    )


def _as_predicted_in_place(model: ParsedModel) -> Trees:
    """The wrappers' way through dart adds the base to each leaf and takes it off again."""
    if model.dart_weights is None or model.version >= _DART_ROUNDS_ONCE_FROM:
        return model.trees
    trees = model.trees
    bases = trees.per_node(np.array(model.scoring.base, np.float32)[trees.outputs])
    with np.errstate(all="ignore"):
        return trees.with_values(trees.nodes.value + bases - bases)
