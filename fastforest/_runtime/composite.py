"""`CompositeModel`: a model whose head combines the answers of other models."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from fastforest._engine import Settings
from fastforest._engine.tuned import Tuned
from fastforest._inputs import Reader, Rows, Table
from fastforest._model import Plan, Task
from fastforest._model.checks import require
from fastforest._model.head import Formula, Output
from fastforest._runtime.formulas import Evaluator, Program
from fastforest._runtime.labels import labels_of_numbers, split_targets
from fastforest._runtime.model import Model, prepare
from fastforest._runtime.scorer import CHUNK_CELLS, Iterations, Step, check_out

_LACKING = {
    "raw": "has no raw score, since it combines its members after their links",
    "prediction": "gives only labels; call classify",
    "probabilities": "gives no probabilities",
}
_QUANTILES = ("quantiles", "pooled_quantiles", "counted_quantiles")
_MOST_KEPT_SCORERS = 64


class FormulaScorer(Evaluator):
    """A callable for one formula, with the members of a `Scorer`."""

    def __init__(
        self,
        formula: Formula,
        members: Sequence[Model],
        finish: Step | None,
        split: Step | None = None,
    ) -> None:
        scorers = [
            members[term.member].scorer(term.output, then=Program(term.operations).run)
            for term in formula.terms
        ]
        # Scoring the examples also finds a formula whose parts do not fit each other.
        examples: list[Any] = [lambda _, scorer=scorer: scorer.example.copy() for scorer in scorers]
        with np.errstate(all="ignore"):
            self.example = Evaluator(formula, scorers, finish).evaluate(examples, None)
        first, *others = leaves = [leaf for member in members for leaf in member.plan.leaves]
        is_shared = all(leaf.forest.scoring.base_of_rows is None for leaf in leaves) and all(
            map(first.reads_like, others)
        )
        self._split, self._reader = split, members[0].reader if is_shared and others else None
        self.rows_at_once = scorers[0].rows_at_once
        self._chunk_scorer = Evaluator(formula, scorers, finish)
        self._chunk_rows = max(1, CHUNK_CELLS // sum(scorer.example.size for scorer in scorers))
        read_once = None if self._reader is None else _native_reader(self._reader, self._chunk_rows)
        super().__init__(formula, scorers, split or finish, read_once)

    def __call__(
        self, X: Any, base_margin: ArrayLike | None = None, out: NDArray[Any] | None = None
    ) -> Any:
        if base_margin is not None:
            raise ValueError("base_margin needs a model that adds its trees to a starting score")
        if out is not None and self._split:
            raise ValueError("out cannot hold the list that a multi-output classifier returns")
        if self._reader is None:
            answer = self.score(X if isinstance(X, np.ndarray | dict | list) else _replayable(X))
        elif (answer := self.try_native(X)) is None:
            answer = self._score_chunks(self._reader.read(X))
        if out is None:
            return answer
        check_out(out, answer.shape, answer.dtype, X)
        out[...] = answer
        return out

    def _score_chunks(self, rows: Rows) -> Any:
        """Take each chunk through the members' shared steps once, and give it to them all."""
        answer = np.empty((rows.n_rows, *self.example.shape[1:]), self.example.dtype)
        for start, stop, table in rows.chunks(self.rows_at_once(self._chunk_rows)):
            answer[start:stop] = self._chunk_scorer.score(
                _rows_of(table, stop - start, rows.picked)
            )
        return self._split(answer) if self._split else answer


def _native_reader(reader: Reader, most_rows: int) -> Callable[[Any], Any]:
    """Return the function that gives the matrix for a few records or rows, and otherwise None."""

    def read_once(X: Any) -> Any:
        if type(X) is dict or (type(X) is list and 0 < len(X) <= most_rows and type(X[0]) is dict):
            return reader.try_records(X)
        return reader.try_array(X) if type(X) is np.ndarray else reader.try_frame(X)

    return read_once


def _rows_of(table: Table, n_rows: int, picked: bool) -> Rows:
    def part(start: int, stop: int) -> Table:
        return (
            tuple(c[start:stop] for c in table) if isinstance(table, tuple) else table[start:stop]
        )

    return Rows(n_rows, part, n_rows, picked)


def _replayable(X: Any) -> Any:
    """Return `X` in a form that each member can read, since a stream can be read only once."""
    from fastforest._inputs import replayable

    return replayable(X)


class CompositeModel(Model):
    """Each member reads the data by its own rules, as it does in the source."""

    def __init__(self, plan: Plan, n_jobs: int | None = None, tuned: Tuned | None = None) -> None:
        self.plan, self.schema, self.task = plan, plan.schema, plan.task
        self._join([prepare(member, n_jobs, tuned) for member in plan.members])

    def _join(self, members: Sequence[Model]) -> None:
        self.members, first = members, members[0]
        self.reader, self.n_jobs, self.default_iterations = first.reader, first.n_jobs, (0, 0)
        self._formulas = {output: self._make_scorer(output) for output in self.plan.head}
        self._explainer: Any = None
        self._follow_first_member()

    def _follow_first_member(self) -> None:
        """Take the first member's engine as the one that the tuner sees."""
        self.engine, self.tuned = self.members[0].engine, self.members[0].tuned
        self._quantile_scorers: dict[object, FormulaScorer] = {}

    def _make_scorer(self, output: Output, then: Step | None = None) -> FormulaScorer:
        formula, task = self.plan.head[output], self.task
        if output == "labels":
            label = functools.partial(labels_of_numbers, task=task)
            finish = label if then is None else lambda numbers: then(label(numbers))
            return FormulaScorer(formula, self.members, finish)
        splits = then is None and len(task.classes) > 1
        split = functools.partial(split_targets, task=task) if splits else None
        require(not splits or _is_padded(formula, task), "its classes do not match its head")
        return FormulaScorer(formula, self.members, then, split)

    def scorer(
        self, output: Output, iterations: Iterations | None = None, then: Step | None = None
    ) -> Any:
        if output == "probabilities" and self.task.kind == "classification":
            output = "prediction"
        if output not in self._formulas:
            if output == "labels":
                raise TypeError("classify needs a classifier or an outlier detector; use predict")
            raise ValueError(f"this model {_LACKING[output]}")
        return self._formulas[output] if then is None else self._make_scorer(output, then)

    def quantile_scorer(
        self, levels: tuple[float, ...], counted: bool = True
    ) -> Callable[..., Any]:
        kept, key = self._quantile_scorers, (levels, counted)
        if (scorer := kept.get(key)) is not None:
            return scorer
        formula = self.plan.head.get("prediction")
        lasts = [op for term in formula.terms for op in term.operations[-1:]] if formula else []
        if formula is None or not lasts or any(op.name not in _QUANTILES for op in lasts):
            return super().quantile_scorer(levels, counted)
        terms, pools = [], "counted_quantiles" if counted else "pooled_quantiles"
        for term, last in zip(formula.terms, lasts, strict=True):
            constants = (np.array(levels, np.float64), *last.constants[1:])
            name = last.name if last.name == "quantiles" else pools
            changed = replace(last, name=name, constants=constants)
            terms.append(replace(term, operations=(*term.operations[:-1], changed)))
        row_shape = tuple(size for size in (len(terms), len(levels)) if size > 1)
        # Members keep their scorers, so copies take those that may be dropped.
        members = [member.with_n_jobs(self.n_jobs) for member in self.members]
        scorer = FormulaScorer(
            replace(formula, terms=tuple(terms), row_shape=row_shape), members, None
        )
        if len(kept) >= _MOST_KEPT_SCORERS:
            kept.clear()
        return kept.setdefault(key, scorer)

    def linear_map(self) -> tuple[dict[int, NDArray[np.float64]], NDArray[np.float64]]:
        """Return the weights and the offset that make the raw score of the members' raw scores.

        The raw score is `offset + sum(member_raw @ weights[member])`, up to rounding.
        """
        formula = self.plan.head.get("raw")
        if formula is None or not formula.is_linear:
            raise ValueError(
                "SHAP values need a raw score that is a weighted sum of trees, and this model "
                "does more after its trees, such as calibrating, voting or taking quantiles; "
                "explain a plain tree model instead, such as one of its members"
            )

        def unrounded(operations: Any) -> Program:
            return Program([replace(each, dtype="float64") for each in operations])

        # Row 0 probes the offset, and each further row one raw score of one term's member.
        widths = [self.members[term.member].scorer("raw").example.size for term in formula.terms]
        starts = np.cumsum([1, *widths])
        parts = [
            unrounded(term.operations).run(np.eye(starts[-1], width, -start))
            for term, width, start in zip(formula.terms, widths, starts, strict=False)
        ]
        total = np.sum(parts, axis=0) if formula.combine == "sum" else np.hstack(parts)
        probed = unrounded(formula.operations).run(total)
        weights: dict[int, NDArray[np.float64]] = {}
        for term, start, stop in zip(formula.terms, starts, starts[1:], strict=False):
            weights[term.member] = weights.get(term.member, 0.0) + (probed[start:stop] - probed[0])
        return weights, probed[0]

    def iterations(self, start: int, count: int | None) -> Iterations:
        if start or count is not None:
            raise ValueError(
                "a range of iterations needs a model of one forest and nothing after it"
            )
        return self.default_iterations

    def leaf_ids(
        self, X: Any, iterations: Iterations | None = None, dtype: DTypeLike = np.int32
    ) -> NDArray[Any]:
        data = _replayable(X)
        return np.hstack([member.leaf_ids(data, None, dtype) for member in self.members])

    def leaves(
        self, X: Any, iterations: Iterations | None = None
    ) -> tuple[tuple[int, int], Iterator[tuple[int, int, NDArray[np.int64]]]]:
        return self._only_member("the paths through its trees").leaves(X)

    def tree_values(self, X: Any) -> Any:
        return self._only_member("predict_per_tree").tree_values(X)

    def mean_and_std(self, X: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        raise ValueError(
            "return_std needs a model that predicts the plain mean of its trees, and this one "
            "combines them in another way"
        )

    def explainer(self) -> Any:
        if self._explainer is None:
            from fastforest._runtime.explaining.linear import LinearExplainer

            self._explainer = LinearExplainer(self.plan, self.members, *self.linear_map())
        return self._explainer

    def adopt(self, tuned: Tuned | None) -> None:
        for member in self.members:
            member.adopt(tuned)
        self._follow_first_member()

    def use_settings(self, settings: Settings) -> None:
        for member in self.members:
            member.use_settings(settings)
        self._follow_first_member()

    def with_n_jobs(self, n_jobs: int | None) -> Self:
        twin = object.__new__(type(self))
        twin.plan, twin.schema, twin.task = self.plan, self.schema, self.task
        twin._join([member.with_n_jobs(n_jobs) for member in self.members])
        return twin

    def _only_member(self, purpose: str) -> Model:
        if len(self.members) > 1:
            raise ValueError(f"{purpose} needs a model of one forest, not of {len(self.members)}")
        return self.members[0]


def _is_padded(formula: Formula, task: Task) -> bool:
    return formula.row_shape == (len(task.classes) * max(map(len, task.classes)),)
