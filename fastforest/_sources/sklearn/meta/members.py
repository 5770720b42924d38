"""What the meta-estimators share: their members' methods, as terms of a formula."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import is_classifier

from fastforest._model import Plan, Task
from fastforest._model.head import Formula, Head, Operation, Output, Precision, Term, operation
from fastforest._sources import to_uncompiled_plan


class Answer(NamedTuple):
    """What one method of one member gives, after some operations."""

    term: Term
    dtype: Precision

    def then(self, name: str, *constants: Any, dtype: Precision | None = None) -> "Answer":
        """Return the answer after one more operation, by default in the same precision."""
        dtype = dtype or self.dtype
        operations = (*self.term.operations, operation(name, *constants, dtype=dtype))
        return Answer(replace(self.term, operations=operations), dtype)

    def with_scalar(self, name: str, scalar: Any) -> "Answer":
        """Like `then`, in the precision in which NumPy combines an array with `scalar`."""
        dtype = precision((np.zeros(2, self.dtype) + scalar).dtype)
        return self.then(name, np.array(scalar).astype(dtype), dtype=dtype)

    def alone(self, *row_shape: int) -> Formula:
        """Return the formula that has just this answer."""
        return Formula(terms=(self.term,), dtype=self.dtype, row_shape=row_shape)


class Member:
    """A fitted model inside a meta-estimator, at place `index` among the members."""

    def __init__(self, index: int, model: Any, plan: Plan | None = None) -> None:
        self.index, self.model, self.plan = index, model, plan or to_uncompiled_plan(model)
        task = self.plan.task
        if is_classifier(model) != (task.kind == "classification") or task.kind == "outlier":
            raise TypeError(
                f"this {type(model).__name__} is not supported inside another model, since it is "
                "neither a regressor nor a classifier with probabilities"
            )
        if len(task.classes) == 1 and task.classes[0].ndim == 1:
            # A formula takes labels as numbers of classes.
            numbers = np.arange(len(task.classes[0]))
            self.plan = replace(self.plan, task=replace(task, classes=(numbers,)))
        elif task.classes:
            raise TypeError(
                f"a {type(model).__name__} with several targets is not supported inside another "
                "model"
            )

    @property
    def is_column_major(self) -> bool:
        """Whether the source's scores lie by column, so that NumPy adds up a row in plain order."""
        if not self.plan.members:
            return self.plan.forest.scoring.link.endswith("_by_column")
        operations = self.plan.head["prediction"].operations
        return bool(operations) and operations[-1].name.endswith("_by_column")

    def answer(self, output: Output) -> Answer:
        """Return an output, in which "prediction" stands for a regressor's `predict`."""
        if output != "raw" and is_classifier(self.model) == (output == "prediction"):
            wanted = "regressor" if output == "prediction" else "classifier"
            raise TypeError(f"{type(self.model).__name__} is not supported in place of a {wanted}")
        return Answer(Term(self.index, output), self.plan.dtype_of(output))

    def probabilities(self) -> Answer:
        """Return `predict_proba`."""
        if any(forest.scoring.link == "argmax" for forest in self.plan.forests):
            return self.answer("raw").then("softmax")
        return self.answer("probabilities")

    def response(self, *methods: str) -> tuple[Answer, str]:
        """Return the first of `methods` that the model has, and its name."""
        method = next(name for name in methods if hasattr(self.model, name))
        return self.probabilities() if method == "predict_proba" else self.answer("raw"), method


def members_of(models: Any) -> list[Member]:
    return [Member(index, model) for index, model in enumerate(models)]


def precision(*dtypes: DTypeLike) -> Precision:
    """Return the type that NumPy computes in for arrays of these types."""
    return "float32" if np.result_type(*dtypes) == np.float32 else "float64"


def stacked(answers: list[Answer], *row_shape: int) -> Formula:
    """Return the formula that sets `answers` side by side."""
    dtype = precision(*(answer.dtype for answer in answers))
    return Formula(terms=tuple(a.term for a in answers), dtype=dtype, row_shape=row_shape)


def averaged(answers: list[Answer], divisor: float, dtype: Precision, *row_shape: int) -> Formula:
    """Return the formula that adds `answers` in order, and divides their sum."""
    return Formula(
        terms=tuple(answer.term for answer in answers),
        combine="sum",
        sum_dtype=dtype,
        operations=(operation("divide", divisor, dtype=dtype),),
        dtype=dtype,
        row_shape=row_shape,
    )


def followed_by(formula: Formula, *operations: Operation, row_shape: tuple[int, ...]) -> Formula:
    """Return `formula` with more operations, the last of which gives the answer its type."""
    operations, dtype = (*formula.operations, *operations), operations[-1].dtype
    return replace(formula, operations=operations, dtype=dtype, row_shape=row_shape)


def most_probable(probabilities: Formula) -> Formula:
    """Return the formula of the first class with the highest probability."""
    return followed_by(probabilities, operation("argmax"), row_shape=())


def with_raw_score(head: Head, members: list[Member]) -> Head:
    """Add a raw score that equals the prediction, where no member has a link."""
    formula = head["prediction"]
    if not all(member.plan.raw_is_prediction for member in members):
        return head
    terms = tuple(replace(term, output="raw") for term in formula.terms)
    return {**head, "raw": replace(formula, terms=terms)}


def composite(members: list[Member], head: Head, *classes: Any) -> Plan:
    """Return the plan of a meta-estimator. A classifier has `classes` for each of its targets."""
    labels = tuple(np.array(target) for target in classes)
    task = Task(kind="classification", classes=labels) if labels else Task()
    return Plan.of_members(tuple(member.plan for member in members), head, task)
