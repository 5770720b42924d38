"""`CalibratedClassifierCV`."""

import functools
from typing import Any

import numpy as np

from fastforest._model import Plan
from fastforest._sources.sklearn.meta.members import (
    Answer,
    Member,
    averaged,
    composite,
    members_of,
    most_probable,
    precision,
)
from fastforest._sources.sklearn.private import calibration_methods

# What temperature scaling adds to a probability before it takes the logarithm.
_LEAST_PROBABILITY = 1e-12


def convert(model: Any) -> Plan:
    folds, n_classes = model.calibrated_classifiers_, len(model.classes_)
    members = members_of(fold.estimator for fold in folds)
    answers = [
        _calibrated(member, fold).then("cap_at_one")
        for member, fold in zip(members, folds, strict=True)
    ]
    mean = averaged(answers, len(folds), "float64", n_classes)
    head: Any = {"prediction": mean, "labels": most_probable(mean)}
    if len(members) == 1 and (shape := members[0].plan.raw_shape) is not None:
        head["raw"] = members[0].answer("raw").alone(*shape)
    return composite(members, head, model.classes_)


def _calibrated(member: Member, fold: Any) -> Answer:
    """Return the probabilities of one fold."""
    methods, takes_logits = calibration_methods()
    scores, method = member.response(*methods)
    if takes_logits and method == "predict_proba" and fold.method != "isotonic":
        raise ValueError(
            f"CalibratedClassifierCV(method={fold.method!r}) is not supported from scikit-learn "
            "1.10 on, which calibrates the logits of the probabilities"
        )
    n_classes, known = len(fold.classes), member.model.classes_
    if len(known) < 2:
        raise ValueError("a calibrated classifier with a fold of one class is not supported")
    if len(known) == 2 and method == "predict_proba":
        scores = scores.then("select", [1])
    if fold.method == "temperature":
        return _tempered(scores, method, len(known), fold.calibrators[0].beta_)
    calibrate = _sigmoids if fold.method == "sigmoid" else _isotonic
    scores = calibrate(scores, fold.calibrators)
    if n_classes == 2:
        return scores.then("pair", dtype="float64")
    columns = np.full(n_classes, -1)
    columns[np.searchsorted(fold.classes, known)[: len(fold.calibrators)]] = range(
        len(fold.calibrators)
    )
    return scores.then("select", columns).then("normalize", 1 / n_classes, dtype="float64")


def _sigmoids(scores: Answer, calibrators: list[Any]) -> Answer:
    dtype = precision((np.zeros(2, scores.dtype) * calibrators[0].a_).dtype)
    slopes = np.array([-calibrator.a_ for calibrator in calibrators], dtype)
    offsets = np.array([-calibrator.b_ for calibrator in calibrators], dtype)
    return scores.then("multiply", slopes, dtype=dtype).then("add", offsets).then("sigmoid")


def _isotonic(scores: Answer, calibrators: list[Any]) -> Answer:
    for column, calibrator in enumerate(calibrators):
        xs, ys = calibrator.X_thresholds_, calibrator.y_thresholds_
        if xs.dtype == np.float32 and not _interpolates_by_slope():
            raise ValueError(
                "isotonic calibration of float32 scores, such as XGBoost's, is not supported "
                "with this SciPy, which rounds the interpolation in another way"
            )
        scores = scores.then("interpolate", column, xs, ys, dtype=precision(xs.dtype))
    return scores


@functools.cache
def _interpolates_by_slope() -> bool:
    """Return whether SciPy interpolates float32 values as the head does."""
    from scipy.interpolate import interp1d

    xs, ys = np.array([[0, 0.7], [0.1, 0.9]], np.float32)
    x = np.linspace(0, 0.6, 50, dtype=np.float32)
    return np.array_equal(interp1d(xs, ys)(x), (ys[1] - ys[0]) / xs[1] * x + ys[0])


def _tempered(scores: Answer, method: str, n_classes: int, beta: Any) -> Answer:
    if method == "predict_proba":
        scores = scores.then("pair") if n_classes == 2 else scores
        scores = scores.with_scalar("add", _LEAST_PROBABILITY).then("log")
    elif n_classes == 2:
        scores = scores.then("select", [0, 0]).then("multiply", [-1, 1])
    return scores.with_scalar("multiply", beta).then("softmax")
