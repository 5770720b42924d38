"""The meta-estimators with a model for each target or class."""

import copy
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyRegressor

from fastforest._model import Plan
from fastforest._model.head import Formula, Term, operation
from fastforest._sources.sklearn.meta.members import (
    Answer,
    Member,
    composite,
    followed_by,
    members_of,
    stacked,
    with_raw_score,
)


def from_multi_output_regressor(model: Any) -> Plan:
    members = members_of(model.estimators_)
    prediction = stacked([member.answer("prediction") for member in members], len(members))
    return composite(members, with_raw_score({"prediction": prediction}, members))


def from_multi_output_classifier(model: Any) -> Plan:
    members = members_of(model.estimators_)
    classes = [member.model.classes_ for member in members]
    width = max(map(len, classes))
    head: Any = {"labels": stacked([member.answer("labels") for member in members], len(members))}
    if all(hasattr(member.model, "predict_proba") for member in members):
        padded = [
            member.probabilities().then("select", [k if k < len(own) else -1 for k in range(width)])
            for member, own in zip(members, classes, strict=True)
        ]
        head["prediction"] = stacked(padded, len(members) * width)
    return composite(members, head, *classes)


def from_one_vs_rest(model: Any) -> Plan:
    if model.label_binarizer_.sparse_input_:
        raise TypeError("a OneVsRestClassifier that was fitted on sparse labels is not supported")
    members: list[Member] = []
    scores, probabilities = [], []
    for estimator in model.estimators_:
        if type(estimator).__name__ == "_ConstantPredictor":
            constant = _constant(float(np.ravel(estimator.y_)[0]))
            scores.append(constant)
            probabilities.append(constant)
            continue
        members.append(member := Member(len(members), estimator))
        if hasattr(estimator, "predict_proba"):
            probabilities.append(member.probabilities().then("select", [1]))
        if not is_classifier(estimator):
            scores.append(member.answer("prediction"))
        else:
            has_raw = hasattr(estimator, "decision_function")
            scores.append(member.answer("raw") if has_raw else probabilities[-1])
    if not members:
        raise ValueError("this OneVsRestClassifier has no trees")

    count, is_multilabel = len(scores), model.multilabel_
    head: Any = {"labels": _labels(model, stacked(scores, count))}
    if len(probabilities) == count:
        head["prediction"] = _probabilities(stacked(probabilities, count), is_multilabel)
    if all(hasattr(member.model, "decision_function") for member in members):
        head["raw"] = stacked(scores, count) if count > 1 else scores[0].alone()
    classes = np.tile(np.arange(2), (count, 1)) if is_multilabel else model.classes_
    return composite(members, head, classes)


def _constant(value: float) -> Answer:
    """Return a column of `value`, for which the first member says how many rows there are."""
    return Answer(Term(0, "prediction"), "float64").then("select", [-1]).then("add", value)


def _probabilities(positives: Formula, is_multilabel: bool) -> Formula:
    (count,), dtype = positives.row_shape, positives.dtype
    if count == 1:
        positives = followed_by(positives, operation("pair", dtype=dtype), row_shape=(2,))
    if is_multilabel:
        return positives
    normalize = operation("normalize_by_column", 0, dtype=dtype)
    return followed_by(positives, normalize, row_shape=positives.row_shape)


def _labels(model: Any, scores: Formula) -> Formula:
    (count,), first = scores.row_shape, model.estimators_[0]
    if model.label_binarizer_.y_type_ != "multiclass":
        threshold = 0 if hasattr(first, "decision_function") and is_classifier(first) else 0.5
        shape = (count,) if model.multilabel_ else ()
        return followed_by(scores, operation("above", threshold), row_shape=shape)
    operations = [operation("argmax")]
    if not _first_wins_a_tie(model):
        backwards = operation("select", np.arange(count)[::-1])
        operations = [
            backwards,
            *operations,
            operation("multiply", -1),
            operation("add", count - 1),
        ]
    return followed_by(scores, *operations, row_shape=())


def _first_wins_a_tie(model: Any) -> bool:
    """Ask a copy whose members all give one score, since the answer varies by version."""
    tied, row = copy.copy(model), np.zeros((1, 1))
    tied.estimators_ = [DummyRegressor().fit(row, [0])] * len(model.estimators_)
    return bool(tied.predict(row)[0] == model.classes_[0])
