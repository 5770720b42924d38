import numpy as np
from numpy.typing import NDArray

def count_messages(content: bytes, kinds: NDArray[np.int32]) -> int: ...
def match_strings(
    message: bytes, field: int, choices: list[bytes], places: NDArray[np.uint8]
) -> bool: ...
