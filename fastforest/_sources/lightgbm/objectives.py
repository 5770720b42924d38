"""What the `objective` line of a LightGBM model says about its scores."""

import math
import re

import numpy as np

from fastforest._model import Scoring, Task
from fastforest._sources.lightgbm.sections import Sections

_LINKS = {
    "custom": "identity",
    "regression": "identity",
    "regression_l1": "identity",
    "huber": "identity",
    "fair": "identity",
    "quantile": "identity",
    "mape": "identity",
    "lambdarank": "identity",
    "rank_xendcg": "identity",
    "poisson": "exp",
    "gamma": "exp",
    "tweedie": "exp",
    "binary": "sigmoid",
    "multiclassova": "sigmoid",
    "cross_entropy": "sigmoid",
    "cross_entropy_lambda": "softplus",
    "multiclass": "softmax",
}
_V2_NAMES = {"xentropy": "cross_entropy", "xentlambda": "cross_entropy_lambda"}
_OBEY_SQRT = ("regression", "regression_l1", "fair", "quantile", "mape")
_HAVE_SIGMOID = ("binary", "multiclassova")
_MULTICLASS = ("multiclass", "multiclassova")
_CLASSIFY = ("binary", "cross_entropy", *_MULTICLASS)


def read_scoring(sections: Sections) -> Scoring:
    name, options = _read_objective(sections.objective)
    link = "signed_square" if name in _OBEY_SQRT and "sqrt" in options else _LINKS[name]
    n_classes = options.get("num_class") if name in _MULTICLASS else "1"
    if name != "custom" and n_classes != str(sections.n_outputs):
        raise ValueError(
            f"invalid model: num_class is {sections.n_outputs}, "
            f"but the objective is {sections.objective[:60]!r}"
        )
    return Scoring(
        n_outputs=sections.n_outputs,
        aggregate="mean" if sections.averaged else "sum",
        raw_is_undivided=sections.averaged,
        link=link,
        link_scale=_sigmoid(options.get("sigmoid", "")) if name in _HAVE_SIGMOID else 1.0,
    )


def read_task(sections: Sections) -> Task:
    if _read_objective(sections.objective)[0] not in _CLASSIFY:
        return Task()
    return Task(kind="classification", classes=(np.arange(max(sections.n_outputs, 2)),))


def _read_objective(line: str) -> tuple[str, dict[str, str]]:
    name, *words = line.split(maxsplit=8) or [""]
    name = _V2_NAMES.get(name, name)
    if name not in _LINKS:
        raise ValueError(f"the LightGBM objective {name[:40]!r} is not supported")
    options = {key: value for key, _, value in (word.partition(":") for word in words)}
    if unknown := sorted(options.keys() - {"sqrt", "sigmoid", "num_class"}):
        raise ValueError(f"the option {unknown[0][:40]!r} of objective {name} is not supported")
    return name, options


def _sigmoid(written: str) -> float:
    sigmoid = parse_like_lightgbm(written)
    if not 0 < sigmoid < math.inf:
        raise ValueError(f"invalid model: sigmoid is {written[:40]!r}, not a positive number")
    return sigmoid


def parse_like_lightgbm(text: str) -> float:
    """Return a positive number as LightGBM reads a parameter, or NaN if `text` is none.

    It rounds the whole part, the fraction and the power of ten apart, and so can miss the nearest
    float. The numbers in the trees that decide an answer have an exact parser.
    """
    found = re.fullmatch(r"\+?([0-9]{0,99})(?:\.([0-9]{0,99}))?(?:[eE]([-+]?[0-9]{1,9}))?", text)
    if not found:
        return math.nan
    whole, fraction, exponent = found[1], found[2] or "", int(found[3] or 0)
    value = _digits(whole) + _digits(fraction) / _power(10.0, len(fraction))
    scale, left = 1.0, min(abs(exponent), 308)
    for step, factor in ((50, 1e50), (8, 1e8), (1, 10.0)):
        while left >= step:
            scale, left = scale * factor, left - step
    return value / scale if exponent < 0 else value * scale


def _digits(digits: str) -> float:
    value = 0.0
    for digit in digits:
        value = value * 10 + int(digit)
    return value


def _power(base: float, exponent: int) -> float:
    if exponent == 0:
        return 1.0
    if exponent % 2 == 0:
        return _power(base * base, exponent // 2)
    if exponent % 3 == 0:
        return _power(base * base * base, exponent // 3)
    return base * _power(base, exponent - 1)
