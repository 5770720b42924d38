"""One module per source library, each returning a `Forest`. All the sources' quirks end here."""

import importlib
import os

from fastforest._forest import Forest

# The package that defines a model's class, and the adapter with a `from_model` for it.
_ADAPTERS = {"lightgbm": "lightgbm", "sklearn": "sklearn"}


def to_forest(source: object) -> Forest:
    """Convert a model or a model file. Only the adapter that is needed gets imported."""
    if isinstance(source, str | os.PathLike):
        from fastforest._adapters.files import from_file

        return from_file(source)
    for base in type(source).__mro__:
        if adapter := _ADAPTERS.get(base.__module__.partition(".")[0]):
            forest: Forest = importlib.import_module(f"{__name__}.{adapter}").from_model(source)
            return forest
    raise TypeError(
        f"{type(source).__name__} is not a supported model: fastforest takes the tree models of "
        f"{', '.join(_ADAPTERS)}, or the path of a model file"
    )
