"""`DeferredEngine`: gives a model's first answer before its kernels' tables are built."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from fastforest._engine import Engine, Settings, build_layouts, default_isa
from fastforest._engine.kernels import walk
from fastforest._engine.settings import NEVER
from fastforest._engine.tuned import Tuned, choose_settings
from fastforest._model import Forest

# Walking so many rows takes no longer than building the tables does.
_MOST_WALKED_ROWS = 1024


def build_engine(forest: Forest, n_jobs: int | None, tuned: Tuned | None) -> Engine:
    """Return the engine with all the tables, and with its tuned or default settings."""
    layouts = build_layouts(forest)
    return Engine(forest, layouts, choose_settings(forest, layouts, tuned), n_jobs)


class DeferredEngine:
    """Stands in for an `Engine`. It walks the trees for one small call, which needs no tables.

    Any other use builds the engine, and hands it to the method `adopt`.
    """

    def __init__(self, forest: Forest, n_jobs: int | None, adopt: Callable[[Engine], None]) -> None:
        self.forest, self.n_jobs = forest, n_jobs
        self._adopt, self._has_walked = weakref.WeakMethod(adopt), False
        self._engine: Engine | None = None
        settings = Settings(
            isa=default_isa(),
            small_batch_kernel="walk",
            sweep_from=NEVER,
            rows_per_block=64,
            trees_per_block=1,
            threads=1,
            parallel_rows_from=NEVER,
            parallel_trees_from=NEVER,
            rows_per_chunk=_MOST_WALKED_ROWS,
        )
        self._walker = Engine(forest, build_layouts(forest, [walk.KERNEL]), settings, n_jobs)

    def score_if_plain(self, X: Any, *arguments: Any) -> Any:
        """Do as `Engine.score_if_plain` does."""
        if not isinstance(X, np.ndarray) or X.ndim != 2:
            return None
        if self._has_walked or len(X) > _MOST_WALKED_ROWS:
            return self.build().score_if_plain(X, *arguments)
        scores = self._walker.score_if_plain(X, *arguments)
        self._has_walked = scores is not None
        return scores

    def __getattr__(self, name: str) -> Any:
        return getattr(self.build(), name)

    def build(self) -> Engine:
        """Return the engine, which the first call builds."""
        if self._engine is None:
            self._engine = build_engine(self.forest, self.n_jobs, None)
            if (adopt := self._adopt()) is not None:
                adopt(self._engine)
        return self._engine
