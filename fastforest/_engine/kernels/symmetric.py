"""The kernel for symmetric trees, in which all the splits of a level ask the same question."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._engine.kernels.conditions import RANKING_TIME
from fastforest._engine.kernels.kernel import (
    ROWS,
    SHORT_SWEEP,
    Kernel,
    Times,
    adding_time,
    reading_time,
)
from fastforest._engine.kernels.splits import Integers, read_tests
from fastforest._engine.kernels.trees import Trees
from fastforest._engine.kernels.windows import REVERSED, WindowTables, build_windows
from fastforest._model import Forest, Reading
from fastforest._model.aligned import zeros_on_cache_lines

_LANES = CONSTANTS["kAcrossLanes"]
_MOST_DEPTH = 16
_MOST_PLANES = 2**16
_SLICE = CONSTANTS["kSliceOutputs"]
_LINE_BYTES = 64
_RANKING_A_BLOCK = 35
"""Nanoseconds for each column, however few the rows."""


class EvenTables(NamedTuple):
    """See cpp/kernels/even_values.hpp."""

    values: NDArray[np.floating[Any]] | None
    width: int
    tree_size: int
    slice_size: int


class SymmetricTables(NamedTuple):
    """See cpp/kernels/symmetric.cpp."""

    windows: WindowTables
    planes: NDArray[np.uint16]
    short_planes: NDArray[np.uint8]
    thresholds: NDArray[np.uint8]
    tree_planes: NDArray[np.uint32]
    tree_thresholds: NDArray[np.uint8]
    even: EvenTables
    n_planes: int
    depth: int
    most_single_rows: int


def _depths(trees: Trees) -> NDArray[np.int64]:
    return np.frexp(trees.n_leaves)[1].astype(np.int64) - 1


def _first_node(levels: Integers) -> Integers:
    """Return the leftmost node of each level."""
    return np.maximum(2 * levels - 1, 0)


def _are_symmetric(forest: Forest, roots: Integers, depth: int) -> bool:
    """Say whether trees of 2**depth leaves have one test for each level."""
    levels = np.empty(0, np.int64)
    for _ in range(depth):
        levels = np.concatenate([[1, 1], levels + 1, levels + 1])
    levels = np.append(0, levels)
    splits = np.flatnonzero(levels < depth)
    nodes = forest.nodes.take(roots[:, None] + splits, axis=0)
    if np.any(nodes[..., 1] == forest.n_columns):
        return False
    nodes[..., 1] &= (2 << forest.column_bits) - 1
    firsts = splits.searchsorted(_first_node(levels[splits]))
    return np.array_equal(nodes, nodes.take(firsts, axis=1))


def _takes(trees: Trees) -> NDArray[np.bool_]:
    """Choose all the trees or none. Stumps are left to the other kernels, which suit them."""
    forest, depths = trees.forest, _depths(trees)
    fits = (
        trees.chosen.all()
        and (2 if forest.lookups is None else 1) <= depths.max(initial=0) <= _MOST_DEPTH
        and np.array_equal(1 << depths, trees.n_leaves)
        and np.all(forest.column_readings == Reading.NUMBER)
        and all(
            _are_symmetric(forest, forest.node_starts[:-1][depths == depth], depth)
            for depth in set(depths.tolist())
        )
    )
    return trees.chosen & fits


def _build(trees: Trees) -> SymmetricTables | None:
    """Return the tables, or None if a byte cannot stand for some column."""
    forest, depths = trees.forest, _depths(trees)
    depth, n_features = int(depths.max(initial=0)), forest.inputs.n_features
    if not depth:
        return None
    # A shallower tree starts with tests that no row passes.
    levels = np.arange(depth) - (depth - depths[:, None])
    is_test = levels >= 0
    nodes = (forest.node_starts[:-1, None] + _first_node(levels))[is_test]
    tests = read_tests(forest, nodes)
    n_ranked = int(np.searchsorted(forest.column_features, n_features))
    ranked = tests.column < n_ranked

    if not (built := build_windows(tests, n_ranked)):
        return None
    windows, planes, thresholds = built
    derived = forest.column_features[tests.column[~ranked]] - n_features
    planes[~ranked] = windows.n_windows + derived
    thresholds[~ranked] = _byte_thresholds(forest, nodes[~ranked])
    n_planes = windows.n_windows + (0 if forest.lookups is None else forest.lookups.n_columns)
    if n_planes > _MOST_PLANES or thresholds.min() < 0:
        return None

    # Spare trees fill the last group of lanes, and let 16 bytes be read from any tree on.
    shape = (((forest.n_trees + 15) // _LANES + 1) * _LANES, depth)
    tree_planes, tree_thresholds = np.zeros(shape, np.uint16), np.full(shape, 255, np.uint8)
    tree_planes[: forest.n_trees][is_test] = planes
    tree_thresholds[: forest.n_trees][is_test] = thresholds
    tree_thresholds ^= REVERSED

    def by_lane(table: NDArray[Any]) -> NDArray[Any]:
        return np.ascontiguousarray(table.reshape(-1, _LANES, depth).transpose(0, 2, 1))

    width = 1 if forest.scoring.n_outputs == 1 else _SLICE
    return SymmetricTables(
        windows=windows,
        planes=by_lane(tree_planes),
        short_planes=by_lane(tree_planes.astype(np.uint8)),
        thresholds=by_lane(tree_thresholds),
        tree_planes=tree_planes.astype(np.uint32) * _LINE_BYTES,
        tree_thresholds=tree_thresholds,
        even=EvenTables(
            _even_values(trees, depth, width),
            width,
            width << depth,
            forest.n_trees * width << depth,
        ),
        n_planes=n_planes,
        depth=depth,
        most_single_rows=_most_single_rows(forest.n_trees, n_ranked, n_planes),
    )


def _most_single_rows(n_trees: int, n_ranked: int, n_planes: int) -> int:
    """Return how many rows, one at a time, take as long as a block with a row in each lane."""
    if n_ranked > n_trees:
        return 8
    return 5 if n_planes <= CONSTANTS["kMostPlanes"] else 4


def _even_values(trees: Trees, depth: int, width: int) -> NDArray[np.floating[Any]] | None:
    """Return the leaves of one plain float64 sum, with room for 2**depth in each tree."""
    forest, scoring = trees.forest, trees.forest.scoring
    n_leaves, n_outputs = forest.leaf_values.shape
    n_places = forest.n_trees << depth
    is_plain = scoring.aggregate in ("sum", "mean") and forest.linear is None
    if not is_plain or (scoring.n_outputs, scoring.dtype) != (n_outputs, "float64"):
        return None
    if width << depth > 2**_MOST_DEPTH or 4 * n_leaves < n_places:
        return None
    if (n_leaves, n_outputs) == (n_places, 1):
        return forest.leaf_values
    size = -(-n_outputs // width) * n_places * width
    # No leaf may straddle two cache lines.
    values = zeros_on_cache_lines(8 * size).view(np.float64).reshape(-1, n_places, width)
    places = np.flatnonzero(np.arange(1 << depth) < trees.n_leaves[:, None])
    for part, first in zip(values, range(0, n_outputs, width), strict=True):
        part[places, : n_outputs - first] = forest.leaf_values[:, first : first + width]
    return values


def _byte_thresholds(forest: Forest, nodes: Integers) -> Integers:
    """Return the highest byte that goes left at splits on derived columns, or -1 if none does."""
    keys, rules = forest.nodes[:, 0][nodes], forest.inputs
    if rules.zero_band or not np.isnan(rules.missing_value):
        return np.full(len(nodes), -1)
    zero = keys.dtype.type(1 << (8 * keys.itemsize - 1))
    keys_of_bytes = zero + np.arange(256, dtype=f"f{keys.itemsize}").view(keys.dtype)
    highest: Integers = keys_of_bytes.searchsorted(keys, "right") - 1
    return highest


def _cost(trees: Trees, tables: SymmetricTables, isa: str) -> Times:
    n_tests, adding = trees.count * tables.depth, trees.count * adding_time(trees.forest)
    per_test = 0.04 if tables.n_planes <= CONSTANTS["kMostPlanes"] else 0.3
    by_rows = ROWS * (reading_time(trees.forest, 6) + per_test * n_tests + trees.count * 0.7)
    by_blocks = ROWS * reading_time(trees.forest, RANKING_TIME) + n_tests * (0.6 + ROWS / 128)
    by_blocks += _RANKING_A_BLOCK * tables.windows.n_ranked
    times: Times = np.where(tables.most_single_rows >= ROWS, by_rows, by_blocks) + ROWS * adding
    return times


KERNEL: Kernel = Kernel(
    name="symmetric",
    routes=("sweep", "across", SHORT_SWEEP),
    takes=_takes,
    build=_build,
    cost=_cost,
    block_rows=CONSTANTS["kSweepRows"],
    derives_columns=True,
)
