from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.coders import Coder
from fastforest._inputs.keys import Keys

class RecordReader:
    def __init__(self, keys: Keys, features: Iterable[int], coders: Iterable[Coder]) -> None: ...
    def try_read(self, X: object) -> NDArray[np.float64] | None: ...
    def read(self, records: Iterable[Any]) -> NDArray[np.float64]: ...
