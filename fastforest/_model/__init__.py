"""The one model that every adapter produces and every kernel reads."""

from typing import TYPE_CHECKING, Any

from fastforest._model.forest import Forest, LinearLeaves, Reading
from fastforest._model.input_rules import InputRules
from fastforest._model.scoring import Scoring
from fastforest._model.task import Task

if TYPE_CHECKING:
    from fastforest._model.build import LinearTerms, SourceTrees, build_forest
    from fastforest._model.categories import CategorySets

__all__ = [
    "CategorySets",
    "Forest",
    "InputRules",
    "LinearLeaves",
    "LinearTerms",
    "Reading",
    "Scoring",
    "SourceTrees",
    "Task",
    "build_forest",
]


def __getattr__(name: str) -> Any:
    # A process that only loads a saved model never builds one, so it need not import the builder.
    if name in __all__:
        from fastforest._model import build

        return getattr(build, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
