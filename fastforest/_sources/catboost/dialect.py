"""The calls of `CatBoost` and of its regressor, classifier and ranker."""

import functools
import math
import operator
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._runtime import Iterations, Model, Output, apply_link
from fastforest._runtime.labels import labels_of
from fastforest._sources.catboost.models import LINKS_OF_TYPES, default_prediction_type
from fastforest._sources.catboost.outputs import Outputs, read_outputs
from fastforest._sources.dialect import Dialect

_PREDICTION_TYPES = ("Class", "Probability", "LogProbability", *LINKS_OF_TYPES)
_METADATA = ("loss_function", "params", "class_params", "multiclass_params")


class CatBoostDialect(Dialect):
    idle_keywords = ("verbose", "task_type")

    def __init__(self, source: Any) -> None:
        self.default_type = default_prediction_type(source)
        is_classifier = self.default_type == "Class"
        self.estimator_type = "classifier" if is_classifier else "regressor"
        self.optional_methods = frozenset(["apply", "calc_leaf_indexes"])
        if is_classifier:
            self.optional_methods |= {"predict_log_proba"}
        metadata = dict(source.get_metadata()) if source.is_fitted() else {}
        keys = (*_METADATA, "binclass_probability_threshold")
        self.metadata = tuple((key, metadata[key]) for key in keys if key in metadata)

    def plain_outputs(self, model: Model) -> dict[str, Output]:
        if self.default_type != "Class":
            return {"predict": "prediction"}
        if _has_label_axis(self._outputs_of(model)):
            return {"predict_proba": "prediction"}
        return {"predict": "labels", "predict_proba": "prediction"}

    def predict(
        self,
        model: Model,
        X: Any,
        *,
        prediction_type: str | None = None,
        ntree_start: int = 0,
        ntree_end: int = 0,
        thread_count: int = -1,
    ) -> Any:
        kind = self.default_type if prediction_type is None else prediction_type
        if kind not in _PREDICTION_TYPES:
            raise ValueError(f"prediction_type is {kind!r}, not one of {_PREDICTION_TYPES}")
        model = _with_threads(model, thread_count)
        trees = _checked_range(model, ntree_start, ntree_end)
        if _is_one_row(X):
            return self._answer(model, _as_rows(X, model), kind, trees)[0]
        return self._answer(model, X, kind, trees)

    def predict_proba(self, model: Model, X: Any, **options: Any) -> Any:
        return self.predict(model, X, prediction_type="Probability", **options)

    def predict_log_proba(self, model: Model, X: Any, **options: Any) -> Any:
        return self.predict(model, X, prediction_type="LogProbability", **options)

    def calc_leaf_indexes(
        self,
        model: Model,
        X: Any,
        *,
        ntree_start: int = 0,
        ntree_end: int = 0,
        thread_count: int = -1,
    ) -> NDArray[Any]:
        trees = _checked_range(model, ntree_start, ntree_end or model.forest.n_trees)
        rows = _as_rows(X, model) if _is_one_row(X) else X
        return _with_threads(model, thread_count).leaf_ids(rows, trees, np.uint32)

    def apply(self, model: Model, X: Any, **options: Any) -> NDArray[Any]:
        return self.calc_leaf_indexes(model, X, **options)

    def _answer(self, model: Model, X: Any, kind: str, trees: Iterations) -> NDArray[Any]:
        is_own = kind == ("Probability" if self.default_type == "Class" else self.default_type)
        scores: NDArray[Any] = model.scorer("prediction" if is_own else "raw", trees)(X)
        if is_own or kind == "RawFormulaVal":
            return scores
        outputs = self._outputs_of(model)
        if kind == "Class":
            if outputs.task.kind != "classification":
                raise ValueError("prediction_type='Class' needs a model that has classes")
            labels = labels_of(scores, outputs.task)
            return labels[:, None] if _has_label_axis(outputs) else labels
        if kind == "Probability":
            linked = apply_link(outputs.probability_link, scores)
            return np.column_stack([1 - linked, linked]) if linked.ndim == 1 else linked
        if kind == "LogProbability":
            return _log_probabilities(scores, outputs)
        if scores.ndim == 2:
            # CatBoost ignores the other outputs.
            scores = scores[:, outputs.places[: 1 if kind == "Exponent" else 2]]
        elif kind == "RMSEWithUncertainty":
            raise ValueError(f"prediction_type={kind!r} needs a model with two outputs")
        return apply_link(LINKS_OF_TYPES[kind], scores)

    def _outputs_of(self, model: Model) -> Outputs:
        width = sum(map(math.isfinite, model.forest.scoring.base or ()))
        return _read_outputs(self.metadata, width, self.default_type == "Class")


@functools.lru_cache(maxsize=16)
def _read_outputs(metadata: tuple[tuple[str, str], ...], width: int, classifies: bool) -> Outputs:
    return read_outputs(dict(metadata), width, classifies=classifies)


def _has_label_axis(outputs: Outputs) -> bool:
    """Say whether the labels have the shape (n, 1), as those of several classes do."""
    return outputs.task.label_rule == "raw_above_zero"


def _log_probabilities(scores: NDArray[Any], outputs: Outputs) -> NDArray[Any]:
    """Take CatBoost's steps, with its exponentials: adding 1 would magnify any other's error."""
    logarithms: NDArray[Any]
    if outputs.probability_link == "sigmoid":
        powers = np.column_stack([scores, -scores]) if scores.ndim == 1 else -scores
        logarithms = -np.log(1 + apply_link("exp", powers))
    else:
        scores -= scores.max(axis=1, keepdims=True)
        totals = apply_link("table_exp", scores).cumsum(axis=1)[:, -1:]
        logarithms = scores - np.log(totals)
    return logarithms


def _with_threads(model: Model, thread_count: int) -> Model:
    if operator.index(thread_count) < 1 and thread_count != -1:
        raise ValueError(f"thread_count is {thread_count}, but must be positive or -1")
    return model if thread_count in (-1, model.n_jobs) else model.with_n_jobs(thread_count)


def _checked_range(model: Model, ntree_start: int, ntree_end: int) -> Iterations:
    """Return the range. An end of 0 means all the trees only if the start is 0 too."""
    first, stop, total = (
        operator.index(ntree_start),
        operator.index(ntree_end),
        model.forest.n_trees,
    )
    if first == stop == 0:
        return 0, total
    if not 0 <= first < stop <= total:
        raise ValueError(
            f"ntree_start={first} and ntree_end={stop} are not a range within the {total} trees"
        )
    return first, stop


def _is_one_row(X: Any) -> bool:
    """Say whether `X` is the cells of one row, for which CatBoost's answer has no axis of rows."""
    if not isinstance(X, list | tuple) and len(getattr(X, "shape", ())) != 1:
        return False
    return any(
        np.ndim(cell) == 0 and not isinstance(cell, Mapping | np.void) for cell in islice(X, 1)
    )


def _as_rows(row: Any, model: Model) -> Any:
    if isinstance(row, list | tuple):
        return [row]
    is_named = model.schema.feature_names and any(type(k) is str for k in getattr(row, "index", ()))
    return row if is_named else np.asarray(row)[None]
