"""What each objective does before and after the trees."""

import reprlib

import numpy as np
from numpy.typing import NDArray

from fastforest._model import Scoring, Task
from fastforest._model.limits import check_limit
from fastforest._sources.xgboost import intercepts
from fastforest._sources.xgboost.document import Part
from fastforest._sources.xgboost.parsing import join_numbers

Version = tuple[int, ...]

_LINKS = {
    "binary:hinge": "step",
    "binary:logistic": "sigmoid",
    "binary:logitraw": "identity",
    "count:poisson": "exp",
    "multi:softmax": "argmax",
    "multi:softprob": "softmax",
    "rank:map": "identity",
    "rank:ndcg": "identity",
    "rank:pairwise": "identity",
    "reg:absoluteerror": "identity",
    "reg:expectileerror": "cumulative_softplus",
    "reg:gamma": "exp",
    "reg:linear": "identity",
    "reg:logistic": "sigmoid",
    "reg:pseudohubererror": "identity",
    "reg:quantileerror": "identity",
    "reg:squarederror": "identity",
    "reg:squaredlogerror": "identity",
    "reg:tweedie": "exp",
    "survival:aft": "exp",
    "survival:cox": "exp",
}

# XGBoost's kRtEps.
_EPSILON = np.float32(1e-6)
_KEEPS_PLACEHOLDER_FROM = (3, 1)
_CLIPS_PROBABILITY_FROM = (3, 2)
_SORTS_QUANTILES_FROM = (3, 4)


def read_scoring(learner: Part, version: Version, n_trees: int) -> Scoring:
    """Return the rules of the release that wrote the model, where releases differ."""
    objective, parameters = _objective(learner), learner.part("learner_model_param")
    n_outputs = max(parameters.count("num_class"), parameters.count("num_target", 1), 1)
    check_limit("outputs", n_outputs)
    link = _LINKS[objective]
    if objective == "reg:quantileerror" and n_outputs > 1 and version >= _SORTS_QUANTILES_FROM:
        link = "sort"
    # Until a first round estimates the intercept, its placeholder is not passed through the link.
    is_estimated = n_trees == 0 and parameters.count("boost_from_average", 0)
    is_margin = is_estimated and version >= _KEEPS_PLACEHOLDER_FROM
    margins = _to_margins(
        _base_scores(parameters, n_outputs), "identity" if is_margin else link, version
    )
    if np.isnan(margins).any():
        raise parameters.fault("base_score", f"is outside the range of {objective}")
    return Scoring(
        n_outputs=n_outputs,
        dtype="float32",
        base=tuple(margins),
        link=link,
        link_scale=float(_EPSILON) if link == "cumulative_softplus" else 1.0,
    )


def read_task(learner: Part, scoring: Scoring) -> Task:
    """Return the task with the labels that an `XGBClassifier` around the model would give."""
    family = _objective(learner).partition(":")[0]
    if family not in ("binary", "multi"):
        return Task()
    return classification(scoring, is_multilabel=family == "binary" and scoring.n_outputs > 1)


def classification(scoring: Scoring, *, is_multilabel: bool) -> Task:
    if scoring.link == "argmax":
        classes = np.arange(scoring.n_outputs, dtype=np.int32)
        return Task(kind="classification", classes=(classes,), label_rule="raw_above_zero")
    if is_multilabel:
        return Task(kind="classification", classes=(np.tile([0.0, 1.0], (scoring.n_outputs, 1)),))
    return Task(kind="classification", classes=(np.arange(max(scoring.n_outputs, 2)),))


def _objective(learner: Part) -> str:
    name = learner.part("objective").text("name")
    if name not in _LINKS:
        raise ValueError(f"the objective {reprlib.repr(name)} is not supported")
    return name


def _base_scores(parameters: Part, n_outputs: int) -> NDArray[np.float32]:
    """Written as one number before 3.1, and as a list since."""
    text = parameters.text("base_score")
    try:
        scores = [float(item) for item in text.strip("[]").split(",", n_outputs)]
        return np.broadcast_to(join_numbers([scores], True)[0], n_outputs)
    except ValueError:
        problem = f"is {reprlib.repr(text)}, not one number or one for each of {n_outputs} outputs"
        raise parameters.fault("base_score", problem) from None


def _to_margins(scores: NDArray[np.float32], link: str, version: Version) -> list[float]:
    if link == "sigmoid":
        if version >= _CLIPS_PROBABILITY_FROM:
            is_probability = (scores >= 0) & (scores <= 1)
            scores = np.where(is_probability, scores.clip(_EPSILON, 1 - _EPSILON), np.nan)
        return list(map(intercepts.logit, scores))
    if link == "exp":
        return list(map(intercepts.log, scores))
    if link == "cumulative_softplus":
        with np.errstate(all="ignore"):
            gaps = np.maximum(np.diff(scores) - _EPSILON, _EPSILON)
        return [float(scores[0]), *map(intercepts.inverse_softplus, gaps)]
    return list(map(float, scores))
