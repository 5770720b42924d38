"""The immutable, validated data that every source produces and every kernel reads."""

from typing import TYPE_CHECKING, Any

from fastforest._model.conversion import Conversion
from fastforest._model.forest import Forest, LinearLeaves, Reading
from fastforest._model.plan import Plan
from fastforest._model.schema import Schema
from fastforest._model.scoring import Scoring
from fastforest._model.sparse_table import SparseTable
from fastforest._model.task import Task
from fastforest._model.values import ValueRules

if TYPE_CHECKING:
    from fastforest._model.build import LinearTerms, SourceTrees, build_forest, build_plan
    from fastforest._model.categories import CategorySets

__all__ = [
    "CategorySets",
    "Conversion",
    "Forest",
    "LinearLeaves",
    "LinearTerms",
    "Plan",
    "Reading",
    "Schema",
    "Scoring",
    "SourceTrees",
    "SparseTable",
    "Task",
    "ValueRules",
    "build_forest",
    "build_plan",
]


def __getattr__(name: str) -> Any:
    # A process that only loads a saved model never builds one, so it need not import the builder.
    if name in __all__:
        from fastforest._model import build

        return getattr(build, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
