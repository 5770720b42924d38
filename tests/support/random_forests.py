"""Random forests that use every part of the format, and a slow, plain way to evaluate them."""

import dataclasses
from typing import NamedTuple

import numpy as np

from fastforest import Predictor
from fastforest._model import (
    CategorySets,
    Conversion,
    Plan,
    Reading,
    Schema,
    Scoring,
    SourceTrees,
    Task,
    ValueRules,
    build_plan,
)
from fastforest._runtime import Model
from support import edge_values

ODD_VALUES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, -1e-40, 5e-324, 1e300, -0.5, 2.9, 2.0**32]


def schema_of(**rules):
    """A schema from the fields of all its records."""

    def take(record):
        return {f.name: rules.pop(f.name) for f in dataclasses.fields(record) if f.name in rules}

    values, conversion = ValueRules(**take(ValueRules)), Conversion(**take(Conversion))
    return Schema(values=values, conversion=conversion, **rules)


def predictor_of(plan, *, n_jobs=None, tuned=None, **changes):
    """A predictor of a bare `plan`, with some fields of it or of its forest changed."""
    schema, task = changes.pop("schema", plan.schema), changes.pop("task", plan.task)
    forest = dataclasses.replace(plan.forest, inputs=schema.values, **changes)
    return Predictor(Model(Plan(schema=schema, forests=(forest,), task=task), n_jobs, tuned))


class RandomForest(NamedTuple):
    trees: list
    sets: list
    schema: Schema
    scoring: Scoring
    tree_outputs: np.ndarray

    @property
    def inputs(self):
        return self.schema.values

    def predictor(self):
        return Predictor(Model(self.plan()))

    def plan(self):
        starts = np.cumsum([0, *map(len, self.sets)])
        sets = CategorySets(starts, np.concatenate([[], *self.sets]))
        rules = self.schema, self.scoring, Task()
        return build_plan(self.trees, *rules, tree_outputs=self.tree_outputs, sets=sets)

    def rows(self, n_rows, seed=0):
        """Values on and beside the thresholds, with odd ones mixed in."""
        rng = np.random.default_rng(seed)
        thresholds = np.concatenate([[0.0], *(tree.threshold for tree in self.trees)])
        pool = np.concatenate([edge_values(thresholds, self.inputs.dtype), np.arange(-2, 14)])
        X = rng.choice(pool, (n_rows, self.inputs.n_features))
        return np.where(rng.random(X.shape) < 0.15, rng.choice(ODD_VALUES, X.shape), X)

    def leaves(self, X):
        inputs = self.inputs
        with np.errstate(over="ignore"):
            X = X.astype(inputs.dtype).astype(np.float64)
        X[np.abs(X) <= inputs.zero_band] = 0
        X[np.isin(X, [inputs.missing_value])] = np.nan
        round_category = {"none": np.asarray, "trunc": np.trunc, "floor": np.floor}
        found = np.zeros((len(X), len(self.trees)), np.int32)
        for at, tree in zip(found.T, self.trees, strict=True):
            for node in np.flatnonzero(tree.left >= 0):
                x, reading = X[at == node, tree.feature[node]], tree.reading[node]
                left = x <= tree.threshold[node]
                if reading == Reading.CATEGORY:
                    members = self.sets[int(tree.threshold[node])]
                    left = ~np.isin(round_category[inputs.category_rounding](x), members)
                missing = np.isnan(x) | ((x == 0) & (reading == Reading.ZERO_IS_MISSING))
                left[missing] = tree.missing_left[node]
                at[at == node] = np.where(left, tree.left[node], tree.right[node])
        return found

    def predict(self, X):
        scoring = self.scoring
        combine = {"min": np.minimum, "max": np.maximum}.get(scoring.aggregate, np.add)
        neutral = {"min": np.inf, "max": -np.inf}.get(scoring.aggregate, 0)
        base = np.array(scoring.base or [neutral], scoring.dtype)
        first = neutral if scoring.base_last else base
        scores = np.full((len(X), scoring.n_outputs), first, scoring.dtype)
        for tree, output, leaves in zip(
            self.trees, self.tree_outputs, self.leaves(X).T, strict=True
        ):
            part = scores[:, output : output + tree.value.shape[1]]
            combine(part, tree.value[leaves].astype(scoring.dtype), out=part)
        if scoring.aggregate == "mean":
            scores /= len(self.trees)
        if scoring.base_last:
            scores += base
        return scores[:, 0] if scoring.n_outputs == 1 else scores


def random_forest(
    seed=0,
    *,
    n_trees=5,
    n_leaves=12,
    n_features=4,
    n_outputs=1,
    vector_leaves=False,
    readings=(Reading.NUMBER,),
    is_even=False,
    chain=False,
    max_depth=None,
    inputs=None,
    **scoring,
):
    """The first tree has `n_leaves` leaves, the others at most that. A chain is deepest."""
    rng, sets = np.random.default_rng(seed), []

    def grow(n_leaves):
        n_nodes = 2 * n_leaves - 1
        left, open_leaves = np.full(n_nodes, -1), [0]
        depth = np.zeros(n_nodes, int)
        for child in range(1, n_nodes, 2):
            parent = open_leaves.pop(-1 if chain else rng.integers(len(open_leaves)))
            left[parent], depth[child : child + 2] = child, depth[parent] + 1
            if depth[child] != max_depth:
                open_leaves += rng.permutation([child, child + 1]).tolist()
        threshold = rng.normal(size=n_nodes) * 5
        odd = rng.random(n_nodes) < 0.1
        threshold[odd] = rng.choice(ODD_VALUES, odd.sum())
        reading = rng.choice(readings, n_nodes).astype(np.uint8)
        for node in np.flatnonzero(reading == Reading.CATEGORY):
            threshold[node] = len(sets)
            sets.append(rng.choice(12, rng.integers(8), replace=False).astype(float))
        return SourceTrees(
            starts=(0, n_nodes),
            left=left,
            right=left + 1,
            feature=rng.integers(n_features, size=n_nodes),
            threshold=threshold,
            missing_left=rng.random(n_nodes) < 0.5,
            value=rng.normal(size=(n_nodes, n_outputs if vector_leaves else 1)),
            reading=reading,
        )

    least = n_leaves if is_even else n_leaves * 3 // 4 if max_depth else 1
    sizes = [n_leaves, *rng.integers(least, n_leaves + 1, n_trees - 1)]
    return RandomForest(
        trees=[grow(size) for size in sizes],
        sets=sets,
        schema=schema_of(
            n_features=n_features, **{"check_array": True, "dtype": "float32", **(inputs or {})}
        ),
        scoring=Scoring(n_outputs=n_outputs, **scoring),
        tree_outputs=np.arange(n_trees) % (1 if vector_leaves else n_outputs),
    )


def with_large_sets(forest):
    """Give each categorical split about half of 70 categories."""
    rng = np.random.default_rng(0)
    sets = [np.flatnonzero(rng.random(70) < 0.5).astype(float) for _ in forest.sets]
    return forest._replace(sets=sets)
