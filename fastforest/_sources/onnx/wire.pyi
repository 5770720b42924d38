import numpy as np
from numpy.typing import NDArray

def count_messages(content: bytes, kinds: NDArray[np.int32]) -> int: ...
