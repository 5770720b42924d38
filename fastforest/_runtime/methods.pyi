from collections.abc import Callable
from typing import Any, TypeVar

_Method = TypeVar("_Method", bound=Callable[..., Any])

def native_first(
    attempt: str, check: Callable[[Any], None] | None = None
) -> Callable[[_Method], _Method]: ...
