from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

class ZipMap:
    def __init__(self, keys: Sequence[Any]) -> None: ...
    def __call__(self, scores: NDArray[Any]) -> list[dict[Any, float]]: ...
