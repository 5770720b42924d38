"""Builds a `Forest` from trees in the plain form that every source can be put in."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastforest._cores import run_on_all_cores
from fastforest._model.aligned import zeros_on_cache_lines
from fastforest._model.categories import CategorySets, pack_categories
from fastforest._model.forest import Forest, LinearLeaves, Reading
from fastforest._model.limits import check_limit
from fastforest._model.lookups import Lookups
from fastforest._model.packing import Packer
from fastforest._model.plan import Plan
from fastforest._model.ragged import starts_of, take_lists
from fastforest._model.schema import Schema
from fastforest._model.scoring import Scoring
from fastforest._model.task import Task
from fastforest._model.validate import check_rules
from fastforest._model.values import ValueRules

# Below this, starting threads costs more than they save.
_PARALLEL_FROM_NODES = 200_000


class SourceTrees(NamedTuple):
    """One or more trees, as arrays with an item per node. Strided views are read in place.

    Tree t owns items `starts[t]:starts[t + 1]`, its root first. Children count from that root,
    and a leaf has `left == -1`. Nodes that no root reaches are dropped.
    """

    starts: ArrayLike
    left: NDArray[np.integer[Any]]
    right: NDArray[np.integer[Any]]
    feature: NDArray[np.integer[Any]]
    threshold: NDArray[np.floating[Any]]
    """Left if `x <= threshold`, so NaN sends every number right. For a category: a set's index."""
    missing_left: NDArray[Any]
    value: NDArray[np.floating[Any]]
    """Shape (n_nodes, 1) or (n_nodes, n_outputs)."""
    weight: NDArray[Any] | None = None
    reading: NDArray[np.uint8] | None = None
    """A `Reading` per node; all `NUMBER` by default."""


class LinearTerms(NamedTuple):
    """Linear leaves, with a constant and a run of terms for every source node."""

    constants: NDArray[np.float64]
    starts: NDArray[np.int64]
    features: NDArray[np.integer[Any]]
    coefficients: NDArray[np.float64]


def build_plan(
    batches: Sequence[SourceTrees], schema: Schema, scoring: Scoring, task: Task, **layout: Any
) -> Plan:
    """Build the plan of a bare model. `layout` holds the keywords of `build_forest`."""
    forest = build_forest(batches, schema.values, scoring, **layout)
    return Plan(schema=schema, forests=(forest,), task=task)


def build_forest(
    batches: Sequence[SourceTrees],
    inputs: ValueRules,
    scoring: Scoring,
    *,
    tree_outputs: ArrayLike | None = None,
    iteration_starts: ArrayLike | None = None,
    node_ids: NDArray[np.integer[Any]] | None = None,
    sets: CategorySets | None = None,
    linear: LinearTerms | None = None,
    lookups: Lookups | None = None,
) -> Forest:
    """Check and pack the trees of `batches`, in order.

    By default every tree adds to output 0 onwards and is an iteration of its own, and a leaf's id
    is its index in its tree. `node_ids` and `linear` run over the nodes of all batches.
    """
    check_rules(inputs, scoring)
    source_sizes = [np.diff(batch.starts) for batch in batches]
    first_trees = starts_of([len(sizes) for sizes in source_sizes])
    source_starts = starts_of(np.concatenate([np.empty(0, np.int64), *source_sizes]))
    n_trees = int(first_trees[-1])
    check_limit("trees", n_trees)
    check_limit("nodes", int(source_starts[-1]))
    packers = [Packer(batch, first) for batch, first in zip(batches, first_trees, strict=False)]
    parallel = bool(source_starts[-1] >= _PARALLEL_FROM_NODES)

    n_derived = 0 if lookups is None else lookups.n_columns
    used = np.zeros((len(Reading), inputs.n_features + n_derived), np.uint8)
    sizes = np.empty(n_trees, np.int64)
    run_on_all_cores(lambda packer: packer.survey(used, sizes), packers, parallel=parallel)
    if linear is not None:
        if np.any((linear.features < 0) | (linear.features >= inputs.n_features)):
            raise ValueError("invalid model: a linear leaf has a feature index out of range")
        used[Reading.NUMBER, linear.features] = 1
    readings, features = np.nonzero(used)
    n_columns = len(features)
    column_of = np.zeros(used.shape, np.int32)
    column_of[readings, features] = np.arange(n_columns)

    node_starts = starts_of(sizes)
    n_leaves = (node_starts[-1] + n_trees) // 2
    edge_bits = int(sizes.max(initial=0)).bit_length() + 1 + n_columns.bit_length()
    narrow = inputs.dtype == "float32" and edge_bits <= 32
    nodes: NDArray[Any] = np.empty((node_starts[-1], 2), np.uint32 if narrow else np.uint64)
    width, dtype = _leaf_width(batches), np.dtype(scoring.dtype)
    values = zeros_on_cache_lines(n_leaves * width * dtype.itemsize).view(dtype).reshape(-1, width)
    weights = np.empty(n_leaves) if all(batch.weight is not None for batch in batches) else None
    leaf_ids = np.empty(n_leaves, np.int32)
    run_on_all_cores(
        lambda p: p.pack(nodes, node_starts, values, weights, leaf_ids, column_of, n_columns),
        packers,
        parallel=parallel,
    )

    linear_leaves = None
    if node_ids is not None or linear is not None:
        sources = leaf_ids + np.repeat(source_starts[:-1], (sizes + 1) // 2)
        if node_ids is not None:
            leaf_ids = node_ids[sources].astype(np.int32)
        if linear is not None:
            linear_leaves = _linear_leaves(linear, sources, column_of[Reading.NUMBER])
    first_categorical = int(np.searchsorted(readings, Reading.CATEGORY))
    categories = pack_categories(nodes, sets, first_categorical, n_columns)
    return Forest(
        inputs=inputs,
        scoring=scoring,
        column_features=features.astype(np.int32),
        column_readings=readings.astype(np.uint8),
        nodes=nodes,
        node_starts=node_starts,
        tree_outputs=_narrow_outputs(np.zeros(n_trees) if tree_outputs is None else tree_outputs),
        iteration_starts=np.array(
            np.arange(n_trees + 1) if iteration_starts is None else iteration_starts, np.int64
        ),
        leaf_values=values,
        leaf_ids=leaf_ids,
        leaf_weights=weights,
        linear=linear_leaves,
        category_starts=categories.starts,
        category_values=categories.values,
        category_sets=categories.sets,
        lookups=lookups,
    )


def _narrow_outputs(tree_outputs: ArrayLike) -> NDArray[np.int32]:
    # Clipped, so that a huge index fails validation instead of wrapping into range.
    narrowed: NDArray[np.int32] = np.clip(tree_outputs, -1, 2**31 - 1).astype(np.int32)
    return narrowed


def _leaf_width(batches: Sequence[SourceTrees]) -> int:
    widths = {batch.value.shape[1] for batch in batches}
    if len(widths) > 1:
        raise ValueError("invalid model: its trees hold different numbers of values per leaf")
    return widths.pop() if widths else 1


def _linear_leaves(
    terms: LinearTerms, sources: NDArray[np.int64], column_of: NDArray[np.int32]
) -> LinearLeaves:
    starts, taken = take_lists(terms.starts, sources)
    return LinearLeaves(
        constants=terms.constants[sources],
        starts=starts,
        columns=column_of[terms.features[taken]],
        coefficients=terms.coefficients[taken],
    )
