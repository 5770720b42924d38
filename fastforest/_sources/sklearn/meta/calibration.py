"""`CalibratedClassifierCV`."""

import functools
from math import log, log1p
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
from fastforest._sources.sklearn.private import calibrates_logits

# What temperature scaling adds to a probability before it takes the logarithm, up to 1.9.
_LEAST_PROBABILITY = 1e-12


def convert(model: Any) -> Plan:
    folds, n_classes = model.calibrated_classifiers_, len(model.classes_)
    members = members_of(fold.estimator for fold in folds)
    answers = [
        _calibrated(member, fold).then("cap_at_one")
        for member, fold in zip(members, folds, strict=True)
    ]
    # The release that brought logits also adds up in the type of the first fold.
    dtype = answers[0].dtype if calibrates_logits() else "float64"
    mean = averaged(answers, len(folds), dtype, n_classes)
    head: Any = {"prediction": mean, "labels": most_probable(mean)}
    if len(members) == 1 and (shape := members[0].plan.raw_shape) is not None:
        head["raw"] = members[0].answer("raw").alone(*shape)
    return composite(members, head, model.classes_)


def _calibrated(member: Member, fold: Any) -> Answer:
    """Return the probabilities of one fold."""
    methods = ("decision_function", "predict_proba")
    scores, method = member.response(*(methods[::-1] if calibrates_logits() else methods))
    n_classes, known = len(fold.classes), member.model.classes_
    if len(known) < 2:
        raise ValueError("a calibrated classifier with a fold of one class is not supported")
    if len(known) == 2 and method == "predict_proba":
        scores = scores.then("select", [1])
    if fold.method == "temperature":
        return _tempered(scores, member, method, fold.calibrators[0].beta_)
    if fold.method == "sigmoid" and method == "predict_proba" and calibrates_logits():
        scores = _clipped(scores).then("logit", *_logit_range())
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
        # SciPy leaves float64 to NumPy.
        name = _float32_interpolation() if xs.dtype == np.float32 else "interpolate"
        scores = scores.then(name, column, xs, ys, dtype=precision(xs.dtype))
    return scores


def _tempered(scores: Answer, member: Member, method: str, beta: Any) -> Answer:
    is_binary = len(member.model.classes_) == 2
    softmax = "softmax_by_column" if member.is_column_major else "softmax"
    if method == "predict_proba" and calibrates_logits():
        scores = _clipped(scores).then("pair") if is_binary else _clipped(scores)
        # The source's clipping makes a row-major copy.
        scores, softmax = scores.then("log_ratios"), "softmax"
    elif method == "predict_proba":
        scores = scores.then("pair") if is_binary else scores
        scores = scores.with_scalar("add", _LEAST_PROBABILITY).then("log")
    elif is_binary:
        scores = scores.then("select", [0, 0]).then("multiply", [-1, 1])
    return scores.with_scalar("multiply", beta).then(softmax)


def _clipped(probabilities: Answer) -> Answer:
    margin = float(np.finfo(probabilities.dtype).eps)
    return probabilities.then("clip", margin, 1 - margin)


@functools.cache
def _float32_interpolation() -> str:
    """Return the operation that interpolates as this SciPy does. That changed in 1.18."""
    from scipy.interpolate import interp1d

    xs, ys = np.array([[0, 0.7], [0.1, 0.9]], np.float32)
    x, span = np.linspace(0, 0.6, 50, dtype=np.float32), xs[1]
    ways = {
        "interpolate": (ys[1] - ys[0]) / span * x + ys[0],
        "interpolate_by_weights": x / span * ys[1] + (span - x) / span * ys[0],
    }
    for name, values in ways.items():
        if np.array_equal(interp1d(xs, ys)(x), values):
            return name
    raise ValueError("isotonic calibration of float32 scores is not supported with this SciPy")


@functools.cache
def _logit_range() -> tuple[float, float]:
    """Return where this SciPy's logit takes its more exact way, which older releases lack."""
    from scipy.special import logit

    values = np.linspace(0.01, 0.99, 200).tolist()
    for low, high in ((0.3, 0.65), (1.0, 0.0)):
        ours = [
            log1p(2 * p - 1) - log1p(1 - 2 * p) if low <= p <= high else log(p / (1 - p))
            for p in values
        ]
        if logit(values).tolist() == ours:
            return low, high
    raise ValueError("sigmoid calibration is not supported with this SciPy's logit")
