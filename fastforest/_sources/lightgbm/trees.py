"""Puts LightGBM's splits and leaves, which it numbers apart, into one run of nodes per tree."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model import LinearTerms, Reading, SourceTrees
from fastforest._model.limits import check_limit
from fastforest._model.ragged import starts_of
from fastforest._sources.lightgbm.fields import Field, Fields

# The bits of decision_type. The upper two hold the missing type: None, Zero or NaN.
_CATEGORICAL, _DEFAULT_LEFT, _MISSING_ZERO, _MISSING_NAN = 1, 2, 4, 8


class Shapes:
    """The checked sizes and kinds of the trees. In each, the splits come first, then the leaves."""

    def __init__(self, fields: Fields) -> None:
        check_limit("trees", len(fields["num_leaves"].counts))
        self.n_leaves: NDArray[np.int64] = fields["num_leaves"].exactly(1)
        fields["num_leaves"].require(self.n_leaves > 0, "is not positive")
        # From here on the sizes are backed by text, and so are safe to allocate.
        fields["leaf_value"].exactly(self.n_leaves)
        self.n_splits = self.n_leaves - 1
        self.starts = starts_of(self.n_splits + self.n_leaves)
        runs = np.column_stack([self.n_splits, self.n_leaves]).ravel()
        is_leaf = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
        self.splits, self.leaves = np.flatnonzero(~is_leaf), np.flatnonzero(is_leaf)

        field = fields["decision_type"]
        # A model may do without the key, but a single tree without it is damaged.
        read = field.exactly if field.counts.any() else field.or_zeros
        self.decisions = read(self.n_splits)
        known = (self.decisions >= 0) & (self.decisions < _MISSING_ZERO + _MISSING_NAN)
        field.require(known, "is an unknown kind of split")
        self.categorical = (self.decisions & _CATEGORICAL) != 0

    def spread(self, places: NDArray[np.intp], values: NDArray[Any], fill: int = 0) -> NDArray[Any]:
        """An item per node, with `values` at `places`."""
        nodes = np.full(self.starts[-1], fill, values.dtype)
        nodes[places] = values
        return nodes

    def leaf_ids(self) -> NDArray[np.int64]:
        first_leaves = np.repeat(self.starts[:-1] + self.n_splits, self.n_leaves)
        return self.spread(self.leaves, self.leaves - first_leaves)


def source_trees(fields: Fields, shapes: Shapes, set_of_split: NDArray[np.int64]) -> SourceTrees:
    """`set_of_split` has an item for each categorical split."""
    left, right = (_children(fields[key], shapes) for key in ("left_child", "right_child"))
    threshold = fields["threshold"].exactly(shapes.n_splits).copy()
    decisions, categorical = shapes.decisions, shapes.categorical

    # With missing type None, NaN is read as 0 and the default side is ignored.
    has_default = decisions >= _MISSING_ZERO
    missing_left = np.where(has_default, (decisions & _DEFAULT_LEFT) != 0, threshold >= 0)
    reading = np.full(len(decisions), Reading.NUMBER, np.uint8)
    reading[(decisions & _MISSING_ZERO) != 0] = Reading.ZERO_IS_MISSING

    # LightGBM sends a set's members left and all else right, NaN included. Ours go right.
    left[categorical], right[categorical] = right[categorical], left[categorical]
    missing_left[categorical] = True
    reading[categorical] = Reading.CATEGORY
    threshold[categorical] = set_of_split

    return SourceTrees(
        starts=shapes.starts,
        left=shapes.spread(shapes.splits, left, fill=-1),
        right=shapes.spread(shapes.splits, right),
        feature=shapes.spread(shapes.splits, fields["split_feature"].exactly(shapes.n_splits)),
        threshold=shapes.spread(shapes.splits, threshold),
        missing_left=shapes.spread(shapes.splits, missing_left),
        value=shapes.spread(shapes.leaves, fields["leaf_value"].values)[:, np.newaxis],
        weight=_weights(fields["leaf_count"], shapes),
        reading=shapes.spread(shapes.splits, reading),
    )


def _children(field: Field, shapes: Shapes) -> NDArray[np.int64]:
    children = field.exactly(shapes.n_splits)
    n_splits = np.repeat(shapes.n_splits, shapes.n_splits)
    field.require((children < n_splits) & (~children <= n_splits), "is out of range")
    return np.where(children < 0, n_splits + ~children, children)


def _weights(field: Field, shapes: Shapes) -> NDArray[np.int64] | None:
    if np.any((field.counts == 0) & (shapes.n_splits > 0)):
        return None
    field.require(field.values >= 0, "is negative")
    weights = shapes.spread(shapes.leaves, field.or_zeros(shapes.n_leaves))
    # Most versions write no count, or 0, for a tree that is a single leaf.
    lone_leaves = shapes.starts[:-1][shapes.n_splits == 0]
    weights[lone_leaves] = np.maximum(weights[lone_leaves], 1)
    return weights


def linear_terms(fields: Fields, shapes: Shapes) -> LinearTerms | None:
    """None unless some tree is linear. The leaves of the others become constants."""
    is_linear = fields["is_linear"].or_zeros(1) != 0
    n_linear_leaves = shapes.n_leaves * is_linear
    linear_constants = fields["leaf_const"].exactly(n_linear_leaves)
    if not is_linear.any():
        return None
    linear_leaves = shapes.leaves[np.repeat(is_linear, shapes.n_leaves)]
    constants = shapes.spread(shapes.leaves, fields["leaf_value"].values)
    constants[linear_leaves] = linear_constants

    n_terms = fields["num_features"].exactly(n_linear_leaves)
    fields["num_features"].require(n_terms >= 0, "is negative")
    starts = starts_of(shapes.spread(linear_leaves, n_terms))
    terms_per_tree = np.diff(starts[shapes.starts])
    return LinearTerms(
        constants=constants,
        starts=starts,
        features=fields["leaf_features"].exactly(terms_per_tree),
        coefficients=fields["leaf_coeff"].exactly(terms_per_tree),
    )
