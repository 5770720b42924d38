"""Converts LightGBM's Python objects: their model text, and what that text leaves out."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastforest._model import Plan, Task
from fastforest._sources.lightgbm import private
from fastforest._sources.lightgbm.convert import WRAPPER_CONVERSION, to_plan
from fastforest._sources.lightgbm.objectives import parse_like_lightgbm, read_scoring, read_task
from fastforest._sources.lightgbm.sections import read_sections


def from_model(model: Any) -> Plan:
    """Convert a `Booster`, or a fitted `LGBMModel` of any kind."""
    import lightgbm

    if isinstance(model, lightgbm.Booster):
        return _from_booster(model, task=None)
    if not isinstance(model, lightgbm.LGBMModel):
        raise TypeError(
            f"{type(model).__name__} is not a supported model: of LightGBM, fastforest takes a "
            "Booster, LGBMRegressor, LGBMClassifier or LGBMRanker"
        )
    booster = model.booster_  # Raises NotFittedError.
    refuse_early_stop(model.get_params())
    # With a callable objective even a classifier has only raw scores, and no rule for labels.
    if isinstance(model, lightgbm.LGBMClassifier) and not callable(model.objective_):
        classes = np.array(model.classes_)
        return _from_booster(booster, Task(kind="classification", classes=(classes,)))
    return _from_booster(booster, Task())


def refuse_early_stop(parameters: dict[str, Any]) -> None:
    """Raise a ValueError if LightGBM would leave out trees for the rows that it is sure of."""
    if str(parameters.get("pred_early_stop")).lower() in ("true", "+"):
        raise ValueError(
            "pred_early_stop is not supported, as it skips trees row by row; "
            "set pred_early_stop=False to predict with all of them"
        )


def _from_booster(booster: Any, task: Task | None) -> Plan:
    """Convert a booster, with the `task` of its wrapper if it has one."""
    # By default the text stops at the best iteration, but `predict` can reach past it.
    sections = read_sections(booster.model_to_string(num_iteration=-1).encode())
    scoring = read_scoring(sections)
    scoring = replace(
        scoring,
        link_scale=_sigmoid_in_use(booster, scoring.link_scale),
        best_iteration=int(booster.best_iteration) if booster.best_iteration > 0 else None,
    )
    if task is None:
        return to_plan(sections, scoring, read_task(sections))
    return to_plan(sections, scoring, task, WRAPPER_CONVERSION)


def _sigmoid_in_use(booster: Any, written: float) -> float:
    """Return the sigmoid. Only a booster that was read from text has just the six digits there."""
    given = parse_like_lightgbm(f"{booster.params.get('sigmoid')}")
    was_rounded = given != written and parse_like_lightgbm(f"{given:g}") == written
    return given if was_rounded and not private.was_read_from_text(booster) else written
