"""The steps of a run. Each reads some of a dictionary of named values, and adds others."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastforest._predictor import Predictor, model_of

Values = dict[str, Any]


class Step(Protocol):
    inputs: Sequence[str]
    outputs: Sequence[str]

    def run(self, values: Values, run_options: Any) -> None: ...


class Function:
    """Makes one value of another, in Python."""

    def __init__(self, function: Callable[[Any], Any], source: str, target: str) -> None:
        self.function, self.source, self.target = function, source, target
        self.inputs: Sequence[str] = (source,)
        self.outputs: Sequence[str] = (target,)

    def run(self, values: Values, run_options: Any) -> None:
        values[self.target] = self.function(values[self.source])


class Stage:
    """Some of the graph's nodes, in an onnxruntime session of their own."""

    def __init__(self, session: Any, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self.session, self.inputs, self.outputs = session, inputs, outputs

    def run(self, values: Values, run_options: Any) -> None:
        # An input that has a default may be absent.
        feeds = {name: values[name] for name in self.inputs if name in values}
        results = self.session.run(self.outputs, feeds, run_options)
        values.update(zip(self.outputs, results, strict=True))


class Trees:
    """A tree operator. A classifier stops at raw scores, which both its outputs come from."""

    def __init__(self, predictor: Predictor, source: str, target: str) -> None:
        self.predictor, self.source, self.target = predictor, source, target
        self.inputs: Sequence[str] = (source,)
        self.outputs: Sequence[str] = (target,)
        model = model_of(predictor)
        self._n_features = model.schema.n_features
        self.scorer = model.scorer("raw" if model.task.classes else "prediction")

    def run(self, values: Values, run_options: Any) -> None:
        scores = self.scorer.try_native(values[self.source])
        values[self.target] = self.scorer(self.rows(values)) if scores is None else scores

    def rows(self, values: Values) -> NDArray[Any]:
        """onnxruntime takes a vector as one row, and ignores columns past the last in use."""
        X: NDArray[Any] = values[self.source]
        if X.ndim not in (1, 2) or X.shape[-1] < self._n_features:
            raise ValueError(
                f"a tree operator needs rows of {self._n_features} features, but "
                f"{self.source!r} has shape {list(X.shape)}"
            )
        return (X if X.ndim == 2 else X[None])[:, : self._n_features]


def operator_steps(
    predictor: Predictor, source: str, targets: Sequence[str], scores_dtype: np.dtype[Any]
) -> list[Step]:
    """`targets` are the operator's outputs: the labels if it has any, then the scores."""
    model = model_of(predictor)
    if not model.task.classes:
        return [Trees(predictor, source, targets[0])]
    # The names of ONNX's values are C strings, so these are no model's own.
    raw = f"\0raw {targets}"
    linked = targets[-1] if model.forest.scoring.dtype == scores_dtype else f"\0linked {targets}"
    label_of, winners = model.task.classes[0].take, model.task.winners
    steps: list[Step] = [
        Trees(predictor, source, raw),
        Function(lambda scores: label_of(winners(scores)), raw, targets[0]),
        Function(model.linker(), raw, linked),
    ]
    if linked != targets[-1]:
        steps.append(Function(lambda scores: scores.astype(scores_dtype), linked, targets[-1]))
    return steps


def zip_map(keys: Sequence[Any]) -> Callable[[NDArray[Any]], list[dict[Any, float]]]:
    """onnxruntime's maps are sorted by key."""
    order = sorted(range(len(keys)), key=keys.__getitem__)
    ordered = [keys[place] for place in order]
    columns = None if ordered == list(keys) else order

    def make_maps(scores: NDArray[Any]) -> list[dict[Any, float]]:
        rows = (scores if columns is None else scores[:, columns]).tolist()
        return [dict(zip(ordered, row)) for row in rows]  # noqa: B905 (a keyword slows each call)

    return make_maps
