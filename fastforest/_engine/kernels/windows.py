"""The planes of the kernels that have a row in each byte lane."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver import CONSTANTS
from fastforest._engine.kernels.ranks import RankTables
from fastforest._engine.kernels.splits import Integers, Tests, distinct_per_column

REVERSED = np.uint8(CONSTANTS["kPlaneBias"] - 1)
"""Planes and thresholds are stored XORed with this."""
_WINDOW = 254
_MOST_RANK_BITS = 16
_WINDOW_FIELDS = np.dtype([("column", "i4"), ("first_rank", "u2"), ("if_missing", "u2")])


class WindowTables(NamedTuple):
    """See cpp/kernels/windows.hpp."""

    ranks: RankTables
    windows: NDArray[Any]
    n_ranked: int
    n_windows: int


def build_windows(tests: Tests, n_ranked: int) -> tuple[WindowTables, Integers, Integers] | None:
    """Return the windows of the first `n_ranked` columns, and each test's plane and threshold.

    Those two mean nothing for a test of another column. The result is None if ranks are too long.
    """
    if tests.ranks.levels.max(initial=0) > _MOST_RANK_BITS:
        return None
    window = np.maximum(tests.threshold - 1, 0) // _WINDOW
    ranked, planes = tests.column < n_ranked, np.zeros(len(window), np.int64)
    columns, codes, planes[ranked] = distinct_per_column(
        tests.column[ranked],
        (2 * window + tests.missing_right)[ranked],
        2 * (tests.ranks.counts // _WINDOW + 1),
    )
    windows = np.empty(len(columns), _WINDOW_FIELDS)
    windows["column"], windows["first_rank"] = columns, codes // 2 * _WINDOW
    windows["if_missing"] = codes % 2 * 255
    tables = WindowTables(tests.ranks, windows, n_ranked, len(windows))
    return tables, planes, tests.threshold - window * _WINDOW
