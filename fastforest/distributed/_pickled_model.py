"""`PickledModel`: a model on its way to the workers."""

import hashlib
import pickle
import threading
import weakref
from collections import deque
from typing import Any, Self

from fastforest._predictor import Predictor, load

_lock = threading.Lock()
_loaded: weakref.WeakValueDictionary[tuple[str, int], Predictor] = weakref.WeakValueDictionary()
# A model lives as long as its pickle. The latest ones outlive it, to serve the next job too.
_latest: deque[Predictor] = deque(maxlen=2)


class PickledModel:
    """A model as bytes, so that passing it on costs no unpacking."""

    def __init__(self, digest: str, content: bytes) -> None:
        self.digest, self._content = digest, content
        self._predictor_in_use: Predictor | None = None

    @classmethod
    def of(cls, predictor: Predictor) -> Self:
        """Return the pickle of `predictor`, named by its digest."""
        content = pickle.dumps(predictor, pickle.HIGHEST_PROTOCOL)
        return cls(hashlib.sha256(content).hexdigest()[:32], content)

    def load(self, n_jobs: int) -> Predictor:
        """Load the model, unless this process has it already."""
        with _lock:
            predictor = _loaded.get((self.digest, n_jobs))
            if predictor is None:
                predictor = load(pickle.loads(self._content), n_jobs=n_jobs)
                _loaded[self.digest, n_jobs] = predictor
                _latest.append(predictor)
        self._predictor_in_use = predictor
        return predictor

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.digest, self._content)

    def __dask_tokenize__(self) -> str:
        return self.digest
