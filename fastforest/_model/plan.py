"""`Plan`: all that it takes to get from a user's data to the answer, as immutable data."""

from collections.abc import Callable
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, get_args

from fastforest._model.checks import check_choices, require
from fastforest._model.forest import Forest
from fastforest._model.head import Head, Output, Precision
from fastforest._model.immutable import Immutable
from fastforest._model.schema import Schema
from fastforest._model.task import Task

if TYPE_CHECKING:
    from fastforest._model.steps import Steps


class Uncompiled(NamedTuple):
    """A step that its own library runs, which only a pickle can hold."""

    name: str
    transformer: Any
    """Any object with a `transform`."""
    reason: str = ""
    """Why it is left to its library, which may be the fault of a later step."""

    @property
    def label(self) -> str:
        return f"{self.name} ({type(self.transformer).__name__})"


class Plan(Immutable, kw_only=True, repr=False):
    """A schema, the forests that score its columns, and what their scores mean.

    A bare model is a plan with one forest, which reads the schema's columns as they are. In a
    pipeline, `steps` compute the forest's features from those columns. A composite plan has no
    forest of its own: its `head` combines the answers of its `members`.
    """

    schema: Schema
    forests: tuple[Forest, ...]
    task: Task
    members: tuple["Plan", ...] = ()
    head: Head = field(default_factory=dict)
    steps: "Steps | None" = None
    uncompiled: tuple[Uncompiled, ...] = ()
    """The steps that come before all else. The schema describes what they give."""

    @classmethod
    def of_members(cls, members: tuple["Plan", ...], head: Head, task: Task | None = None) -> Self:
        """Return a composite plan, which takes the columns that its members do."""
        require(members, "it has no members")
        schema, task = members[0].schema, task or Task()
        return cls(schema=schema, forests=(), task=task, members=members, head=head)

    def __post_init__(self) -> None:
        if self.members:
            self._check_head()
            return
        require(self.forests, "it has no forest")
        for forest in self.forests:
            n_columns, n_features = self.schema.n_features, forest.inputs.n_features
            if self.steps is not None:
                self.steps.check(n_columns, n_features)
            else:
                require(n_features == n_columns, "a forest does not take the columns of its schema")
        self.task.check_fits(self.forests[0].scoring.n_outputs)

    def _check_head(self) -> None:
        check_choices(self.task)
        require(self.head.keys() <= set(get_args(Output)), "its head has an unknown output")
        is_classifier = self.task.kind == "classification" and all(map(len, self.task.classes))
        require(
            "labels" in self.head and self.task.classes
            if is_classifier
            else self.task.kind == "regression" and self.head.keys() - {"raw"} == {"prediction"},
            "its head does not fit its task",
        )
        used = {term.member for formula in self.head.values() for term in formula.terms}
        require(used == set(range(len(self.members))), "its head does not fit its members")
        widths = {leaf.schema.n_features for leaf in self.leaves if not leaf.uncompiled}
        require(len(widths) <= 1, "its members take different numbers of columns")

    @property
    def leaves(self) -> list["Plan"]:
        """The plans that have a forest: itself, or its members at any depth."""
        return [leaf for member in self.members for leaf in member.leaves] or [self]

    def reads_like(self, other: "Plan") -> bool:
        """Say whether the same steps make the same features for the forests of both plans."""
        return (
            self.steps is not None
            and self.steps is other.steps
            and self.uncompiled == other.uncompiled
            and self.schema == other.schema
            and self.forest.inputs == other.forest.inputs
        )

    def map_leaves(self, change: Callable[["Plan"], "Plan"]) -> "Plan":
        """Return a copy with `change` of each plan in `leaves`."""
        if not self.members:
            return change(self)
        members = tuple(member.map_leaves(change) for member in self.members)
        return Plan.of_members(members, self.head, self.task)

    def after(self, *steps: Uncompiled) -> "Plan":
        """Return a copy that runs `steps` first."""
        return self.map_leaves(lambda leaf: replace(leaf, uncompiled=(*steps, *leaf.uncompiled)))

    @property
    def all_forests(self) -> list[Forest]:
        """Its own forests, and those of its members at any depth."""
        return [*self.forests, *(f for member in self.members for f in member.all_forests)]

    @property
    def raw_shape(self) -> tuple[int, ...] | None:
        """The shape of one row's raw score, or None for a model without one."""
        if self.members:
            return self.head["raw"].row_shape if "raw" in self.head else None
        scoring = self.forests[0].scoring
        return (scoring.n_outputs,) if scoring.n_outputs > 1 or scoring.keep_output_axis else ()

    @property
    def raw_is_prediction(self) -> bool:
        """Whether the raw score is the prediction, and for a classifier its probabilities."""
        if self.members:
            raw, prediction = self.head.get("raw"), self.head.get("prediction")
            if raw is None or prediction is None or raw.operations != prediction.operations:
                return False
            same = [t.operations for t in raw.terms] == [t.operations for t in prediction.terms]
            return same and all(member.raw_is_prediction for member in self.members)
        scoring = self.forests[0].scoring
        has_pairs = self.task.kind == "classification" and not self.raw_shape
        return scoring.link == "identity" and not (scoring.raw_is_undivided or has_pairs)

    def dtype_of(self, output: Output) -> Precision:
        """Return the precision of an output. Labels count as numbers of classes."""
        if output == "labels":
            return "float64"
        if self.members:
            return self.head["raw" if output == "raw" else "prediction"].dtype
        scoring = self.forests[0].scoring
        return scoring.dtype if output == "raw" else scoring.linked_dtype

    @property
    def is_bare(self) -> bool:
        has_steps = self.steps is not None or self.uncompiled
        return len(self.forests) == 1 and not has_steps

    @property
    def forest(self) -> Forest:
        """The forest of a plan without members."""
        if len(self.forests) != 1:
            raise ValueError("this needs a model of one forest, with nothing after it")
        return self.forests[0]

    def with_unseen_category(self, rule: Literal["missing", "refuse"]) -> "Plan":
        """Return a copy that follows `rule` for categories unseen in training, in every member."""
        return self.map_leaves(
            lambda leaf: replace(leaf, schema=replace(leaf.schema, unseen_category=rule))
        )

    def with_values(self, **changes: Any) -> Self:
        """Return a copy of a bare model in which some value rules are changed."""
        values = replace(self.schema.values, **changes)
        forest = replace(self.forest, inputs=values)
        return replace(self, schema=replace(self.schema, values=values), forests=(forest,))
