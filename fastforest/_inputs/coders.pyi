from collections.abc import Callable, Iterable, Sequence
from typing import Any

from numpy.typing import ArrayLike

class Coder:
    keeps_numbers: bool
    def read(self, value: object) -> float: ...
    def read_object(self, value: Any) -> float: ...
    def read_labels(
        self, n_labels: int, get_labels: Callable[[], list[Any]]
    ) -> ArrayLike | None: ...

class Numbers(Coder):
    def __init__(
        self,
        dtype: str,
        *,
        rounds_floats: bool = False,
        parses_text: bool = False,
        null: float | None = ...,
        allow_nan: bool = True,
        allow_infinity: bool = True,
    ) -> None: ...

class Codes(Coder):
    def __init__(self, refused: Sequence[float], expected: str) -> None: ...

class Categories(Coder):
    values: tuple[Any, ...]
    def __init__(
        self,
        values: Iterable[Any],
        outputs: Iterable[Any] | None = None,
        *,
        unseen: float | None = ...,
        null: float | None = ...,
        nan: float | None = ...,
        checks_type: bool = True,
        as_floats: bool = False,
    ) -> None: ...
    def read_unknown(self, value: Any) -> float: ...
