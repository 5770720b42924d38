"""`Model`: joins a plan, the reader of its input and the engine."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastforest._engine import Engine, Settings
from fastforest._engine.driver.links import Linker
from fastforest._engine.threads import check_n_jobs
from fastforest._engine.tuned import Tuned, choose_settings
from fastforest._inputs import Reader
from fastforest._model import Plan, Scoring
from fastforest._model.head import Output
from fastforest._runtime import per_tree
from fastforest._runtime.deferred import DeferredEngine, build_engine
from fastforest._runtime.labels import split_targets
from fastforest._runtime.routing import route
from fastforest._runtime.scorer import CHUNK_CELLS, Iterations, Scorer, Step
from fastforest._runtime.unchecked import skips_checks, without_checks

if TYPE_CHECKING:
    from fastforest._runtime.explaining import Explainer, ForestExplainer


def apply_link(link: str, scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return raw scores passed through a native link that keeps their shape."""
    width = scores.shape[1] if scores.ndim == 2 else 1
    linker = Linker(Scoring(n_outputs=width, link=link))
    return linker(np.ascontiguousarray(scores)).reshape(scores.shape)


class Model:
    """A plan made ready on this machine. Threads can share it, and only `adopt` changes it."""

    members: "Sequence[Model]" = ()

    def __init__(
        self,
        plan: Plan,
        n_jobs: int | None = None,
        tuned: Tuned | None = None,
        *,
        defers_tables: bool = False,
    ) -> None:
        """With `defers_tables`, one small call can be answered before the tables are built."""
        self.plan, self.schema, self.task, self.forest = plan, plan.schema, plan.task, plan.forest
        self.reader = _reader_of(plan)
        self.n_jobs, self.tuned = check_n_jobs(n_jobs), tuned
        if defers_tables and tuned is None:
            self.engine = cast("Engine", DeferredEngine(self.forest, self.n_jobs, self._use_engine))
        else:
            self.engine = build_engine(self.forest, self.n_jobs, tuned)
        self.default_iterations = self.iterations(0, None)
        self._obstacle_to_std = per_tree.obstacle_to_std(self.forest)
        self._scorers: dict[object, Scorer] = {}
        # Empty until the first explanation. Copies share it, and so its tables.
        self._explainers: list[ForestExplainer] = []

    def scorer(
        self, output: Output, iterations: Iterations | None = None, then: Step | None = None
    ) -> Scorer:
        """Return the callable that gives `output` for any data, or what `then` makes of it."""
        if iterations is not None and iterations != self.default_iterations:
            return Scorer(self.plan, self.reader, self.engine, output, iterations, then)
        key = output if then is None else (output, then)
        if key not in self._scorers:
            iterations = self.default_iterations
            scorer = Scorer(self.plan, self.reader, self.engine, output, iterations, then)
            self._scorers.setdefault(key, scorer)
        return self._scorers[key]

    def quantile_scorer(
        self, levels: tuple[float, ...], counted: bool = True
    ) -> Callable[..., Any]:
        """Return the callable that gives a quantile forest's quantiles, or its mean for no levels.

        Unless `counted`, a training row that several leaves hold is repeated instead of weighted.
        """
        raise TypeError("quantiles needs a quantile forest")

    def iterations(self, start: int, count: int | None) -> Iterations:
        """Return the range that `Predictor.predict` uses for these two keywords."""
        total, start = self.forest.n_iterations, operator.index(start)
        if count is None:
            count = (self.forest.scoring.best_iteration or 0) if start <= 0 else 0
        start, count = min(max(start, 0), total), operator.index(count)
        return start, min(start + count, total) if count > 0 else total

    def linker(self) -> Callable[[NDArray[Any]], NDArray[Any]]:
        """Return the link alone, for a caller that needs both raw and linked scores."""
        return Linker(self.forest.scoring)

    def leaf_ids(
        self, X: Any, iterations: Iterations | None = None, dtype: DTypeLike = np.int32
    ) -> NDArray[Any]:
        """Return the source's id of the leaf that each row reaches, as (rows, trees)."""
        try:
            shape, chunks = self.leaves(X, iterations)
            ids = np.empty(shape, dtype)
            for start, stop, leaves in chunks:
                ids[start:stop] = self.forest.leaf_ids.take(leaves)
        except ValueError:
            if not skips_checks(self.plan):
                raise
            unchecked = Model(without_checks(self.plan, for_scores=False), self.n_jobs)
            return unchecked.leaf_ids(X, iterations, dtype)
        return ids

    def leaves(
        self, X: Any, iterations: Iterations | None = None
    ) -> tuple[tuple[int, int], Iterator[tuple[int, int, NDArray[np.int64]]]]:
        """Return the shape (rows, trees), and chunks `(start, stop, indices)` of the leaves.

        The indices are into the forest's arrays of leaves.
        """
        forest, (engine, rows) = self.forest, route(self.engine, self.reader.read(X))
        first, last = (
            int(forest.iteration_starts[i]) for i in iterations or self.default_iterations
        )
        leaf_starts = forest.leaf_starts[first:last]
        cells_per_row = max(last - first, 1) * forest.leaf_values.shape[1]
        return (rows.n_rows, last - first), (
            (start, stop, engine.find_leaves(table, first, last, rows.picked) + leaf_starts)
            for start, stop, table in rows.chunks(max(1, CHUNK_CELLS // cells_per_row))
        )

    def tree_values(self, X: Any) -> Any:
        """Return what each tree gives for each row, as `Predictor.predict_per_tree` does."""
        if self.forest.linear is not None:
            rows = self.reader.read(X)
            return per_tree.linear_leaf_values(self.engine, rows, self.default_iterations[1])
        values = per_tree.constant_leaf_values(self.forest, *self.leaves(X))
        return split_targets(values, self.task) if len(self.task.classes) > 1 else values

    def mean_and_std(self, X: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the prediction of a forest that averages, and its trees' standard deviation."""
        if self._obstacle_to_std:
            raise ValueError(
                "return_std needs a model that predicts the plain mean of its trees, and this one "
                f"{self._obstacle_to_std}; predict_per_tree gives each tree's value"
            )
        engine, spec = self.engine, self.scorer("prediction").spec
        pair = self.reader.takes_matrices and engine.score_if_plain(X, spec, True)
        return pair or per_tree.mean_and_std(*route(engine, self.reader.read(X)), spec)

    def explainer(self) -> "Explainer":
        """Return what gives the SHAP values of the raw score."""
        return self.forest_explainer()

    def forest_explainer(self) -> "ForestExplainer":
        """Return the explainer of a model of one forest, which is made on first use."""
        kept, engine = self._explainers, self.engine
        if not kept:
            from fastforest._runtime.explaining import ForestExplainer

            kept[:] = [ForestExplainer(self)]
        if (explainer := kept[0]).engine is not engine:
            explainer = kept[0] = explainer.with_engine(engine)
        return explainer

    def adopt(self, tuned: Tuned | None) -> None:
        """Switch to tuned settings. Calls that are running keep those that they started with."""
        self.use_settings(choose_settings(self.forest, self.engine.layouts, tuned))
        self.tuned = tuned

    def build_tables(self) -> None:
        """Build now any tables that were deferred, so that no call waits for them."""
        if isinstance(engine := cast("object", self.engine), DeferredEngine):
            engine.build()

    def use_settings(self, settings: Settings) -> None:
        """Run with `settings` from now on, without recording them in `tuned`."""
        self._use_engine(Engine(self.forest, self.engine.layouts, settings, self.n_jobs))

    def _use_engine(self, engine: Engine) -> None:
        self.engine = engine
        for scorer in list(self._scorers.values()):
            scorer.engine = engine

    def with_n_jobs(self, n_jobs: int | None) -> Self:
        """Return a copy that shares the trees and tables, and is tuned apart from this model."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), n_jobs=check_n_jobs(n_jobs), _scorers={})
        twin.use_settings(self.engine.settings)
        return twin


def _reader_of(plan: Plan) -> Reader:
    if plan.steps is None:
        reader = Reader(plan.schema, plan.forest.used_features, plan.forest)
    else:
        from fastforest._steps.reader import StepReader

        reader = StepReader(plan.schema, plan.steps)
    if not plan.uncompiled:
        return reader
    from fastforest._steps.uncompiled import UncompiledReader

    return UncompiledReader(plan.uncompiled, reader)


def prepare(
    plan: Plan,
    n_jobs: int | None = None,
    tuned: Tuned | None = None,
    *,
    defers_tables: bool = False,
) -> Model:
    """Make any plan ready on this machine."""
    if not plan.members:
        return Model(plan, n_jobs, tuned, defers_tables=defers_tables)
    from fastforest._runtime.composite import CompositeModel

    return CompositeModel(plan, n_jobs, tuned)
