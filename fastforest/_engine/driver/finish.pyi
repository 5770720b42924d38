from fastforest._engine.numpy_links import NumpyLink
from fastforest._model import Forest

class OutputSpec:
    forest: Forest
    numpy_link: NumpyLink | None
    row_shape: tuple[int, ...]
    first_tree: int
    stop_tree: int
    def __init__(
        self,
        forest: Forest,
        first_iteration: int,
        stop_iteration: int,
        *,
        raw: bool = False,
        pairs: bool = False,
    ) -> None: ...
