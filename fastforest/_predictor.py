"""`Predictor`: joins a forest, the readers of input and the engine."""

import copy
import operator
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastforest._engine import Engine, OutputSpec, build_layouts
from fastforest._engine.threads import check_n_jobs
from fastforest._engine.tuned import Tuned, choose_settings
from fastforest._inputs import Rows, read_rows
from fastforest._labels import empty_labels, labels_of, split_targets
from fastforest._model import Forest
from fastforest._per_tree import (
    constant_leaf_values,
    linear_leaf_values,
    mean_and_std,
    obstacle_to_spread,
)

if TYPE_CHECKING:
    from fastforest._explain import Explainer
    from fastforest._tuning import TuningResult

# Temporaries are made a chunk of rows at a time, and a chunk has about this many cells.
_CHUNK_CELLS = 2**20


class Predictor:
    """A converted model, which never changes and which threads can share.

    Get one from `fastforest.load` or an estimator's `predictor_`; the constructor is not public.
    """

    _last_explainer: "Explainer | None" = None

    def __init__(
        self, forest: Forest, *, n_jobs: int | None = None, tuned: Tuned | None = None
    ) -> None:
        layouts = build_layouts(forest)
        settings = choose_settings(forest, layouts, tuned)
        self._engine = Engine(forest, layouts, settings, check_n_jobs(n_jobs))
        self._forest, self._tuned = forest, tuned
        self._used_features = forest.used_features
        scoring = forest.scoring
        self._engine_reads_arrays = scoring.base_of_rows is None and not forest.inputs.codes_arrays
        self._narrows = scoring.linked_dtype != scoring.dtype
        iterations = self._iterations(0, None)
        self._raw = OutputSpec(forest, *iterations, raw=True)
        self._linked = OutputSpec(forest, *iterations, pairs=forest.task.both_probabilities)
        self._per_class = OutputSpec(forest, *iterations, pairs=not scoring.keep_output_axis)
        self._has_many_targets = len(forest.task.classes) > 1
        self._obstacle_to_spread = obstacle_to_spread(forest)

    def predict(
        self,
        X: Any,
        *,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        base_margin: ArrayLike | None = None,
        out: NDArray[Any] | None = None,
    ) -> Any:
        """Return the numbers that the source gives for the rows of `X`.

        For a booster these are what `Booster.predict` gives. For a scikit-learn regressor,
        classifier or outlier detector they are its `predict`, `predict_proba` or `score_samples`.
        The answer is an array, or a list with one per target for a multi-output classifier.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_rows, n_features)
        raw_score : bool
            Leave out the link, such as a sigmoid.
        start_iteration, num_iteration : int
            The boosting rounds or trees to use, with LightGBM's rules: by default up to the best
            iteration, all for `num_iteration <= 0`, and a range past the end is cut short.
        base_margin : array of shape (n_rows,) or (n_rows, n_outputs), optional
            A raw score for each row to start from, in place of the model's own.
        out : array, optional
            Receives the answer, and must have its shape and dtype. After an error it may be
            partly written.
        """
        spec = self._spec(start_iteration, num_iteration, raw_score)
        if out is not None and self._has_many_targets:
            raise ValueError("out cannot hold the list that a multi-output classifier returns")
        scores = self._score(X, spec, base_margin, out, self._narrows and not raw_score)
        return split_targets(scores, self._forest.task) if self._has_many_targets else scores

    def classify(
        self,
        X: Any,
        *,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        base_margin: ArrayLike | None = None,
    ) -> NDArray[Any]:
        """Return the source's label for each row of `X`. The keywords are those of `predict`.

        An outlier detector gives -1 for an outlier and 1 otherwise.
        """
        task = self._forest.task
        if task.kind == "regression":
            raise TypeError("classify needs a classifier or an outlier detector; use predict")
        raw, per_class = task.label_rule != "probability", task.kind == "classification"
        spec = self._spec(start_iteration, num_iteration, raw, per_class)
        if base_margin is None and self._is_small_array(X):
            return labels_of(self._score(X, spec), task)
        rows = self._read(X)
        labels = empty_labels(rows.n_rows, task)
        for start, stop, scores in self._score_chunks(X, rows, spec, base_margin):
            labels[start:stop] = labels_of(scores, task)
        return labels

    def apply(self, X: Any) -> NDArray[np.int32]:
        """Return the source's id of the leaf that each row reaches, as (n_rows, n_trees)."""
        return self._leaf_ids(X, self._raw)

    def predict_per_tree(self, X: Any) -> Any:
        """Return the value of the leaf that each row reaches, as (n_rows, n_trees).

        The trees are those of `apply`. A boosted tree's value includes the learning rate. Leaves
        that hold several numbers, such as the class probabilities of a scikit-learn forest, add a
        last axis; a multi-output classifier gives a list with one such array per target.
        """
        forest, spec, rows = self._forest, self._raw, self._read(X)
        if forest.linear is not None:
            return linear_leaf_values(self._engine, rows, self._iterations(0, None)[1])
        shape = (rows.n_rows, spec.stop_tree - spec.first_tree)
        values = constant_leaf_values(forest, shape, self._leaf_chunks(rows, spec))
        return split_targets(values, forest.task) if self._has_many_targets else values

    def shap_values(self, X: Any) -> NDArray[Any]:
        """Return exact path-dependent TreeSHAP values, shaped as `shap.TreeExplainer` shapes them.

        That is (n_rows, n_features), with a last axis of outputs if there are several. A row's
        values and `expected_value` add up to its raw score.
        """
        return self._explainer().shap_values(self._read(X), self._iterations(0, None))

    @property
    def expected_value(self) -> float | NDArray[Any]:
        """The mean raw score over the training data: a float, or one number per output."""
        return self._explainer().expected_value(self._iterations(0, None))

    def explain(self, X: Any) -> Any:
        """Return the SHAP values as a `shap.Explanation`, for the plots of the shap package."""
        from fastforest._explain import make_explanation

        return make_explanation(self._explainer(), X, self._read(X), self._iterations(0, None))

    def tune(self, X: Any, params: Any = None, **options: Any) -> "TuningResult":
        """Measure which settings are fastest for rows like `X`, as `fastforest.tune` does."""
        from fastforest._tuning import tune

        return tune(self, X, params, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model and its tuned settings to a file that `fastforest.load` opens anywhere.

        A file at `path` is replaced in one step, so a failure leaves it whole. A model that needs
        Python code to predict is refused with a ValueError. `n_jobs` is not saved.
        """
        from fastforest._storage import Stored, encode, write_atomically

        write_atomically(path, encode(Stored(self._forest, self._tuned)))

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # All the parts are immutable, so a copy can share them.
        return copy.copy(self)

    def __getstate__(self) -> dict[str, Any]:
        from fastforest._storage import Stored, encode

        objects: dict[str, object] = {}
        file = b"".join(encode(Stored(self._forest, self._tuned), objects))
        return {"file": file, "objects": objects, "n_jobs": self._engine.n_jobs}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from fastforest._storage import decode

        try:
            forest, tuned = decode(np.frombuffer(state["file"], np.uint8), state["objects"])
        except ValueError as error:
            raise ValueError(f"cannot unpickle a fastforest model: {error}") from None
        Predictor.__init__(self, forest, n_jobs=state["n_jobs"], tuned=tuned)

    def _adopt(self, tuned: Tuned | None) -> None:
        """Calls that are running keep the engine that they started with."""
        engine = self._engine
        settings = choose_settings(self._forest, engine.layouts, tuned)
        self._engine = Engine(self._forest, engine.layouts, settings, engine.n_jobs)
        self._tuned = tuned

    def _explainer(self) -> "Explainer":
        """Made on first use, so that those who only predict pay nothing."""
        engine, explainer = self._engine, self._last_explainer
        if explainer is None or explainer.engine is not engine:
            from fastforest._explain import Explainer

            explainer = self._last_explainer = Explainer(engine)
        return explainer

    def _mean_and_std(self, X: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        if self._obstacle_to_spread:
            raise ValueError(
                "return_std needs a model that predicts the plain mean of its trees, and this one "
                f"{self._obstacle_to_spread}; predict_per_tree gives each tree's value"
            )
        engine, spec = self._engine, self._linked
        pair = self._engine_reads_arrays and engine.score_if_plain(X, spec, True)
        return pair or mean_and_std(engine, self._read(X), spec)

    def _with_n_jobs(self, n_jobs: int | None) -> Self:
        engine, twin = self._engine, copy.copy(self)
        twin._engine = Engine(self._forest, engine.layouts, engine.settings, check_n_jobs(n_jobs))
        return twin

    def _needs_only_engine(self, spec: OutputSpec) -> bool:
        """Whether `Engine.score_if_plain` gives the finished answer."""
        return self._engine_reads_arrays and not spec.numpy_link and not self._has_many_targets

    def _spec(
        self, start: int, count: int | None, raw: bool, per_class: bool = False
    ) -> OutputSpec:
        """With `per_class`, a lone probability becomes one for each of the two classes."""
        if count is None and type(start) is int and not start:
            return self._raw if raw else self._per_class if per_class else self._linked
        forest = self._forest
        pairs = not forest.scoring.keep_output_axis if per_class else forest.task.both_probabilities
        return OutputSpec(forest, *self._iterations(start, count), raw=raw, pairs=pairs and not raw)

    def _iterations(self, start: int, count: int | None) -> tuple[int, int]:
        total, start = self._forest.n_iterations, operator.index(start)
        if count is None:
            count = (self._forest.scoring.best_iteration or 0) if start <= 0 else 0
        start, count = min(max(start, 0), total), operator.index(count)
        return start, min(start + count, total) if count > 0 else total

    def _read(self, X: Any) -> Rows:
        return read_rows(X, self._forest.inputs, self._used_features)

    def _score(
        self,
        X: Any,
        spec: OutputSpec,
        base_margin: ArrayLike | None = None,
        out: NDArray[Any] | None = None,
        narrows: bool = False,
    ) -> NDArray[Any]:
        """If it `narrows`, the engine's float64 answer becomes float32."""
        link, scoring = spec.numpy_link, self._forest.scoring
        as_it_is = base_margin is None and out is None and self._engine_reads_arrays
        if as_it_is and (not (link or narrows) or self._is_small_array(X)):
            scores = self._engine.score_if_plain(X, spec)
            if scores is not None:
                if narrows:
                    return scores.astype(np.float32)
                return scores if link is None else link(scores, scoring.link_scale)
        rows = self._read(X)
        if as_it_is and not (link or narrows):
            scores = self._engine.score_if_plain(rows.matrix, spec)
            if scores is not None:
                return scores
        shape, dtype = (rows.n_rows, *spec.row_shape), "float32" if narrows else scoring.dtype
        if out is not None:
            _check_out(out, shape, dtype, X, base_margin)
        scores = np.empty(shape, dtype) if out is None else out
        has_margins = base_margin is not None or scoring.base_of_rows is not None
        is_plain = scores.flags.c_contiguous and scores.flags.aligned
        if link or narrows or has_margins or not is_plain:
            for start, stop, chunk in self._score_chunks(X, rows, spec, base_margin):
                scores[start:stop] = chunk
        else:
            for start, stop, table in rows.chunks():
                self._engine.score(table, spec, scores[start:stop], None, rows.picked)
        return scores

    def _is_small_array(self, X: Any) -> bool:
        """Whether the scores of `X` are sure to fit in one chunk."""
        is_matrix = type(X) is np.ndarray and X.ndim == 2
        return is_matrix and len(X) * self._forest.scoring.n_outputs <= _CHUNK_CELLS

    def _score_chunks(
        self, X: Any, rows: Rows, spec: OutputSpec, base_margin: ArrayLike | None
    ) -> Iterator[tuple[int, int, NDArray[Any]]]:
        link, scoring = spec.numpy_link, self._forest.scoring
        if base_margin is None and scoring.base_of_rows is not None:
            base_margin = scoring.base_of_rows(X)
        margins = None if base_margin is None else self._check_margins(base_margin, rows.n_rows)
        for start, stop, table in rows.chunks(_CHUNK_CELLS // scoring.n_outputs):
            chunk = np.empty((stop - start, *spec.row_shape), scoring.dtype)
            first = (
                None
                if margins is None
                else np.require(margins[start:stop], chunk.dtype, ["C", "A"])
            )
            self._engine.score(table, spec, chunk, first, rows.picked)
            yield start, stop, chunk if link is None else link(chunk, scoring.link_scale)

    def _check_margins(self, base_margin: ArrayLike, n_rows: int) -> NDArray[Any]:
        scoring, margins = self._forest.scoring, np.asarray(base_margin)
        if scoring.aggregate != "sum" or scoring.base_last:
            raise ValueError("base_margin needs a model that adds its trees to a starting score")
        if margins.dtype.kind not in "biuf":
            raise ValueError(f"base_margin must hold real numbers, not {margins.dtype}")
        shape = (n_rows, scoring.n_outputs)
        if margins.shape != shape and (*margins.shape, 1) != shape:
            raise ValueError(f"base_margin has shape {margins.shape}, but {shape} is needed")
        return margins

    def _leaf_ids(self, X: Any, spec: OutputSpec, dtype: Any = np.int32) -> NDArray[Any]:
        rows = self._read(X)
        ids = np.empty((rows.n_rows, spec.stop_tree - spec.first_tree), dtype)
        for start, stop, leaves in self._leaf_chunks(rows, spec):
            ids[start:stop] = self._forest.leaf_ids.take(leaves)
        return ids

    def _leaf_chunks(
        self, rows: Rows, spec: OutputSpec
    ) -> Iterator[tuple[int, int, NDArray[np.int64]]]:
        """The leaves reached, as (rows, trees) indices into the forest's arrays of leaves."""
        first, last = spec.first_tree, spec.stop_tree
        leaf_starts = self._forest.leaf_starts[first:last]
        cells_per_row = max(last - first, 1) * self._forest.leaf_values.shape[1]
        for start, stop, table in rows.chunks(max(1, _CHUNK_CELLS // cells_per_row)):
            leaves = self._engine.find_leaves(table, first, last, rows.picked)
            yield start, stop, leaves + leaf_starts


def _check_out(out: object, shape: tuple[int, ...], dtype: str, *inputs: object) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.shape != shape or out.dtype != dtype:
        raise ValueError(f"out is {out.dtype} {out.shape}, but the answer is {dtype} {shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    if any(isinstance(other, np.ndarray) and np.shares_memory(out, other) for other in inputs):
        raise ValueError("out must not share memory with the input")
