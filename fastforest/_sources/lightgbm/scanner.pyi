from typing import Any

import numpy as np
from numpy.typing import NDArray

RELEASES_GIL: bool

def scan(
    text: bytes, start: int, stop: int
) -> dict[str, tuple[NDArray[Any], NDArray[np.int64]]]: ...
