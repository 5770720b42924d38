"""`VotingClassifier` and `VotingRegressor`."""

from typing import Any

import numpy as np

from fastforest._model import Plan
from fastforest._model.head import Formula
from fastforest._sources.sklearn.meta.members import (
    Answer,
    averaged,
    composite,
    members_of,
    most_probable,
    precision,
    with_raw_score,
)


def from_regressor(model: Any) -> Plan:
    members = members_of(model.estimators_)
    mean = _average([member.answer("prediction") for member in members], _weights(model))
    return composite(members, with_raw_score({"prediction": mean}, members))


def from_classifier(model: Any) -> Plan:
    members, weights, n_classes = (
        members_of(model.estimators_),
        _weights(model),
        len(model.classes_),
    )
    if model.voting == "soft":
        mean = _average([member.probabilities() for member in members], weights, n_classes)
        head = with_raw_score({"prediction": mean, "labels": most_probable(mean)}, members)
        return composite(members, head, model.classes_)
    votes = []
    for member, weight in zip(members, weights or [1] * len(members), strict=True):
        # A member that was fitted apart, and frozen, may know other classes.
        known = np.asarray(member.model.classes_)
        if known.dtype.kind not in "iub" or not np.all((known >= 0) & (known < n_classes)):
            raise ValueError("hard voting needs members whose classes are numbers from 0")
        table = weight * (known[:, None] == np.arange(n_classes))
        votes.append(member.answer("labels").then("look_up", n_classes, table))
    totals = averaged(votes, 1, "float64", n_classes)
    return composite(members, {"labels": most_probable(totals)}, model.classes_)


def _weights(model: Any) -> list[Any] | None:
    if model.weights is None:
        return None
    pairs = zip(model.estimators, model.weights, strict=True)
    return [weight for (_, estimator), weight in pairs if not isinstance(estimator, str)]


def _average(answers: list[Answer], weights: list[Any] | None, *row_shape: int) -> Formula:
    """Return `np.average` of the answers."""
    dtypes = [answer.dtype for answer in answers]
    if weights is None:
        return averaged(answers, len(answers), precision(*dtypes), *row_shape)
    dtype = precision(*dtypes, np.asarray(weights).dtype)
    weighted = [a.then("multiply", w, dtype=dtype) for a, w in zip(answers, weights, strict=True)]
    return averaged(weighted, np.sum(weights, dtype=dtype), dtype, *row_shape)
