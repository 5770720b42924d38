from collections.abc import Callable, Iterable
from typing import Any

class OneRecord:
    def __init__(
        self,
        score: Callable[[Any], Any],
        names: Iterable[str],
        labels: Iterable[Any],
        otherwise: Callable[[bytes], bytes],
    ) -> None: ...
    def __call__(self, body: bytes) -> bytes: ...
