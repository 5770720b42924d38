"""The one model that every adapter produces and every kernel reads."""

from fastforest._forest.build import LinearTerms, SourceTrees, build_forest
from fastforest._forest.categories import CategorySets
from fastforest._forest.forest import Forest, LinearLeaves, Reading
from fastforest._forest.input_rules import InputRules
from fastforest._forest.scoring import Scoring
from fastforest._forest.task import Task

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
