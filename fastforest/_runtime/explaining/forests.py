"""`ForestExplainer`: SHAP values of a model of one forest."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fastforest._engine import Engine, OutputSpec
from fastforest._engine.shap import (
    MOST_SINGLE_ROWS,
    Background,
    PathDependent,
    Paths,
    Work,
    read_keys,
)
from fastforest._inputs import Rows
from fastforest._model import Forest
from fastforest._runtime.explaining.explainer import Explainer
from fastforest._runtime.explaining.players import Players, origins_of
from fastforest._runtime.model import Model
from fastforest._runtime.native import NativeExplainer
from fastforest._runtime.scorer import CHUNK_CELLS, Iterations


class _Tables:
    """What is derived from the forest, whatever the engine's settings. Threads can share it."""

    def __init__(self, engine: Engine, players: Players) -> None:
        _check_is_additive(engine.forest)
        self._engine, self._paths = engine, Paths(engine.forest, players.of_column)
        self._background: Background | None = None

    @cached_property
    def path_dependent(self) -> PathDependent:
        return PathDependent(self._engine, self._paths, _training_weights(self._engine.forest))

    def against(self, engine: Engine, rows: Rows) -> Work:
        """Return the work for a background, whose tables last until one with other cells comes."""
        keys, kept = read_keys(engine, rows), self._background
        if kept is None or not np.array_equal(kept.keys, keys):
            kept = self._background = None  # frees the old tables first
            kept = self._background = Background(engine, self._paths, rows, keys)
        return kept.work


class ForestExplainer(Explainer):
    """Works on the instruction set and the threads of `engine`."""

    def __init__(self, model: Model) -> None:
        super().__init__(model.plan)
        self.engine, self._forest, self._reader = model.engine, model.engine.forest, model.reader
        self._iterations = model.default_iterations
        self._players = Players(origins_of(model.plan))
        self._tables = _Tables(self.engine, self._players)
        features = self._players.features
        self._features = slice(len(features)) if len(features) == self.n_features else features
        self._native: NativeExplainer | None = None

    def with_engine(self, engine: Engine) -> Self:
        """Return a copy that shares the tables."""
        twin = copy.copy(self)
        vars(twin).update(engine=engine, _native=None)
        return twin

    def shap_values(self, X: Any, background: Any = None) -> NDArray[Any]:
        answer = self._native.try_values(X, False) if self._native and background is None else None
        return super().shap_values(X, background) if answer is None else answer

    def values(self, X: Any, background: Any) -> NDArray[Any]:
        rows = self._reader.read(X)
        if background is None:
            work = self._path_dependent(rows)
        else:
            with _blaming_the_background():
                work = self._tables.against(self.engine, self._read_background(background))
        answer = self.new_answer(rows.n_rows, self.n_features, self.n_outputs)
        for start, stop, chunk in self._run(work, rows, self._iterations):
            answer[start:stop, self._features] = self._players.to_features(chunk).swapaxes(1, 2)
        return answer

    def pairs(self, X: Any) -> NDArray[Any]:
        rows, width = self._reader.read(X), self.n_features
        work = self._tables.path_dependent.pairs
        answer = self.new_answer(rows.n_rows, width, width, self.n_outputs)
        self._fill_pairs(answer.transpose(0, 3, 1, 2), work, rows, self._iterations)
        return answer

    def bases(self, background: Any) -> NDArray[np.float64]:
        if background is None:
            return self._training_bases(self._iterations)
        rows, total = self._read_background(background), np.zeros(self.n_outputs)
        spec = OutputSpec(self._forest, *self._iterations, raw=True)
        for start, stop, table in rows.chunks(max(1, CHUNK_CELLS // self.n_outputs)):
            scores = np.empty((stop - start, self.n_outputs), self.dtype)
            self.engine.score(table, spec, scores, None, rows.picked)
            total += scores.sum(axis=0, dtype=np.float64)
        return total / rows.n_rows

    def contributions(self, X: Any, iterations: Iterations) -> NDArray[Any]:
        """Return (rows, outputs, features + 1): the SHAP values, and then the expected value."""
        native = self._native if iterations == self._iterations else None
        if native and (answer := native.try_values(X, True)) is not None:
            return answer
        rows = self._reader.read(X)
        work = self._path_dependent(rows)
        answer = self.new_answer(rows.n_rows, self.n_outputs, self.n_features + 1)
        for start, stop, chunk in self._run(work, rows, iterations):
            answer[start:stop, :, self._features] = self._players.to_features(chunk)
        answer[..., -1] = self._training_bases(iterations)
        return answer

    def sparse_contributions(self, X: Any, iterations: Iterations) -> list[Any]:
        """Return `contributions` as a CSR matrix for each output."""
        from scipy import sparse

        rows, bases = self._reader.read(X), self._training_bases(iterations)
        work = self._path_dependent(rows)
        columns = np.append(self._players.features, self.n_features)
        parts = [[sparse.csr_matrix((0, len(columns)))] for _ in bases]
        for _, _, chunk in self._run(work, rows, iterations):
            values = self._players.to_features(chunk)
            for output, base in enumerate(bases):
                dense = np.column_stack([values[:, output], np.full(len(chunk), base)])
                parts[output].append(sparse.csr_matrix(dense))
        shape = (rows.n_rows, self.n_features + 1)
        return [
            sparse.csr_matrix((used.data, columns[used.indices], used.indptr), shape)
            for used in map(sparse.vstack, parts)
        ]

    def pair_contributions(self, X: Any, iterations: Iterations) -> NDArray[Any]:
        """Return (rows, outputs, features + 1, features + 1), with the expected value last."""
        rows, width = self._reader.read(X), self.n_features + 1
        work = self._tables.path_dependent.pairs
        answer = self.new_answer(rows.n_rows, self.n_outputs, width, width)
        self._fill_pairs(answer, work, rows, iterations)
        answer[..., -1, -1] = self._training_bases(iterations)
        return answer

    def _path_dependent(self, rows: Rows) -> Work:
        """Return the work for `rows`. After a small call, the next ones take the native way."""
        work = self._tables.path_dependent.values(rows.n_rows)
        if rows.n_rows <= MOST_SINGLE_ROWS and self._players.are_features and not self._native:
            self._native = NativeExplainer(
                self.engine,
                self._reader,
                work.kernel,
                most_rows=min(MOST_SINGLE_ROWS, work.short_rows),
                trees=self._trees(self._iterations),
                factors=(self._divisor(self._iterations), self._forest.scoring.scale),
                features=self._players.features,
                bases=self._usual_bases,
                width=self.n_features,
                dtype=self.dtype,
            )
        return work

    def _read_background(self, background: Any) -> Rows:
        rows = self._reader.read(background)
        if rows.n_rows == 0:
            raise ValueError("there must be at least one row")
        return rows

    def _fill_pairs(
        self, answer: NDArray[Any], work: Work, rows: Rows, iterations: Iterations
    ) -> None:
        features, to_features = self._players.features, self._players.to_features
        for start, stop, chunk in self._run(work, rows, iterations):
            players = np.arange(chunk.shape[-1])
            totals = chunk[..., players, players]
            chunk[..., players, players] = 0
            # A pair's interaction is split evenly, and what is left of a value is its main effect.
            chunk += chunk.swapaxes(2, 3)
            chunk /= 2
            chunk[..., players, players] = totals - chunk.sum(axis=3)
            by_feature = to_features(to_features(chunk).swapaxes(2, 3))
            answer[start:stop, :, features[:, None], features] = by_feature

    def _run(
        self, work: Work, rows: Rows, iterations: Iterations
    ) -> Iterator[tuple[int, int, NDArray[np.float64]]]:
        """Yield `(start, stop, values)`, with axes of rows, outputs and then players."""
        divisor, scale = self._divisor(iterations), self._forest.scoring.scale
        for start, stop, chunk in work.chunks(self.engine, rows, *self._trees(iterations)):
            yield start, stop, chunk if divisor == scale == 1 else chunk / divisor * scale

    def _trees(self, iterations: Iterations) -> tuple[int, int]:
        starts = self._forest.iteration_starts
        return starts.item(iterations[0]), starts.item(iterations[1])

    def _divisor(self, iterations: Iterations) -> int:
        scoring = self._forest.scoring
        divides = scoring.aggregate == "mean" and not scoring.raw_is_undivided
        return iterations[1] - iterations[0] if divides else 1

    def _training_bases(self, iterations: Iterations) -> NDArray[np.float64]:
        return self._usual_bases if iterations == self._iterations else self._add_means(iterations)

    @cached_property
    def _usual_bases(self) -> NDArray[np.float64]:
        return self._add_means(self._iterations)

    def _add_means(self, iterations: Iterations) -> NDArray[np.float64]:
        scoring, trees = self._forest.scoring, slice(*self._trees(iterations))
        means, divisor = self._tables.path_dependent.tree_means[trees], self._divisor(iterations)
        if means.shape[1] == 1:
            sums = np.bincount(self._forest.tree_outputs[trees], means[:, 0], scoring.n_outputs)
        else:
            sums = means.sum(axis=0)
        base = np.array(scoring.base_from(iterations[0]) or 0, scoring.dtype)
        bases: NDArray[np.float64] = (
            sums / divisor * scoring.scale + base if scoring.base_last else (sums + base) / divisor
        )
        return bases


@contextmanager
def _blaming_the_background() -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"in the background: {error}") from error


def _check_is_additive(forest: Forest) -> None:
    aggregate = forest.scoring.aggregate
    if forest.linear is not None:
        problem = "has linear leaves"
    elif forest.scoring.base_of_rows is not None:
        problem = "starts from the scores of another estimator, its init"
    elif aggregate not in ("sum", "mean"):
        problem = f"takes the {aggregate} of its trees instead of adding them"
    else:
        return
    raise ValueError(f"SHAP values are not available for this model: it {problem}")


def _training_weights(forest: Forest) -> NDArray[np.float64]:
    weights, problem = forest.leaf_weights, "does not record the training weights of its leaves"
    if weights is not None:
        with np.errstate(over="ignore"):
            if weights.min(initial=0) >= 0 and np.isfinite(weights.sum()):
                return weights
        problem = "has training weights that are negative or not finite"
    raise ValueError(
        f"path-dependent SHAP values are not available for this model: it {problem}; "
        "shap_values and explain work if you pass background rows"
    )
