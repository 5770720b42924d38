"""What the `objective` line of a LightGBM model says about its scores."""

import math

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
    name, *words = line.split() or [""]
    name = _V2_NAMES.get(name, name)
    if name not in _LINKS:
        raise ValueError(f"the LightGBM objective {name[:40]!r} is not supported")
    options = {key: value for key, _, value in (word.partition(":") for word in words)}
    if unknown := sorted(options.keys() - {"sqrt", "sigmoid", "num_class"}):
        raise ValueError(f"the option {unknown[0][:40]!r} of objective {name} is not supported")
    return name, options


def _sigmoid(written: str) -> float:
    try:
        sigmoid = float(written)
    except ValueError:
        sigmoid = math.nan
    if not 0 < sigmoid < math.inf:
        raise ValueError(f"invalid model: sigmoid is {written[:40]!r}, not a positive number")
    return sigmoid
