"""What a CatBoost model holds, whichever kind of file it was read from. Nothing is checked yet."""

import json
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class FloatFeature(NamedTuple):
    column: int
    name: str
    borders: NDArray[np.float32]
    nan_is_highest: bool
    """Otherwise NaN is above no border."""


class CatFeature(NamedTuple):
    column: int
    name: str


class OneHot(NamedTuple):
    cat_index: int
    hashes: NDArray[np.int32]


class Combination(NamedTuple):
    """The parts of a key into a table of statistics, in the order in which they are hashed."""

    cat_indices: tuple[int, ...]
    float_tests: tuple[tuple[int, float], ...] = ()
    """Pairs of a float feature's index and a border."""
    one_hot_tests: tuple[tuple[int, int], ...] = ()
    """Pairs of a categorical feature's index and a hash."""


class CtrType(IntEnum):
    """The kinds of target statistic, by CatBoost's names and numbers."""

    Borders = 0
    Buckets = 1
    BinarizedTargetMeanValue = 2
    FloatTargetMeanValue = 3
    Counter = 4
    FeatureFreq = 5

    @property
    def is_mean(self) -> bool:
        return self in (CtrType.BinarizedTargetMeanValue, CtrType.FloatTargetMeanValue)

    @property
    def is_frequency(self) -> bool:
        return self in (CtrType.Counter, CtrType.FeatureFreq)


class CtrTable(NamedTuple):
    """What training saw of each key."""

    keys: NDArray[np.uint64]
    rows: NDArray[np.float64]
    """For each key: a count per class, or a sum and a count, or one count."""
    denominator: int


class Ctr(NamedTuple):
    """A target statistic, and the borders that splits compare it with."""

    combination: Combination
    type: CtrType
    table: CtrTable
    target_border: int
    prior_numerator: float
    prior_denominator: float
    shift: float
    scale: float
    borders: NDArray[np.float32]


class Trees(NamedTuple):
    """Tree t owns the next `sizes[t]` splits: one per level if symmetric, or else one per node.

    A split is a place in one list of all the float borders, one-hot hashes and CTR borders.
    """

    n_outputs: int
    sizes: NDArray[np.int64]
    splits: NDArray[np.int64]
    leaf_values: NDArray[np.float64]
    leaf_weights: NDArray[np.float64]
    """Empty if the model has none."""
    steps: NDArray[np.int64]
    """How far each node is from its left and right child. Empty for symmetric trees."""
    value_offsets: NDArray[np.int64]
    """Where a row's values are when it stops at a node, which a step of 0 makes it do."""


class Document(NamedTuple):
    floats: dict[int, FloatFeature]
    """By index among the float features, in stored order."""
    cats: dict[int, CatFeature]
    one_hots: list[OneHot]
    ctrs: list[Ctr]
    trees: Trees
    scale: float
    biases: tuple[float, ...]
    metadata: dict[str, Any]


def settings_of(metadata: dict[str, Any], key: str) -> dict[str, Any]:
    """Return an entry of the metadata that holds JSON, parsed or not. It is empty if absent."""
    settings = metadata.get(key) or {}
    try:
        settings = json.loads(settings) if isinstance(settings, str) else settings
    except (ValueError, RecursionError):
        settings = None
    if not isinstance(settings, dict):
        raise ValueError(f"invalid model: {key} in its metadata is not a JSON object")
    return settings


def refuse_features(kind: str) -> ValueError:
    return ValueError(
        f"CatBoost's {kind} features are not supported; numeric and categorical features are"
    )
