"""Gathers the votes of each leaf, and lays them out as a forest's leaf values."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model.ragged import owners_of, starts_of, take_lists
from fastforest._sources.onnx.attributes import UnsupportedError
from fastforest._sources.onnx.nodes import Mode, Nodes
from fastforest._sources.onnx.unfolding import Trees

# A forest stores a value for every output where a model lists only its votes.
MOST_VALUES_PER_VOTE = 256
FREE_VALUES = 2**24


class Ballot(NamedTuple):
    """The votes of the unfolded trees, by node and then by output."""

    nodes: NDArray[np.int64]
    trees: NDArray[np.int64]
    outputs: NDArray[np.int64]
    weights: NDArray[np.float64]
    ever: NDArray[np.bool_]
    """Whether each output has a vote."""
    always: NDArray[np.bool_]
    """Whether each output has a vote from every leaf of some tree, and so from every row."""


def collect_votes(nodes: Nodes, trees: Trees, n_outputs: int) -> Ballot:
    """Like onnxruntime, ignores the votes of branches."""
    votes = nodes.votes
    keys = votes.nodes * n_outputs + votes.outputs
    order = np.argsort(keys, kind="stable")
    order = order[nodes.modes[votes.nodes[order]] == Mode.LEAF]
    is_first = np.diff(keys[order], prepend=-1) != 0
    if n_outputs > 1 and not is_first.all():
        raise UnsupportedError(
            "a leaf that votes twice for one of several outputs is not supported"
        )
    order = order[is_first]  # With one output, onnxruntime reads only a leaf's first vote.

    voters = votes.nodes[order]
    if not isinstance(trees.sources, slice):
        counts = np.bincount(voters, minlength=len(nodes.modes))
        _check_size(int(counts[trees.sources].sum()), len(votes.nodes))
        starts, taken = take_lists(starts_of(counts), trees.sources)
        voters, order = owners_of(starts), order[taken]
    outputs, voting_trees = votes.outputs[order], owners_of(np.searchsorted(voters, trees.starts))
    pairs, n_voters = np.unique(voting_trees * n_outputs + outputs, return_counts=True)
    n_leaves = (np.diff(trees.starts) + 1) // 2
    unanimous = pairs[n_voters == n_leaves[pairs // n_outputs]]
    return Ballot(
        voters,
        voting_trees,
        outputs,
        votes.weights[order],
        ever=np.bincount(outputs, minlength=n_outputs) > 0,
        always=np.bincount(unanimous % n_outputs, minlength=n_outputs) > 0,
    )


def lay_out(
    ballot: Ballot, trees: Trees, n_outputs: int, blank: float
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Each node's values, `blank` where it has no vote, and each tree's first output."""
    tree_outputs = np.zeros(len(trees.starts) - 1, np.int64)
    tree_outputs[ballot.trees] = ballot.outputs
    width = 1
    if np.any(tree_outputs[ballot.trees] != ballot.outputs):
        width, tree_outputs[:] = n_outputs, 0
        _check_size(len(trees.children) * width, len(ballot.nodes))
    values = np.full((len(trees.children), width), blank)
    # Adding zero removes negative zeros, which may be the mark of a blank.
    values[ballot.nodes, ballot.outputs - tree_outputs[ballot.trees]] = ballot.weights + 0.0
    return values, tree_outputs


def _check_size(n_values: int, n_votes: int) -> None:
    limit = max(FREE_VALUES, MOST_VALUES_PER_VOTE * n_votes)
    if n_values > limit:
        raise UnsupportedError(
            f"its {n_votes:,} weights would take {n_values:,} leaf values; the limit is {limit:,}"
        )
