"""What onnxruntime makes of an operator's votes. docs/onnx.md tabulates the cases.

An output that got no vote is 0, whatever its base. The links of operator_links.pxi turn a raw
score that equals their scale into that 0.
"""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model import Scoring, Task
from fastforest._sources.onnx.attributes import Attributes, UnsupportedError, require
from fastforest._sources.onnx.leaves import Ballot
from fastforest._sources.onnx.nodes import Votes

Precision = Literal["float32", "float64"]

# Both are in the order in which onnxruntime numbers them for TreeEnsemble. The specification has
# SOFTMAX before LOGISTIC.
_TRANSFORMS = ("NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO", "PROBIT")
_AGGREGATES: dict[str, Literal["sum", "mean", "min", "max"]] = {
    "AVERAGE": "mean",
    "SUM": "sum",
    "MIN": "min",
    "MAX": "max",
}
_NEUTRAL = {"min": np.inf, "max": -np.inf}


class Rules(NamedTuple):
    scoring: Scoring
    task: Task
    ballot: Ballot
    blank: float = 0.0
    """What a leaf holds for an output that it does not vote for."""


def read_labels(attributes: Attributes) -> NDArray[Any]:
    numbers = attributes.integers("classlabels_int64s")
    texts = attributes.texts("classlabels_strings")
    require(bool(len(numbers)) != bool(texts), "a classifier needs one list of class labels")
    return np.array(texts, object) if texts else numbers


def regressor_rules(
    attributes: Attributes, ballot: Ballot, dtype: Precision, *, rounds: bool
) -> Rules:
    """An operator that `rounds` gives float32 scores, whatever its input."""
    n_outputs = len(ballot.ever)
    aggregate = _AGGREGATES[attributes.choice("aggregate_function", list(_AGGREGATES), "SUM")]
    transform, base = _read_transform(attributes), _read_base(attributes, dtype, n_outputs)
    if aggregate in _NEUTRAL:
        _refuse_unbounded(ballot, base, f"the {aggregate} of trees")
    blank = no_vote = 0.0
    if n_outputs == 1:
        transform = _lone_transform(transform)
    elif aggregate in _NEUTRAL:
        blank = no_vote = _NEUTRAL[aggregate]
    else:
        base = _base_where_voted(base, ballot)
    scoring = replace(_scoring(dtype, base, transform), aggregate=aggregate, link_scale=no_vote)
    stays_double = dtype == "float64" and not rounds
    if transform == "none" and not no_vote and (dtype == "float32" or stays_double):
        scoring = replace(scoring, link="identity")
    elif stays_double:
        scoring = replace(scoring, link=f"onnx_double_{transform}")
    return Rules(scoring, Task(), ballot, blank)


def classifier_rules(
    attributes: Attributes, ballot: Ballot, dtype: Precision, labels: NDArray[Any], listed: Votes
) -> Rules:
    """`listed` includes the votes that no row can get, which onnxruntime also looks at."""
    transform = _read_transform(attributes)
    base = attributes.reals("base_values", dtype)
    if len(labels) <= 2:
        require(len(base) <= 2, f"base_values has {len(base)} items for {len(labels)} classes")
        return _binary_rules(ballot, dtype, transform, base, labels, listed)
    has_base, base = len(base) > 0, _read_base(attributes, dtype, len(labels))
    _refuse_unbounded(ballot, base, "a classifier")
    scoring = _scoring(dtype, base, transform)
    task = Task(kind="classification", classes=(labels,), label_rule="raw_above_zero")
    if has_base or ballot.always.all():
        return Rules(scoring, task, ballot)
    # Only negative zeros add up to negative zero, which so marks a class without a vote.
    scoring = replace(scoring, base=(-0.0,) * len(labels), base_last=False)
    return Rules(scoring, replace(task, label_rule="raw_of_voted"), ballot, -0.0)


def _binary_rules(
    ballot: Ballot,
    dtype: Precision,
    transform: str,
    base: NDArray[np.float64],
    labels: NDArray[Any],
    listed: Votes,
) -> Rules:
    names_one_class = len(labels) == 2 and np.count_nonzero(np.bincount(listed.outputs)) == 1
    is_share = names_one_class and not np.any(listed.weights < 0)
    if not names_one_class and labels.dtype != object:
        labels = np.arange(2, dtype=np.int64)
    task = Task(
        kind="classification",
        classes=(labels,),
        label_rule="raw_above_threshold",
        label_threshold=0.5 if is_share else 0.0,
    )
    first_base = np.array([base[0] if len(base) else 0.0, 0.0])
    if len(ballot.ever) == 1:
        if len(labels) == 1 or len(base) == 2:
            _refuse("one class, and a text label or two base values,")
        return Rules(_scoring(dtype, first_base[:1], _lone_transform(transform)), task, ballot)

    if not ballot.ever[1]:
        first_base = _base_where_voted(first_base, ballot)
        if len(base) == 2:
            return Rules(_scoring(dtype, first_base, transform), task, ballot)
        if transform == "probit":
            _refuse("PROBIT and weights for only the first of two classes")
        pair = "logistic" if transform == "logistic" else "complement" if is_share else "opposite"
        return Rules(_pair_scoring(dtype, first_base[0], pair), task, ballot)

    if not ballot.always[1]:
        _refuse("two classes, the second of which only some rows vote for,")
    task = replace(task, label_output=1)
    if len(base) < 2:
        return Rules(
            _scoring(dtype, _base_where_voted(first_base, ballot), transform), task, ballot
        )
    if not ballot.always[0]:
        _refuse("two base values, and rows that vote for only the second of two classes,")
    # The second class's weights go unused: the scores are -s and s, with s from the first's.
    if transform == "none":
        scoring = _pair_scoring(dtype, base[1], "opposite")
        return Rules(scoring, replace(task, label_output=0), _first_class(ballot, (1.0,)))
    scoring = _scoring(dtype, np.array([-base[1], base[1]]), transform)
    return Rules(scoring, task, _first_class(ballot, (-1.0, 1.0)))


def _first_class(ballot: Ballot, signs: tuple[float, ...]) -> Ballot:
    """The votes for the first class alone, given to an output for each of `signs`."""
    kept = np.flatnonzero(ballot.outputs == 0)
    return ballot._replace(
        nodes=ballot.nodes[kept].repeat(len(signs)),
        trees=ballot.trees[kept].repeat(len(signs)),
        outputs=np.tile(np.arange(len(signs)), len(kept)),
        weights=np.outer(ballot.weights[kept], signs).reshape(-1),
    )


def _scoring(dtype: Precision, base: NDArray[np.float64], transform: str) -> Scoring:
    return Scoring(
        n_outputs=len(base),
        dtype=dtype,
        base=tuple(base.tolist()) if base.any() else None,
        base_last=True,
        link=f"onnx_{transform}",
        link_scale=0.0,
        keep_output_axis=True,
    )


def _pair_scoring(dtype: Precision, base: float, pair: str) -> Scoring:
    return replace(_scoring(dtype, np.array([base]), f"{pair}_pair"), keep_output_axis=False)


def _read_transform(attributes: Attributes) -> str:
    return attributes.choice("post_transform", _TRANSFORMS, "NONE").lower()


def _lone_transform(transform: str) -> str:
    """onnxruntime applies no other to a single output."""
    return transform if transform == "probit" else "none"


def _read_base(attributes: Attributes, dtype: Precision, n_outputs: int) -> NDArray[np.float64]:
    base = attributes.reals("base_values", dtype)
    require(
        len(base) in (0, n_outputs), f"base_values has {len(base)} items instead of {n_outputs}"
    )
    return base if len(base) else np.zeros(n_outputs)


def _base_where_voted(base: NDArray[np.float64], ballot: Ballot) -> NDArray[np.float64]:
    if np.any((base != 0) & ballot.ever & ~ballot.always):
        raise UnsupportedError(
            "a base value for an output that only some rows vote for is not supported, as "
            "onnxruntime leaves it out for the others"
        )
    return np.where(ballot.ever, base, 0.0)


def _refuse_unbounded(ballot: Ballot, base: NDArray[np.float64], what: str) -> None:
    if not (np.isfinite(ballot.weights).all() and np.isfinite(base).all()):
        raise UnsupportedError(f"{what} with a weight that is NaN or infinite is not supported")


def _refuse(case: str) -> None:
    raise UnsupportedError(
        f"a classifier with {case} is not supported, as onnxruntime has no coherent answer for it"
    )
