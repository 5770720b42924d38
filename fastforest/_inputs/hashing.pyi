from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs.coders import Coder

class Hasher(Coder): ...

def hash_values(values: Any, column: object = None) -> NDArray[np.float64]: ...
