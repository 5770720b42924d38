"""Restates every branch mode as `x <= threshold` or as a set whose members go right."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model import CategorySets
from fastforest._model.ragged import starts_of
from fastforest._sources.onnx.nodes import Mode, Nodes
from fastforest._sources.onnx.unfolding import count_parents, follow_to_end

# onnxruntime truncates a value before it looks in a set with a member outside 0 to this.
_LARGEST_EXACT_MEMBER = 30


class Splits(NamedTuple):
    """An item per node. A set has the index of its node."""

    children: NDArray[np.int64]
    """Shape (n_nodes, 2): left and right."""
    thresholds: NDArray[np.float64]
    missing_left: NDArray[np.bool_]
    is_set: NDArray[np.bool_]
    sets: CategorySets
    truncates: bool


def to_splits(nodes: Nodes) -> Splits:
    modes, values = nodes.modes, nodes.values
    is_above = (modes == Mode.BRANCH_GT) | (modes == Mode.BRANCH_GTE)
    is_set = (modes >= Mode.BRANCH_EQ) & (modes <= Mode.BRANCH_MEMBER)
    true_is_right = is_above | (is_set & (modes != Mode.BRANCH_NEQ))
    children = nodes.children.copy() if is_set.any() or is_above.any() else nodes.children
    swapped = np.flatnonzero(true_is_right)
    children[swapped] = children[swapped, ::-1]
    missing_left = (nodes.nan_is_true | (modes == Mode.BRANCH_NEQ)) != true_is_right

    equal_goes_right = (modes == Mode.BRANCH_LT) | (modes == Mode.BRANCH_GTE)
    with np.errstate(all="ignore"):
        thresholds = np.nextafter(values, -np.inf, out=values.copy(), where=equal_goes_right)
    thresholds[equal_goes_right & (values == -np.inf)] = np.nan
    thresholds[is_above & np.isnan(values)] = np.inf
    thresholds[is_set] = np.flatnonzero(is_set)

    is_equality = is_set & (modes != Mode.BRANCH_MEMBER)
    heads = _join_chains(nodes, is_equality, children, missing_left)
    listed = np.flatnonzero(is_equality & ~np.isnan(values))
    owners = np.concatenate([heads[listed], nodes.member_nodes])
    members = np.concatenate([values[listed], nodes.members]) + 0.0  # No negative zero.
    sets = CategorySets(
        starts_of(np.bincount(owners, minlength=len(modes))), members[np.argsort(owners)]
    )
    return Splits(children, thresholds, missing_left, is_set, sets, _truncates(nodes, is_set))


def _join_chains(
    nodes: Nodes,
    is_equality: NDArray[np.bool_],
    children: NDArray[np.int64],
    missing_left: NDArray[np.bool_],
) -> NDArray[np.int64]:
    """Make one set of `x == a or x == b or ...`, in place. Returns each node's first test.

    Converters write it as tests that share a child, which unfolding would copy for each.
    """
    tests = np.flatnonzero(is_equality)
    heads = np.arange(len(children))
    if not len(tests):
        return heads
    nexts = children[tests, 0]
    goes_on = (
        is_equality[nexts]
        & (nodes.features[nexts] == nodes.features[tests])
        & (children[nexts, 1] == children[tests, 1])
        & (count_parents(children, nodes.roots)[nexts] == 1)
    )
    heads[nexts[goes_on]] = tests[goes_on]
    heads = follow_to_end(heads)
    missing_left[heads[tests[~missing_left[tests]]]] = False
    children[heads[tests[~goes_on]], 0] = nexts[~goes_on]
    children[nexts[goes_on]] = -1
    return heads


def _truncates(nodes: Nodes, is_set: NDArray[np.bool_]) -> bool:
    """A forest has one rule for all its sets, where onnxruntime chooses for each."""
    members = nodes.members
    is_wide = (members < 0) | (members > _LARGEST_EXACT_MEMBER)
    n_wide = np.count_nonzero(np.bincount(nodes.member_nodes[is_wide]))
    # onnxruntime does not load a wide set of anything but int32, so the specification decides.
    if not n_wide or np.any(np.abs(members) >= 2**31) or np.any(members != np.trunc(members)):
        return False
    if n_wide == np.count_nonzero(is_set):
        return True
    warnings.warn(
        "onnxruntime drops the fraction of a value before it looks in some of this model's "
        "BRANCH_MEMBER sets, and fastforest, like the ONNX specification, does not. The answers "
        "are the same wherever categorical features hold whole numbers.",
        stacklevel=2,
    )
    return False
