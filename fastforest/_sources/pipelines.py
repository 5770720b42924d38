"""Finds the model that makes the predictions, inside whatever only passes calls on to it."""

from typing import Any

from fastforest._model.libraries import is_a, package_of
from fastforest._model.plan import Uncompiled
from fastforest._sources.subclasses import overrides, refuse_overrides

PREDICTING = (
    "apply",
    "decision_function",
    "predict",
    "predict_log_proba",
    "predict_proba",
    "score_samples",
)


def take_apart(model: Any) -> tuple[list[Uncompiled], Any, str | None]:
    """Return the steps of a pipeline and its last model, or no steps and any other model.

    That goes through searches, `FrozenEstimator`, `RFE`, and fastforest's own estimators, whose
    `unseen_categories` comes third.
    """
    steps: list[Uncompiled] = []
    prefix, unseen = "", None
    while True:
        model = unfrozen(model)
        name = type(model).__name__
        bases = {base.__name__: package_of(base) for base in type(model).__mro__}
        if bases.get("Wrapper") == "fastforest":
            unseen, model = unseen or model.unseen_categories, model.__fastforest_source__()
        elif "BaseSearchCV" in bases:
            refuse_overrides(model, PREDICTING, "sklearn")
            if not model.refit:
                raise TypeError(f"a {name} with refit=False has no model to predict with")
            model = getattr(model, "best_estimator_", model.estimator)
        elif bases.get("RFE") == "sklearn":
            from fastforest._sources.sklearn.steps.rows import step_before_model

            refuse_overrides(model, PREDICTING, "sklearn")
            label = prefix.removesuffix("__") or name.lower()
            steps.append(Uncompiled(label, step_before_model(model)))
            model = getattr(model, "estimator_", model.estimator)
        elif is_pipeline(model) and (named := steps_of(model)):
            *before, (last, model) = named
            steps += [step for key, inner in before for step in _flatten(prefix + key, inner)]
            prefix += f"{last}__"
        else:
            return steps, model, unseen


def unfrozen(model: Any) -> Any:
    """Return the model inside a `FrozenEstimator`, or `model` itself."""
    while is_a(model, "sklearn.frozen", "FrozenEstimator"):
        model = model.estimator
    return model


def is_pipeline(model: object) -> bool:
    """Say whether `model` is a Pipeline of scikit-learn or imbalanced-learn, with their code."""
    return is_a(model, "sklearn.pipeline", "Pipeline") and not any(
        overrides(model, method, "imblearn") for method in (*PREDICTING, "_iter", "transform")
    )


def steps_of(pipeline: Any) -> list[tuple[str, Any]]:
    """Return the named steps that act when a pipeline predicts. Samplers act only in training."""
    has_samplers = hasattr(type(pipeline), "fit_resample")
    return [
        (name, step)
        for name, step in pipeline.steps
        if step is not None
        and not isinstance(step, str)
        and not (has_samplers and hasattr(step, "fit_resample"))
    ]


def _flatten(name: str, step: Any) -> list[Uncompiled]:
    step = unfrozen(step)
    if not is_pipeline(step):
        return [Uncompiled(name, step)]
    return [part for key, inner in steps_of(step) for part in _flatten(f"{name}__{key}", inner)]
