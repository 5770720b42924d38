from typing import Any

from numpy.typing import NDArray

from fastforest._model import Scoring

class Linker:
    def __init__(self, scoring: Scoring) -> None: ...
    def __call__(self, raw: NDArray[Any]) -> NDArray[Any]: ...
