"""`Forest`: an immutable, validated tree ensemble in flat arrays.

Keys
    Splits compare unsigned integers that sort as the numbers do: `2**(bits - 1)` plus or minus
    the bits of the magnitude. No number has key 0 or the highest key, so a missing value takes
    whichever of the two sends it the right way.

Columns
    A column is one reading of one feature. Only those that some split uses exist, sorted by
    reading and then by feature. Features from `inputs.n_features` on are derived by `lookups`.

Nodes
    A node is two unsigned integers, `(threshold, edge)`, of 32 bits each when the source compares
    float32 and the edge fits, else of 64.

        edge = offset << (column_bits + 1) | missing_goes_right << column_bits | column
        next = node + offset + (key of column > threshold)

    Siblings are adjacent, and their pairs follow the root in the pre-order of their parents.
    A leaf has edge `n_columns`, a column whose key is always 0, so a row that reaches it stays
    there. Its threshold is its number in the tree, counted from the left.

Category sets
    A categorical column turns a value into a code: 0 when missing, `2 + i` for the column's i-th
    category, 1 for anything else. A split on it goes right when bit `threshold + code` of
    `category_sets` is set.
"""

from dataclasses import fields
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model.immutable import Immutable
from fastforest._model.lookups import Lookups
from fastforest._model.ragged import owners_of
from fastforest._model.scoring import Scoring
from fastforest._model.validate import validate
from fastforest._model.values import ValueRules


class Reading(IntEnum):
    """How a split reads its feature."""

    NUMBER = 0
    ZERO_IS_MISSING = 1
    CATEGORY = 2


class LinearLeaves(Immutable, kw_only=True, repr=False):
    """Leaves worth `constant + sum(coefficient * x)`, or their plain value if an x is missing."""

    constants: NDArray[np.float64]
    starts: NDArray[np.int64]
    """Leaf i owns terms `starts[i]:starts[i + 1]`."""
    columns: NDArray[np.int32]
    coefficients: NDArray[np.float64]


class Forest(Immutable, kw_only=True, repr=False):
    """A tree ensemble that no longer depends on the library that trained it."""

    inputs: ValueRules
    scoring: Scoring

    column_features: NDArray[np.int32]
    column_readings: NDArray[np.uint8]

    nodes: NDArray[np.unsignedinteger[Any]]
    node_starts: NDArray[np.int64]
    """Tree t owns `nodes[node_starts[t]:node_starts[t + 1]]`, its root first."""
    tree_outputs: NDArray[np.int32]
    """The first output that each tree adds to."""
    iteration_starts: NDArray[np.int64]
    """Iteration i owns trees `iteration_starts[i]:iteration_starts[i + 1]`."""

    leaf_values: NDArray[np.floating[Any]]
    """Shape (n_leaves, width); the width is 1 or the number of outputs."""
    leaf_ids: NDArray[np.int32]
    """What the source calls each leaf."""
    leaf_weights: NDArray[np.float64] | None
    """How much of the training data reached each leaf."""
    linear: LinearLeaves | None

    category_starts: NDArray[np.int64]
    """The k-th categorical column knows `category_values[starts[k]:starts[k + 1]]`, ascending."""
    category_values: NDArray[np.float64]
    category_sets: NDArray[np.uint8]
    """Bits, lowest first. Every set starts on a whole byte."""

    lookups: Lookups | None = None

    def __post_init__(self) -> None:
        validate(self)
        for array in self._arrays():
            array.flags.writeable = False

    def _arrays(self) -> list[NDArray[Any]]:
        owners = [part for part in (self, self.linear, self.lookups) if part is not None]
        values = (getattr(owner, field.name) for owner in owners for field in fields(owner))
        return [value for value in values if isinstance(value, np.ndarray)]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays())

    @property
    def n_trees(self) -> int:
        return len(self.node_starts) - 1

    @property
    def n_iterations(self) -> int:
        return len(self.iteration_starts) - 1

    @property
    def n_columns(self) -> int:
        return len(self.column_features)

    @property
    def column_bits(self) -> int:
        return self.n_columns.bit_length()

    @property
    def first_categorical(self) -> int:
        """The number of columns that are compared with thresholds."""
        return int(np.searchsorted(self.column_readings, Reading.CATEGORY))

    @cached_property
    def leaf_starts(self) -> NDArray[np.int64]:
        """Tree t owns leaves `leaf_starts[t]:leaf_starts[t + 1]`."""
        return (self.node_starts + np.arange(len(self.node_starts))) // 2

    @cached_property
    def category_runs(self) -> NDArray[np.bool_]:
        """Whether each categorical column knows a run of consecutive, small integers."""
        values, starts = self.category_values, self.category_starts
        columns = owners_of(starts)
        expected = np.round(values[starts[columns]]) + (np.arange(len(values)) - starts[columns])
        strays = (values != expected) | (np.abs(values) > 2**29)
        runs: NDArray[np.bool_] = np.bincount(columns, strays, len(starts) - 1) == 0
        return runs & (np.diff(starts) > 0)

    def listed_categories(self) -> dict[int, tuple[float, ...]]:
        """Return the values that each feature's category sets name, as integers where they are."""
        features = self.column_features[self.first_categorical :].tolist()
        runs = np.split(self.category_values, self.category_starts[1:-1])
        return {
            feature: tuple(int(value) if value.is_integer() else value for value in run.tolist())
            for feature, run in zip(features, runs, strict=False)
        }

    @property
    def used_features(self) -> NDArray[np.int32]:
        """The features that can change an answer, ascending."""
        features = self.column_features
        if self.lookups is not None:
            direct = features[features < self.inputs.n_features]
            features = np.concatenate([direct, self.lookups.term_features])
        ordered = np.sort(features)
        return ordered[np.diff(ordered, prepend=-1) > 0]
