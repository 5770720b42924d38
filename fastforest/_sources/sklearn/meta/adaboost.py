"""AdaBoost. Over plain trees it is one forest, and over other models it has a member for each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model import Plan, Scoring, Task, build_plan
from fastforest._model.head import Formula, Term, operation
from fastforest._sources.sklearn.averaging import predicting_step
from fastforest._sources.sklearn.meta.members import followed_by, members_of, most_probable
from fastforest._sources.sklearn.meta.rows import reading_like
from fastforest._sources.sklearn.trees import is_plain_tree, member_schema, read_tree


def from_classifier(model: Any) -> Plan:
    classes, n_classes = np.array(model.classes_), int(model.n_classes_)
    if n_classes < 2 or getattr(model, "algorithm", None) == "SAMME.R":
        cause = "one class" if n_classes < 2 else "algorithm='SAMME.R'"
        raise TypeError(f"{type(model).__name__} with {cause} is not a supported model")
    estimators = [predicting_step(estimator) for estimator in model.estimators_]
    weights = model.estimator_weights_[: len(estimators)]
    if all(map(is_plain_tree, estimators)):
        trees = [
            read_tree(tree, _votes(tree, classes, weight)[tree.tree_.value[:, 0].argmax(axis=1)])
            for tree, weight in zip(estimators, weights, strict=True)
        ]
        schema, scoring = member_schema(model, allow_nan=False), Scoring(n_outputs=n_classes)
        plans, terms = [build_plan(trees, schema, scoring, Task())], [Term(0, "raw")]
    else:
        members = members_of(estimators)
        plans = [reading_like(model, member.plan, allow_nan=False) for member in members]
        terms = [
            member.answer("labels").then("look_up", n_classes, _votes(tree, classes, weight)).term
            for member, tree, weight in zip(members, estimators, weights, strict=True)
        ]

    divide = operation("divide", model.estimator_weights_.sum())
    raw = Formula(terms=tuple(terms), combine="sum", operations=(divide,), row_shape=(n_classes,))
    opposite = operation("multiply", [-1, 1])
    if n_classes == 2:
        raw = followed_by(raw, opposite, operation("row_sum"), row_shape=())
        logits = [operation("select", [0, 0]), opposite, operation("divide", 2)]
        labels = followed_by(raw, operation("above", 0), row_shape=())
    else:
        logits, labels = [operation("divide", n_classes - 1)], most_probable(raw)
    prediction = followed_by(raw, *logits, operation("softmax_by_column"), row_shape=(n_classes,))
    head: Any = {"raw": raw, "prediction": prediction, "labels": labels}
    return Plan.of_members(tuple(plans), head, Task(kind="classification", classes=(classes,)))


def from_regressor(model: Any) -> Plan:
    estimators = model.estimators_
    median = operation("weighted_median", model.estimator_weights_[: len(estimators)])
    if all(map(is_plain_tree, estimators)):
        # Each tree has an output of its own. Adding to -0.0 changes no number.
        count = len(estimators)
        plan = build_plan(
            list(map(read_tree, estimators)),
            member_schema(model, allow_nan=False),
            Scoring(n_outputs=count, base=(-0.0,) * count),
            Task(),
            tree_outputs=np.arange(count),
        )
        return Plan.of_members((plan,), {"prediction": Formula(terms=(Term(0, "raw", (median,)),))})
    members = members_of(estimators)
    answers = [member.answer("prediction") for member in members]
    formula = Formula(
        terms=tuple(a.term for a in answers), operations=(median,), dtype=answers[0].dtype
    )
    plans = tuple(reading_like(model, member.plan, allow_nan=False) for member in members)
    return Plan.of_members(plans, {"prediction": formula})


def _votes(estimator: Any, classes: NDArray[Any], weight: float) -> NDArray[np.float64]:
    """Return what each class of `estimator` adds to each of the model's `classes`."""
    wins = np.asarray(estimator.classes_)[:, None] == classes
    return np.where(wins, weight, -1 / (len(classes) - 1) * weight)
