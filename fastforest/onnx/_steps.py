"""The steps of a run. Each reads some of a dictionary of named values, and adds others."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastforest._predictor import Predictor, model_of
from fastforest.onnx._fallback import bare_run

if TYPE_CHECKING:
    from fastforest._steps.feeds import FeedReader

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
        self._run = bare_run(session)

    def run(self, values: Values, run_options: Any) -> None:
        # An input that has a default may be absent.
        feeds = {name: values[name] for name in self.inputs if name in values}
        results = self._run(self.outputs, feeds, run_options)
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
        self.try_native: Callable[[Any], Any] | None = self.scorer.try_native
        """Gives the scores for the one input if that is a plain matrix, or else None."""

    def run(self, values: Values, run_options: Any) -> None:
        scores = self.scorer.try_native(values[self.source])
        values[self.target] = self.scorer(self.rows(values)) if scores is None else scores

    def rows(self, values: Values) -> NDArray[Any]:
        """Return the features. As in onnxruntime, a vector is a row, and it may be too wide."""
        X: NDArray[Any] = values[self.source]
        if X.ndim not in (1, 2) or X.shape[-1] < self._n_features:
            raise ValueError(
                f"a tree operator needs rows of {self._n_features} features, but "
                f"{self.source!r} has shape {list(X.shape)}"
            )
        return (X if X.ndim == 2 else X[None])[:, : self._n_features]


class TreesAfterColumns(Trees):
    """A tree operator, with the compiled nodes that make its features of the graph's inputs."""

    def __init__(self, predictor: Predictor, reader: "FeedReader", target: str) -> None:
        super().__init__(predictor, reader.names[0], target)
        self.inputs, self._reader = reader.names, reader
        read, score = reader.try_matrix, self.scorer.try_matrix
        self.try_native = (lambda X: score(read(X))) if reader.reads_in_place else None

    def run(self, values: Values, run_options: Any) -> None:
        parts = list(map(self.scorer, self._reader.chunks([values[name] for name in self.inputs])))
        values[self.target] = parts[0] if len(parts) == 1 else np.concatenate(parts)

    def rows(self, values: Values) -> NDArray[Any]:
        return np.concatenate(list(self._reader.chunks([values[name] for name in self.inputs])))


def trees_step(predictor: Predictor, source: "str | FeedReader", target: str) -> Trees:
    """Return the step that scores a named value, or what a reader gives."""
    if isinstance(source, str):
        return Trees(predictor, source, target)
    return TreesAfterColumns(predictor, source, target)


def operator_steps(
    predictor: Predictor,
    source: "str | FeedReader",
    targets: Sequence[str],
    scores_dtype: np.dtype[Any],
) -> list[Step]:
    """Return an operator's steps. `targets` are its labels if it has any, then its scores."""
    model = model_of(predictor)
    if not model.task.classes:
        return [trees_step(predictor, source, targets[0])]
    # The names of ONNX's values are C strings, so these are no model's own.
    raw = f"\0raw {targets}"
    linked = targets[-1] if model.forest.scoring.dtype == scores_dtype else f"\0linked {targets}"
    label_of, winners = model.task.classes[0].take, model.task.winners
    steps: list[Step] = [
        trees_step(predictor, source, raw),
        Function(lambda scores: label_of(winners(scores)), raw, targets[0]),
        Function(model.linker(), raw, linked),
    ]
    if linked != targets[-1]:
        steps.append(Function(lambda scores: scores.astype(scores_dtype), linked, targets[-1]))
    return steps
