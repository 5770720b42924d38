from typing import Any, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from fastforest._engine.finish import OutputSpec
from fastforest._engine.layouts import Layouts
from fastforest._engine.settings import Settings
from fastforest._model import Forest

_Table: TypeAlias = NDArray[Any] | tuple[NDArray[Any], ...]

HAS_OPENMP: bool

def openmp_threads() -> int: ...
def kernels_of(isa: str) -> tuple[str, ...]: ...

class Engine:
    forest: Forest
    layouts: Layouts
    settings: Settings
    n_jobs: int | None
    def __init__(
        self, forest: Forest, layouts: Layouts, settings: Settings, n_jobs: int | None
    ) -> None: ...
    @overload
    def score_if_plain(self, X: object, spec: OutputSpec) -> NDArray[Any] | None: ...
    @overload
    def score_if_plain(
        self, X: object, spec: OutputSpec, with_spread: Literal[True]
    ) -> tuple[NDArray[Any], NDArray[Any]] | None: ...
    def score(
        self,
        table: _Table,
        spec: OutputSpec,
        out: NDArray[Any],
        start_scores: NDArray[Any] | None = None,
        picked: bool = False,
        spread: NDArray[Any] | None = None,
    ) -> None: ...
    def find_leaves(
        self, table: _Table, first_tree: int, stop_tree: int, picked: bool = False
    ) -> NDArray[np.uint32]: ...
