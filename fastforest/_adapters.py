"""The old path of a class, which pickles made by version 0.1 name."""

import sys

from fastforest._sources.sklearn.private import InitialScores

__all__ = ["InitialScores"]

for _module in ("sklearn", "sklearn.private"):
    sys.modules[f"{__name__}.{_module}"] = sys.modules[__name__]
