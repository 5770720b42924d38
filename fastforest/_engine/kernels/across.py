"""The kernel for a few rows, which has a tree in each byte lane of a vector."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS, ISAS
from fastforest._engine.kernels.across_steps import LANES, TWIG_LEAVES, Steps, Twigs, place_splits
from fastforest._engine.kernels.kernel import (
    ROWS,
    Kernel,
    Times,
    adding_time,
    reading_time,
)
from fastforest._engine.kernels.ranks import RankTables, keys_of_ranks
from fastforest._engine.kernels.splits import (
    Integers,
    Tests,
    category_sets,
    code_counts,
    distinct_per_column,
    unpack_sets,
)
from fastforest._engine.kernels.trees import Trees
from fastforest._model import Forest
from fastforest._model.aligned import zeros_on_cache_lines
from fastforest._model.ragged import starts_of

_MOST_LEAVES = 256
_TABLE_SIZES = np.array([16, 32, 48, 64, 96, CONSTANTS["kMostPlanes"]])
_MOST_CODE_WORDS = 2**21
_WINDOW = 254
_RUN = CONSTANTS["kPlaneRun"]
_BIAS = CONSTANTS["kPlaneBias"]
_PLANE, _THRESHOLD, _LO = range(3)
_NEVER = 255 ^ _BIAS  # no plane is above this threshold
_LONE_SPLIT = np.dtype(
    [("n_left", "u8"), ("column", "u4"), ("place", "u4"), ("missing_right", "u1"), ("bit", "u1")]
)
# Walking a tree costs as much as testing this many of its splits alone.
_MOST_LONE_SPLITS_PER_TREE = 12
# Nanoseconds for each row. The last is for each step on AVX2, by which the planes are chosen.
_PLANE_TIME, _LONE_SPLIT_TIME, _TWIG_TIME, _SHUFFLE_TIME = 2.8, 1.4, 2.6, 0.5


class AcrossTables(NamedTuple):
    """See cpp/kernels/across_rows.hpp."""

    ranks: RankTables
    steps: NDArray[np.uint8]
    step_starts: NDArray[np.int64]
    twigs: NDArray[np.uint8]
    twig_starts: NDArray[np.int64]
    exits: NDArray[np.uint16]
    planes: NDArray[np.uint32]
    bounds: NDArray[np.uint32]
    code_bits: NDArray[np.uint8]
    lone_splits: NDArray[Any]
    n_planes: int
    n_lone_splits: int
    n_steps: int
    n_twigs: int
    n_bit_words: int


def _takes(trees: Trees) -> NDArray[np.bool_]:
    """Choose the trees whose leaves a byte can number, unless the others cut them into scraps."""
    fits: NDArray[np.bool_] = trees.chosen & (trees.n_leaves <= _MOST_LEAVES)
    return fits & (np.count_nonzero(~fits) <= np.count_nonzero(fits) // 16)


def _build(trees: Trees) -> AcrossTables | None:
    """Return the tables, or None if too many splits would have no plane."""
    forest, (steps, twigs), tests = trees.forest, place_splits(trees.splits), trees.splits.tests
    n_steps, n_twigs = -(-int(steps.starts[-1]) // 8) * 8, len(twigs.first_leaves)
    n_bit_words = n_steps
    if n_twigs:
        tests = _take_tests(forest, tests, np.concatenate([steps.split, twigs.split]))
        n_bit_words += (n_twigs // 32 + 2) * 8  # the last twig's two bytes are read as 16
    ranks, numeric = tests.ranks, tests.numeric

    rank, missing_right = tests.threshold[numeric], tests.missing_right[numeric]
    # Window -1 serves the rare split that sends every row right, since a threshold cannot be -1.
    window = np.maximum((rank - 1) // _WINDOW, -missing_right)
    columns, windows, which = distinct_per_column(
        tests.column[numeric], window + 1, ranks.counts // _WINDOW + 2
    )
    is_plane = _choose_planes(np.bincount(which), _count_lookups(n_steps, twigs.starts))
    has_plane = is_plane[which]
    lone = numeric[~has_plane]
    if (
        len(lone) > _MOST_LONE_SPLITS_PER_TREE * trees.count
        or code_counts(forest).sum() * n_bit_words > _MOST_CODE_WORDS
    ):
        return None
    columns, first_ranks = columns[is_plane], (windows[is_plane] - 1) * _WINDOW

    planes, thresholds = np.zeros(len(tests.column), np.uint8), np.full(len(tests.column), _NEVER)
    planes[numeric] = (starts_of(is_plane)[which] | missing_right << 7) * has_plane
    thresholds[numeric] = (rank - window * _WINDOW) ^ _BIAS
    thresholds[lone] = _NEVER
    planes_of, thresholds_of = (np.split(each, [len(steps.split)]) for each in (planes, thresholds))
    shape, step_lo = (int(steps.starts[-1]), LANES), steps.lo ^ _BIAS
    step_bytes = _pack(shape, steps.step, steps.lane, planes_of[0], thresholds_of[0], step_lo)
    shape, twig_lo = (n_twigs, TWIG_LEAVES), twigs.lo - TWIG_LEAVES
    twig_bytes = _pack(shape, twigs.twig, twigs.slot, planes_of[1], thresholds_of[1], twig_lo)
    twig_bytes[:, _LO, 0] = twigs.first_leaves

    bit_places = _place_bits(steps, twigs, n_steps)
    return AcrossTables(
        ranks,
        step_bytes,
        steps.starts,
        twig_bytes,
        twigs.starts,
        twigs.exits,
        *_describe_planes(ranks, columns, first_ranks),
        _list_code_bits(forest, tests, n_bit_words, bit_places),
        _list_lone_splits(tests, lone, *_bytes_and_bits(bit_places[lone])),
        len(columns),
        len(lone),
        n_steps,
        n_twigs,
        n_bit_words,
    )


def _take_tests(forest: Forest, tests: Tests, chosen: Integers) -> Tests:
    column, threshold, missing_right = (field[chosen] for field in tests[:3])
    numeric = np.flatnonzero(column < forest.first_categorical)
    return Tests(column, threshold, missing_right, numeric, tests.ranks)


def _count_lookups(n_steps: int, twig_starts: Integers) -> int:
    """Return how many times a row looks its planes up for a whole group."""
    return n_steps + TWIG_LEAVES * len(twig_starts)


def _pack(
    shape: tuple[int, int], row: Integers, lane: Integers, *fields: Integers
) -> NDArray[np.uint8]:
    """Return steps or twigs that have some splits' planes, thresholds and `lo`."""
    n_rows, width = shape
    packed = zeros_on_cache_lines(n_rows * 3 * width)
    packed.reshape(n_rows, 3, width)[:, _THRESHOLD] = _NEVER
    place = row * 3 * width + lane
    for k, field in enumerate(fields):
        packed[k * width :][place] = field
    return packed.reshape(n_rows, 3, width)


def _place_bits(steps: Steps, twigs: Twigs, n_steps: int) -> Integers:
    """Return the place of each split among a row's bits."""
    of_steps = (steps.step // 8 * LANES + steps.lane) * 8 + 7 - steps.step % 8
    of_twigs = n_steps * LANES + twigs.twig * TWIG_LEAVES + twigs.slot
    return np.concatenate([of_steps, of_twigs])


def _bytes_and_bits(places: Integers) -> tuple[Integers, NDArray[np.uint8]]:
    return places // 8, (1 << places % 8).astype(np.uint8)


def _choose_planes(n_splits: Integers, n_steps: int) -> NDArray[np.bool_]:
    """Return which windows become planes, given how many splits read each."""
    busiest = np.argsort(-n_splits, kind="stable")
    counts = np.minimum(_TABLE_SIZES, len(n_splits))
    n_lone = n_splits.sum() - starts_of(n_splits[busiest])[counts]
    # Reading the row's bits costs a step as much as 16 planes do.
    times = (_TABLE_SIZES / 16 + (n_lone > 0)) * _SHUFFLE_TIME * n_steps
    times += counts * _PLANE_TIME + n_lone * _LONE_SPLIT_TIME
    is_plane = np.zeros(len(n_splits), bool)
    is_plane[busiest[: counts[times.argmin()]]] = True
    return is_plane


def _describe_planes(
    ranks: RankTables, columns: Integers, first_ranks: Integers
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Return the planes in chunks, and their bounds."""
    value = np.arange(_RUN * _RUN)
    counts = np.minimum(ranks.counts[columns] - first_ranks, _WINDOW + 1)[:, None]
    rank = np.where((value > 0) & (value < counts), first_ranks[:, None] + value, 0)
    keys = keys_of_ranks(ranks, columns[:, None], np.maximum(rank, 0))
    # 1 is above a missing value and below all others, and ties with none.
    tops = np.maximum(keys >> np.uint8(8 * keys.itemsize - 32), 1).astype(np.uint32)
    tops[value >= counts] = 2**32 - 1
    tops ^= np.uint32(2**31)
    is_kept = value // _RUN <= counts // _RUN
    starts = starts_of(is_kept.sum(axis=1))
    bounds = zeros_on_cache_lines(4 * starts[-1]).view(np.uint32)
    bounds[:] = tops[is_kept]
    fields = np.column_stack([columns, first_ranks, starts[:-1], tops[:, _RUN - 1 : -1 : _RUN]])
    fields = np.pad(fields, ((0, -len(fields) % _RUN), (0, 0))).reshape(-1, _RUN, _RUN + 2)
    chunks = zeros_on_cache_lines(4 * fields.size).view(np.uint32)
    chunks[:] = fields.transpose(0, 2, 1).ravel()
    return chunks, bounds


def _list_code_bits(
    forest: Forest, tests: Tests, n_bit_words: int, bit_places: Integers
) -> NDArray[np.uint8]:
    """Return, for each code of each categorical column, the bits of a row that has it."""
    starts, width = starts_of(code_counts(forest)), n_bit_words * 8
    code_bits = zeros_on_cache_lines(starts[-1] * width)
    for k, (chosen, sets) in enumerate(category_sets(forest, tests)):
        n_codes, (places, bits) = starts[k + 1] - starts[k], _bytes_and_bits(bit_places[chosen])
        which, codes = np.divmod(np.flatnonzero(unpack_sets(sets, n_codes)), n_codes)
        # No bit is set twice, so adding does for OR, and NumPy has a fast path for it.
        np.add.at(code_bits, (starts[k] + codes) * width + places[which], bits[which])
    return code_bits


def _list_lone_splits(
    tests: Tests, chosen: Integers, places: Integers, bits: NDArray[np.uint8]
) -> NDArray[Any]:
    lone = np.zeros(len(chosen), _LONE_SPLIT)
    lone["column"], lone["missing_right"] = tests.column[chosen], tests.missing_right[chosen]
    lone["place"], lone["bit"] = places, bits
    keys = keys_of_ranks(tests.ranks, tests.column[chosen], tests.threshold[chosen])
    # No value has the highest key.
    lone["n_left"] = np.minimum(keys.astype(np.uint64), np.uint64(2**64 - 2))
    lone["n_left"] += 1 - lone["missing_right"]
    return lone


def _cost(trees: Trees, tables: AcrossTables, isa: str) -> Times:
    forest, speeds = trees.forest, ISAS[isa]
    assert speeds is not None
    n_categorical = forest.n_columns - forest.first_categorical
    step = 0.6 * speeds.lane_step_time + 0.3 * max(n_categorical, bool(tables.n_lone_splits))
    step += speeds.shuffle_time * math.ceil(tables.n_planes / 16)
    # Each further run of trees reads the row, and crosses a group, once more.
    n_runs = 1 + int(np.count_nonzero(trees.chosen[1:] > trees.chosen[:-1]))
    n_steps = _count_lookups(tables.n_steps, tables.twig_starts) * (
        1 + (n_runs - 1) / len(tables.step_starts)
    )
    adding = trees.count * (adding_time(forest) + 0.2 + _TWIG_TIME * bool(tables.n_twigs))
    reading = reading_time(forest, 0.4) + _PLANE_TIME * tables.n_planes
    reading += _LONE_SPLIT_TIME * tables.n_lone_splits
    return ROWS * (n_runs * reading + adding + step * n_steps)


KERNEL: Kernel = Kernel(name="across", routes=("across",), takes=_takes, build=_build, cost=_cost)
