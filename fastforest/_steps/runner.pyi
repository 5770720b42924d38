from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.records import RecordReader
from fastforest._steps.linking import Linked

class Runner:
    linked: Linked
    def __init__(
        self,
        linked: Linked,
        report: Callable[[int, int], None] | None = None,
        allows_infinity: Callable[[], bool] | None = None,
    ) -> None: ...
    def run(
        self,
        table: NDArray[Any] | tuple[NDArray[Any], ...],
        first_row: int = 0,
        is_whole: bool = False,
    ) -> NDArray[np.float64]: ...
    def run_stored(
        self,
        row_starts: NDArray[np.int64],
        columns: NDArray[np.int64],
        values: NDArray[np.float64],
        instruction_starts: NDArray[np.int64],
        features: NDArray[np.float64],
        first_row: int,
    ) -> None: ...

class RecordRunner:
    def __init__(self, records: RecordReader, runner: Runner) -> None: ...
    def try_read(self, X: object) -> NDArray[np.float64] | None: ...
