from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model.head import Formula, Operation

class Program:
    def __init__(self, operations: Iterable[Operation]) -> None: ...
    def run(self, scores: NDArray[Any]) -> NDArray[np.float64]: ...

class Evaluator:
    def __init__(
        self,
        formula: Formula,
        scorers: list[Any],
        finish: Callable[[NDArray[Any]], Any] | None,
        read_once: Callable[[Any], Any] | None = None,
    ) -> None: ...
    def try_matrix(self, matrix: object) -> Any: ...
    def try_native(self, X: object) -> Any: ...
    def score(self, X: object) -> Any: ...
    def evaluate(self, calls: list[Callable[[Any], Any]], X: object) -> Any: ...
