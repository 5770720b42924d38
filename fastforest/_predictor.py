"""`Predictor`: joins a forest, the readers of input and the engine."""

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastforest._engine import Engine, Recipe, build_layouts, default_isa, default_settings
from fastforest._engine.threads import check_n_jobs
from fastforest._forest import Forest
from fastforest._inputs import Rows, read_rows

# Temporaries are made a slab of rows at a time, and a slab has about this many cells.
_SLAB_CELLS = 2**20


class Predictor:
    """A converted model, which never changes and which threads can share.

    Get one from `fastforest.load` or an estimator's `predictor_`; the constructor is not public.
    """

    def __init__(self, forest: Forest, *, n_jobs: int | None = None) -> None:
        layouts = build_layouts(forest)
        settings = default_settings(forest, layouts, default_isa())
        self._engine = Engine(forest, layouts, settings, check_n_jobs(n_jobs))
        self._forest = forest
        self._used_features = forest.used_features
        iterations = self._iterations(0, None)
        self._linked = Recipe(forest, *iterations)
        self._raw = Recipe(forest, *iterations, raw=True)

    def predict(
        self,
        X: Any,
        *,
        raw_score: bool = False,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        base_margin: ArrayLike | None = None,
        out: NDArray[Any] | None = None,
    ) -> NDArray[Any]:
        """Return the numbers that the source gives for the rows of `X`.

        For a booster these are what `Booster.predict` gives. For a scikit-learn regressor,
        classifier or outlier detector they are its `predict`, `predict_proba` or `score_samples`.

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
        if num_iteration is None and type(start_iteration) is int and not start_iteration:
            recipe = self._raw if raw_score else self._linked
        else:
            iterations = self._iterations(start_iteration, num_iteration)
            recipe = Recipe(self._forest, *iterations, raw=raw_score)
        return self._score(X, recipe, base_margin, out)

    def apply(self, X: Any) -> NDArray[np.int32]:
        """Return the source's id of the leaf that each row reaches, as (n_rows, n_trees)."""
        return self._leaf_ids(X, self._raw)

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
        recipe: Recipe,
        base_margin: ArrayLike | None = None,
        out: NDArray[Any] | None = None,
    ) -> NDArray[Any]:
        if base_margin is None and out is None and recipe.numpy_link is None:
            scores = self._engine.score_if_plain(X, recipe)
            if scores is not None:
                return scores
        rows, scoring = self._read(X), self._forest.scoring
        margins = None if base_margin is None else self._check_margins(base_margin, rows.n_rows)
        shape = (rows.n_rows, *recipe.row_shape)
        scores = np.empty(shape, scoring.dtype) if out is None else out
        _check_out(scores, shape, scoring.dtype, X, base_margin)
        in_place = scores.flags.c_contiguous and scores.flags.aligned and not recipe.numpy_link
        most_rows = None if in_place and margins is None else _SLAB_CELLS // scoring.n_outputs
        for start, stop, table in rows.slabs(most_rows):
            part = scores[start:stop]
            slab = part if in_place else np.empty(part.shape, part.dtype)
            first = None if margins is None else np.require(margins[start:stop], slab.dtype, "CA")
            self._engine.score(table, recipe, slab, first, rows.picked)
            if not in_place:
                link = recipe.numpy_link
                part[...] = link(slab, scoring.link_scale) if link else slab
        return scores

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

    def _leaf_ids(self, X: Any, recipe: Recipe, dtype: Any = np.int32) -> NDArray[Any]:
        rows, first, stop = self._read(X), recipe.first_tree, recipe.stop_tree
        leaf_starts = self._forest.leaf_starts[first:stop]
        ids = np.empty((rows.n_rows, stop - first), dtype)
        for start, end, table in rows.slabs(max(1, _SLAB_CELLS // max(stop - first, 1))):
            leaves = self._engine.find_leaves(table, first, stop, rows.picked)
            ids[start:end] = self._forest.leaf_ids[leaves + leaf_starts]
        return ids


def _check_out(out: object, shape: tuple[int, ...], dtype: str, *inputs: object) -> None:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.shape != shape or out.dtype != dtype:
        raise ValueError(f"out is {out.dtype} {out.shape}, but the answer is {dtype} {shape}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")
    if any(isinstance(other, np.ndarray) and np.shares_memory(out, other) for other in inputs):
        raise ValueError("out must not share memory with the input")
