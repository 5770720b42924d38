from typing import Any, Literal, Protocol, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.driver.finish import OutputSpec
from fastforest._engine.layouts import Layouts
from fastforest._engine.settings import Settings
from fastforest._engine.sparse import SparseEngine
from fastforest._model import Forest, SparseTable

_Table: TypeAlias = NDArray[Any] | tuple[NDArray[Any], ...] | SparseTable

class _Isa(Protocol):
    kernels: frozenset[str]
    lane_step_time: float
    shuffle_time: float
    lookup_time: float
    lookup_floats: int
    lookup_doubles: int

HAS_OPENMP: bool
ISAS: dict[str, _Isa | None]
"""Fastest first; None for those that this CPU or this build lacks."""
CONSTANTS: dict[str, int]

def openmp_threads() -> int: ...

class BoundKernel:
    def __init__(self, name: str, tables: tuple[Any, ...]) -> None: ...

class Engine:
    forest: Forest
    layouts: Layouts
    settings: Settings
    n_jobs: int | None
    twins: dict[bool, SparseEngine | None]
    """For sparse rows, by whether an absent entry is missing."""
    def __init__(
        self, forest: Forest, layouts: Layouts, settings: Settings, n_jobs: int | None
    ) -> None: ...
    @overload
    def score_if_plain(self, X: object, spec: OutputSpec) -> NDArray[Any] | None: ...
    @overload
    def score_if_plain(
        self, X: object, spec: OutputSpec, with_std: Literal[True]
    ) -> tuple[NDArray[Any], NDArray[Any]] | None: ...
    def score(
        self,
        table: _Table,
        spec: OutputSpec,
        out: NDArray[Any],
        start_scores: NDArray[Any] | None = None,
        picked: bool = False,
        std: NDArray[Any] | None = None,
    ) -> None: ...
    def find_leaves(
        self, table: _Table, first_tree: int, stop_tree: int, picked: bool = False
    ) -> NDArray[np.uint32]: ...
    def run_kernel(
        self,
        kernel: BoundKernel,
        table: _Table,
        out: NDArray[Any],
        first_tree: int,
        stop_tree: int,
        picked: bool,
        block_rows: int,
        n_parts: int,
        most_threads: int,
    ) -> None: ...
    def scratch_bytes(self, kernel: BoundKernel, n_rows: int) -> int: ...
