"""The compiled check of a tree's layout accepts just what a plain reading of the format does."""

import dataclasses

import numpy as np
import pytest

from fastforest._model import Reading, Scoring, Task
from fastforest._model.structure import check_trees
from support.random_forests import predictor_of, random_forest, schema_of


def is_well_formed(tree, n_columns, highest_key):
    bits = n_columns.bit_length()
    pending, next_pair, n_leaves = [0], 1, 0
    while pending:
        node = pending.pop()
        threshold, link = tree[node]
        if link == n_columns:
            if threshold != n_leaves:
                return False
            n_leaves += 1
            continue
        in_place = node + (link >> bits + 1) == next_pair and next_pair + 2 <= len(tree)
        if not in_place or link % 2**bits >= n_columns or threshold == highest_key:
            return False
        pending += [next_pair + 1, next_pair]
        next_pair += 2
    return next_pair == len(tree)


def damage(nodes, forest, rng):
    node, other = rng.integers(len(nodes), size=2)
    match rng.integers(6):
        case 0:
            nodes[node, rng.integers(2)] ^= nodes.dtype.type(
                1 << int(rng.integers(8 * nodes.itemsize))
            )
        case 1:
            nodes[[node, other]] = nodes[[other, node]]
        case 2:
            nodes[node] = rng.integers(len(nodes)), forest.n_columns
        case 3:
            nodes[node, 1] = int(rng.integers(len(nodes) + 3)) << forest.column_bits + 1
        case 4:
            nodes[node, rng.integers(2)] = np.iinfo(nodes.dtype).max
        case 5:
            nodes[nodes[:, 1] == forest.n_columns, 0] += 1


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n_leaves", [1, 2, 3, 4, 9])
def test_agrees_with_a_plain_walk(dtype, n_leaves):
    rng, verdicts = np.random.default_rng(n_leaves), set()
    for seed in range(8):
        source = random_forest(seed, n_trees=1, n_leaves=n_leaves, inputs={"dtype": dtype})
        forest = source.predictor()._model.forest
        for n_changes in rng.integers(4, size=150):
            nodes = forest.nodes.copy()
            for _ in range(n_changes):
                damage(nodes, forest, rng)
            try:
                check_trees(nodes, forest.node_starts, forest.n_columns, np.empty(0, np.int64), 0)
                accepted = True
            except ValueError:
                accepted = False
            highest_key = np.iinfo(nodes.dtype).max
            assert accepted == is_well_formed(nodes.tolist(), forest.n_columns, highest_key), nodes
            verdicts.add(accepted)
    assert verdicts == {False, True}


PLAN = random_forest(n_outputs=2, readings=(Reading.CATEGORY,)).plan()
FOREST = PLAN.forest


def test_splits_cannot_all_share_one_category_set():
    nodes = FOREST.nodes.copy()
    nodes[nodes[:, 1] != FOREST.n_columns, 0] = 0
    with pytest.raises(ValueError, match="a category set is out of range"):
        dataclasses.replace(FOREST, nodes=nodes, category_sets=FOREST.category_sets[:2])


@pytest.mark.parametrize(
    ("coded", "lost", "cause"),
    [
        ([4], (), "one that does not exist"),
        ([-1], (), "one that does not exist"),
        ([1, 1], (), "a feature twice"),
        ([1], (1,), "a feature twice"),
    ],
)
def test_categories_of_the_wrong_features(coded, lost, cause):
    categories = tuple((feature, ("a",)) for feature in coded)
    with pytest.raises(ValueError, match=cause):
        schema_of(
            n_features=4, dtype="float32", feature_categories=categories, lost_categories=lost
        )


def classifying(*counts):
    return Task(kind="classification", classes=tuple(map(np.arange, counts)))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"task": Task(label_output=2)}, "an output that does not exist"),
        ({"task": classifying(0)}, "classes do not match its 2 outputs"),
        ({"task": classifying(2, 2)}, "classes do not match its 2 outputs"),
        ({"task": Task(kind="outlier")}, "an outlier score has one output"),
        ({"scoring": Scoring(n_outputs=2**16 + 1)}, "65,537 outputs; the limit is 65,536"),
        ({"column_features": np.zeros(4, np.int32)}, "not sorted by reading and feature"),
        ({"category_sets": np.empty(0, np.uint8)}, "categories but no sets"),
    ],
)
def test_parts_that_contradict_each_other(changes, cause):
    with pytest.raises(ValueError, match=cause):
        predictor_of(PLAN, **changes)
