"""`Scorer`: takes any data, and returns one kind of finished answer."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastforest._engine import Engine, OutputSpec, build_layouts
from fastforest._engine.threads import thread_limit
from fastforest._inputs import Reader, Rows
from fastforest._model import Plan, Scoring
from fastforest._model.head import Output
from fastforest._runtime.labels import empty_labels, labels_of, split_targets
from fastforest._runtime.native import NativeScorer
from fastforest._runtime.routing import route
from fastforest._runtime.unchecked import skips_checks, without_checks

Iterations = tuple[int, int]
"""A range `(first, stop)` of boosting rounds or trees."""

CHUNK_CELLS = 2**20
"""Temporaries are made a chunk of rows at a time, and a chunk has about this many cells."""
_CACHED_CELLS = 2**16

Step = Callable[[NDArray[Any]], Any]


class Scorer(NativeScorer):
    """A callable for one output and one range of iterations. Threads can share it."""

    def __init__(
        self,
        plan: Plan,
        reader: Reader,
        engine: Engine,
        output: Output,
        iterations: Iterations,
        then: Step | None = None,
    ) -> None:
        """`then` is one more step, which each chunk of the answer goes through."""
        task, scoring = plan.task, plan.forest.scoring
        raw, pairs = output == "raw", task.both_probabilities
        if output == "labels":
            if task.kind == "regression":
                raise TypeError("classify needs a classifier or an outlier detector; use predict")
            raw = task.label_rule != "probability"
        if output in ("labels", "probabilities") and task.kind == "classification":
            pairs = not scoring.keep_output_axis
        spec = OutputSpec(plan.forest, *iterations, raw=raw, pairs=pairs and not raw)

        steps: list[Step] = []
        if link := spec.numpy_link:
            steps.append(lambda scores: link(scores, scoring.link_scale))
        self.example = np.zeros(
            (1, *spec.row_shape), scoring.dtype if raw else scoring.linked_dtype
        )
        """One row with the answer's shape and dtype, before it is split into targets."""
        if output == "labels":
            steps.append(partial(labels_of, task=task))
            self.example = empty_labels(1, task)
        elif self.example.dtype != scoring.dtype:
            steps.append(lambda scores: scores.astype(np.float32))
        if then is not None:
            steps.append(then)
            self.example = then(self.example)
        splits = then is None and output != "labels" and len(task.classes) > 1
        self._finish_chunk = _chain(steps)
        self._split = partial(split_targets, task=task) if splits else None
        self._plan, self._scoring, self._arguments = plan, scoring, (output, iterations, then)
        self._chunk_rows = CHUNK_CELLS // scoring.n_outputs
        is_native = scoring.base_of_rows is None
        finish = _chain([*steps, self._split] if self._split else steps)
        super().__init__(engine, reader, spec, finish, self._chunk_rows if is_native else 0)

    def __call__(
        self, X: Any, base_margin: ArrayLike | None = None, out: NDArray[Any] | None = None
    ) -> Any:
        """Return the answer for `X`. `Predictor.predict` describes the arguments."""
        if base_margin is None and out is None and (answer := self.try_native(X)) is not None:
            return answer
        try:
            return self._read_and_score(X, base_margin, out)
        except ValueError:
            if not skips_checks(self._plan):
                raise
        return self._unchecked(X, base_margin, out)

    @cached_property
    def _unchecked(self) -> "Scorer":
        plan = without_checks(self._plan, for_scores=True)
        layouts = build_layouts(plan.forest)
        engine = Engine(plan.forest, layouts, self.engine.settings, self.engine.n_jobs)
        reader = Reader(plan.schema, plan.forest.used_features, plan.forest)
        return Scorer(plan, reader, engine, *self._arguments)

    def _read_and_score(
        self, X: Any, base_margin: ArrayLike | None, out: NDArray[Any] | None
    ) -> Any:
        is_plain = base_margin is None and out is None
        if out is not None and self._split:
            raise ValueError("out cannot hold the list that a multi-output classifier returns")
        rows = self.reader.read(X)
        if is_plain and (answer := self.try_matrix(rows.matrix)) is not None:
            return answer
        shape, dtype = (rows.n_rows, *self.example.shape[1:]), self.example.dtype
        if out is not None:
            check_out(out, shape, dtype, X, base_margin)
        if base_margin is None and self._scoring.base_of_rows is not None:
            base_margin = self._scoring.base_of_rows(rows.for_source(X))
        answer = np.empty(shape, dtype) if out is None else out
        self._fill(answer, rows, base_margin)
        return self._split(answer) if self._split else answer

    def rows_at_once(self, most: int) -> int:
        """Return how many rows to score in one go: what steps compute should stay in the cache."""
        if self._plan.steps is None or most * self._plan.forest.inputs.n_features <= _CACHED_CELLS:
            return most
        engine = self.engine
        block: int = engine.settings.rows_per_block
        each = block * max(1, _CACHED_CELLS // (block * self._plan.forest.inputs.n_features))
        return min(most, each * thread_limit(most, engine.n_jobs))

    def _fill(self, answer: NDArray[Any], rows: Rows, base_margin: ArrayLike | None) -> None:
        engine, rows = route(self.engine, rows)
        spec, finish, dtype = self.spec, self._finish_chunk, self._scoring.dtype
        if finish is None and base_margin is None and answer.flags.carray:
            for start, stop, table in rows.chunks(self.rows_at_once(rows.n_rows)):
                engine.score(table, spec, answer[start:stop], None, rows.picked)
            return
        margins = first = None
        if base_margin is not None:
            margins = check_margins(base_margin, rows.n_rows, self._scoring)
        for start, stop, table in rows.chunks(self.rows_at_once(self._chunk_rows)):
            scores = np.empty((stop - start, *spec.row_shape), dtype)
            if margins is not None:
                first = np.require(margins[start:stop], dtype, ["C", "A"])
            engine.score(table, spec, scores, first, rows.picked)
            answer[start:stop] = scores if finish is None else finish(scores)


def check_margins(base_margin: ArrayLike, n_rows: int, scoring: Scoring) -> NDArray[Any]:
    """Return `base_margin` as an array, if it can stand in for the model's base."""
    margins = np.asarray(base_margin)
    if scoring.aggregate != "sum" or scoring.base_last:
        raise ValueError("base_margin needs a model that adds its trees to a starting score")
    if margins.dtype.kind not in "biuf":
        raise ValueError(f"base_margin must hold real numbers, not {margins.dtype}")
    shape = (n_rows, scoring.n_outputs)
    if margins.shape != shape and (*margins.shape, 1) != shape:
        raise ValueError(f"base_margin has shape {margins.shape}, but {shape} is needed")
    return margins


def _chain(steps: list[Step]) -> Step | None:
    if len(steps) < 2:
        return steps[0] if steps else None

    def run_steps(scores: NDArray[Any]) -> Any:
        for step in steps:
            scores = step(scores)
        return scores

    return run_steps


def check_out(out: object, shape: tuple[int, ...], dtype: np.dtype[Any], *inputs: object) -> None:
    """Raise unless `out` can receive an answer of that shape and dtype."""
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.shape != shape or out.dtype != dtype:
        raise ValueError(f"out is {out.dtype} {out.shape}, but the answer is {dtype} {shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    if any(isinstance(other, np.ndarray) and np.shares_memory(out, other) for other in inputs):
        raise ValueError("out must not share memory with the input")
