"""`Plan`: all that it takes to get from a user's data to the answer, as immutable data."""

from dataclasses import dataclass, replace
from typing import Any, Self

from fastforest._model.checks import require
from fastforest._model.forest import Forest
from fastforest._model.schema import Schema
from fastforest._model.task import Task


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Plan:
    """A schema, the forests that score its columns, and what their scores mean.

    A bare model is a plan with one forest, which reads the schema's columns as they are.
    """

    schema: Schema
    forests: tuple[Forest, ...]
    task: Task

    def __post_init__(self) -> None:
        require(self.forests, "it has no forest")
        for forest in self.forests:
            require(
                forest.inputs.n_features == self.schema.n_features,
                "a forest does not take the columns of its schema",
            )
        self.task.check_fits(self.forests[0].scoring.n_outputs)

    @property
    def is_bare(self) -> bool:
        return len(self.forests) == 1 and self.forests[0].inputs is self.schema.values

    @property
    def forest(self) -> Forest:
        """The forest of a bare model."""
        if not self.is_bare:
            raise ValueError(f"this needs a model of one forest, not of {len(self.forests)}")
        return self.forests[0]

    def with_values(self, **changes: Any) -> Self:
        """Return a copy of a bare model in which some value rules are changed."""
        values = replace(self.schema.values, **changes)
        forest = replace(self.forest, inputs=values)
        return replace(self, schema=replace(self.schema, values=values), forests=(forest,))
