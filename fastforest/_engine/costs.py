"""The cost rule: default settings from a forest's shape."""

import math

import numpy as np

from fastforest._engine.layouts import Layouts
from fastforest._engine.settings import NEVER, Settings
from fastforest._forest import Forest


def default_settings(forest: Forest, layouts: Layouts, isa: str) -> Settings:
    """Estimate each kernel's time, and choose the cheapest for every batch size."""
    kernels = layouts.kernels(isa)
    walk = 100 + 3 * forest.n_trees * (
        3 + np.log2(len(forest.leaf_ids) / max(forest.n_trees, 1) + 1)
    )
    row = walk / 10 if "sweep" in kernels else walk
    return Settings(
        isa=isa,
        small_batch_kernel="across" if "across" in kernels else "walk",
        sweep_from=16 if "sweep" in kernels else NEVER,
        rows_per_block=max(
            1, min(16384, 2**22 // (24 * forest.n_columns + 8 * forest.scoring.n_outputs))
        ),
        trees_per_block=1,
        threads=None,
        parallel_rows_from=math.ceil(1e5 / row),
        parallel_trees_from=NEVER,
        rows_per_slab=math.ceil(1e8 / row),
    )
