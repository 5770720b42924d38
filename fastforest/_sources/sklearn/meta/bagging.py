"""Bagging over models other than plain trees."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fastforest._model import Plan
from fastforest._sources.sklearn.averaging import predicting_step
from fastforest._sources.sklearn.meta.members import (
    Answer,
    Member,
    averaged,
    composite,
    members_of,
    most_probable,
    precision,
    with_raw_score,
)
from fastforest._sources.sklearn.meta.rows import reading_like


def convert(model: Any) -> Plan:
    # Unlike a forest, bagging goes by `n_estimators` even if that was changed after fitting.
    count = model.n_estimators
    members = members_of(map(predicting_step, model.estimators_[:count]))
    for member, features in zip(members, model.estimators_features_, strict=False):
        member.plan = reading_like(model, member.plan, features=features)
    if not is_classifier(model):
        answers = [member.answer("prediction") for member in members]
        dtype, shape = precision(*(a.dtype for a in answers)), members[0].plan.raw_shape or ()
        mean = averaged(answers, count, dtype, *shape)
        return composite(members, with_raw_score({"prediction": mean}, members))

    n_classes = int(model.n_classes_)
    mean = averaged([_shares(member, n_classes) for member in members], count, "float64", n_classes)
    outputs: Any = {"prediction": mean, "labels": most_probable(mean)}
    if not hasattr(model, "decision_function"):
        outputs = with_raw_score(outputs, members)
    elif len(shapes := {member.plan.raw_shape or () for member in members}) == 1:
        raws = [member.answer("raw") for member in members]
        outputs["raw"] = averaged(raws, count, raws[0].dtype, *shapes.pop())
    return composite(members, outputs, model.classes_)


def _shares(member: Member, n_classes: int) -> Answer:
    """Return a member's probabilities, or its vote, with a column for each class of the model."""
    labels, known = member.answer("labels"), member.model.classes_
    is_class = known[:, None] == np.arange(n_classes)
    if not hasattr(member.model, "predict_proba"):
        return labels.then("look_up", n_classes, is_class)
    return member.probabilities().then("select", np.where(is_class.any(0), is_class.argmax(0), -1))
