"""What the trees of a forest give one by one, and how much they disagree."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._engine import Engine, OutputSpec
from fastforest._inputs import Rows
from fastforest._model import Forest
from fastforest._model.links import LINKS


def constant_leaf_values(
    forest: Forest,
    shape: tuple[int, int],
    leaf_chunks: Iterable[tuple[int, int, NDArray[np.int64]]],
) -> NDArray[Any]:
    """Return the values of the leaves reached, with a last axis where a leaf holds several."""
    table, scoring = forest.leaf_values, forest.scoring
    table = table[:, 0] if table.shape[1] == 1 else table
    table = table if scoring.scale == 1 else table * scoring.scale
    values = np.empty((*shape, *table.shape[1:]), table.dtype)
    for start, stop, leaves in leaf_chunks:
        # The leaves are valid, and any mode but "raise" writes without a buffer.
        table.take(leaves, axis=0, out=values[start:stop], mode="clip")
        if LINKS[scoring.link].marks_no_vote:
            part = values[start:stop]
            part[part == scoring.link_scale] = 0
    return values


def linear_leaf_values(engine: Engine, rows: Rows, n_iterations: int) -> NDArray[Any]:
    """Return the values of linear leaves, by scoring each iteration as a model of its own."""
    forest = engine.forest
    specs = [OutputSpec(forest, i, i + 1, raw=True) for i in range(n_iterations)]
    n_outputs = forest.scoring.n_outputs
    values = np.empty((rows.n_rows, n_iterations, n_outputs))
    for start, stop, table in rows.chunks():
        scores = np.empty((stop - start, n_outputs))
        for iteration, spec in enumerate(specs):
            engine.score(table, spec, scores, None, rows.picked)
            values[start:stop, iteration] = scores
    return values.reshape(rows.n_rows, n_iterations * n_outputs)


def obstacle_to_std(forest: Forest) -> str | None:
    """Say why the standard deviation of the trees would not describe the prediction, if so."""
    scoring = forest.scoring
    if scoring.aggregate != "mean" or forest.n_trees == 0:
        return "does not average its trees"
    if scoring.link != "identity":
        return f"passes their mean through the link {scoring.link!r}"
    has_whole_leaves = forest.leaf_values.shape[1] == scoring.n_outputs
    if not has_whole_leaves or forest.n_trees != forest.n_iterations:
        return "has separate trees for its outputs"
    if scoring.dtype != "float64" or (scoring.base is not None and not scoring.base_last):
        return "adds its trees in float32, or to a base"
    return None


def mean_and_std(engine: Engine, rows: Rows, spec: OutputSpec) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the prediction and the trees' standard deviation."""
    mean, std = (np.empty((rows.n_rows, *spec.row_shape)) for _ in range(2))
    for start, stop, table in rows.chunks():
        engine.score(table, spec, mean[start:stop], None, rows.picked, std[start:stop])
    return mean, std
