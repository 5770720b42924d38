"""Shapley values by their definition, over every coalition, for a `RandomForest`."""

import itertools
import math

import numpy as np

from support.random_forests import random_forest


def weighted(forest, seed=0, zeros=0.0, decades=2):
    rng = np.random.default_rng(seed)
    trees = []
    for tree in forest.trees:
        weight = 10 ** rng.uniform(0, decades, len(tree.left))
        trees.append(tree._replace(weight=weight * (rng.random(len(weight)) >= zeros)))
    return forest._replace(trees=trees)


def left_shares(tree):
    weight = tree.weight.copy()
    for node in np.flatnonzero(tree.left >= 0)[np.argsort(-tree.left[tree.left >= 0])]:
        weight[node] = weight[tree.left[node]] + weight[tree.right[node]]
    return np.divide(weight[tree.left], weight, out=np.full(len(weight), 0.5), where=weight > 0)


def goes_left(forest, tree, node, X):
    stump = tree._replace(
        left=np.array([1, -1, -1]),
        right=np.array([2, -1, -1]),
        **{
            field: getattr(tree, field)[[node] * 3]
            for field in ("feature", "threshold", "missing_left", "reading")
        },
    )
    return forest._replace(trees=[stump]).leaves(X)[:, 0] == 1


def _known(n_features):
    """Whether each feature is known, as (coalitions, features). Bit i stands for feature i."""
    return (np.arange(2**n_features)[:, None] >> np.arange(n_features) & 1).astype(bool)


def path_dependent_worth(forest, X):
    """The mean raw score when only some features are known, as (coalitions, rows, outputs)."""
    scoring, known = forest.scoring, _known(X.shape[1])
    worth = np.zeros((len(known), len(X), scoring.n_outputs))
    for tree, output in zip(forest.trees, forest.tree_outputs, strict=True):
        shares, values = left_shares(tree), tree.value.astype(scoring.dtype)
        pending = [(0, np.ones(worth.shape[:2]))]
        while pending:
            node, reach = pending.pop()
            if tree.left[node] < 0:
                worth[:, :, output : output + values.shape[1]] += reach[:, :, None] * values[node]
                continue
            is_known = known[:, tree.feature[node], None]
            left = np.where(is_known, goes_left(forest, tree, node, X), shares[node])
            pending += [(tree.left[node], reach * left), (tree.right[node], reach * (1 - left))]
    divisor = len(forest.trees) if scoring.aggregate == "mean" else 1
    base = np.array(scoring.base or 0, scoring.dtype)
    return worth / divisor + base if scoring.base_last else (worth + base) / divisor


def interventional_worth(raw_scores, X, background):
    """The mean of `raw_scores` when the unknown columns of two matrices come from the second."""
    mixed = np.where(_known(X.shape[1])[:, None, None], X[:, None], background)
    scores = np.asarray(raw_scores(mixed.reshape(-1, X.shape[1])), np.float64)
    return scores.reshape(*mixed.shape[:3], -1).mean(axis=2)


def shapley_values(worth):
    """Return (rows, players), with a last axis if there are several outputs."""
    n = len(worth).bit_length() - 1
    values = np.zeros((worth.shape[1], n, worth.shape[2]))
    for coalition, player in itertools.product(range(2**n), range(n)):
        if not coalition >> player & 1:
            gain = worth[coalition | 1 << player] - worth[coalition]
            values[:, player] += gain / (n * math.comb(n - 1, coalition.bit_count()))
    return values[..., 0] if worth.shape[2] == 1 else values


def shapley_interactions(worth):
    """Return (rows, players, players), with a last axis if there are several outputs."""
    n = len(worth).bit_length() - 1
    pairs = np.zeros((worth.shape[1], n, n, worth.shape[2]))
    for coalition, i, j in itertools.product(range(2**n), range(n), range(n)):
        if i != j and not coalition & (1 << i | 1 << j):
            gain = worth[coalition | 1 << i | 1 << j] - worth[coalition | 1 << j]
            gain -= worth[coalition | 1 << i] - worth[coalition]
            pairs[:, i, j] += gain / (2 * (n - 1) * math.comb(n - 2, coalition.bit_count()))
    pairs[:, range(n), range(n)] = np.atleast_3d(shapley_values(worth)) - pairs.sum(axis=2)
    return pairs[..., 0] if worth.shape[2] == 1 else pairs


def deep_chain(depth, n_features, decades=2):
    """A chain, and a row that follows it nearly all the way, which is the hard case."""
    forest = random_forest(1, n_trees=1, n_leaves=depth + 1, n_features=n_features, chain=True)
    (tree,) = forest.trees
    threshold = np.where(tree.left[tree.left] >= 0, 1.0, -1.0)
    threshold[tree.left == 2 * (depth // 2) + 1] *= -1
    forest = forest._replace(trees=[tree._replace(threshold=threshold)])
    return weighted(forest, decades=decades), np.zeros(n_features)
