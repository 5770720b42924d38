from collections.abc import Callable
from typing import Any

from numpy.typing import DTypeLike, NDArray

from fastforest._engine import Engine, OutputSpec
from fastforest._inputs import Reader

class NativeScorer:
    engine: Engine
    reader: Reader
    spec: OutputSpec
    finish: Callable[[NDArray[Any]], Any] | None
    def __init__(
        self,
        engine: Engine,
        reader: Reader,
        spec: OutputSpec,
        finish: Callable[[NDArray[Any]], Any] | None,
        most_rows: int,
    ) -> None: ...
    def try_native(self, X: object) -> Any: ...
    def try_matrix(self, matrix: NDArray[Any] | None) -> Any: ...

class NativeExplainer:
    def __init__(
        self,
        engine: Engine,
        reader: Reader,
        kernel: object,
        *,
        most_rows: int,
        trees: tuple[int, int],
        factors: tuple[float, float],
        features: NDArray[Any],
        bases: NDArray[Any],
        width: int,
        dtype: DTypeLike,
    ) -> None: ...
    def try_values(self, X: object, with_bases: bool) -> NDArray[Any] | None: ...
