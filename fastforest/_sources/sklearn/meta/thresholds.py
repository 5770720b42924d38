"""`FixedThresholdClassifier` and `TunedThresholdClassifierCV`."""

from typing import Any

from fastforest._model import Plan
from fastforest._sources.sklearn import private
from fastforest._sources.sklearn.meta.members import Member, composite


def convert(model: Any) -> Plan:
    member = Member(0, getattr(model, "estimator_", model.estimator))
    classes = member.model.classes_
    if len(classes) != 2:
        raise ValueError(f"{type(model).__name__} needs two classes, not {len(classes)}")
    is_auto = model.response_method == "auto"
    methods = ("predict_proba", "decision_function") if is_auto else (model.response_method,)
    score, method = member.response(*methods)
    if hasattr(model, "best_threshold_"):
        threshold, positive = model.best_threshold_, private.tuned_positive_label(model)
    else:
        threshold, positive = model.threshold, model.pos_label
    if isinstance(threshold, str):
        threshold = 0.5 if method == "predict_proba" else 0.0
    if positive is not None and positive not in classes.tolist():
        raise ValueError(f"pos_label={positive} is not one of the classes {classes}")

    first_is_positive = positive is not None and positive == classes[0]
    if method == "predict_proba":
        score = score.then("select", [0 if first_is_positive else 1])
    elif first_is_positive:
        score = score.then("multiply", -1)
    label = score.with_scalar("at_least", threshold)
    if first_is_positive:
        label = label.then("multiply", -1).then("add", 1)
    head: Any = {"labels": label.alone()}
    if hasattr(member.model, "predict_proba"):
        head["prediction"] = member.probabilities().alone(2)
    if (shape := member.plan.raw_shape) is not None:
        head["raw"] = member.answer("raw").alone(*shape)
    return composite([member], head, classes)
