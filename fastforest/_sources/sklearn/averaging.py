"""Single trees, random forests and bagging: the answer is the mean of the leaves."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from fastforest._model import Plan, Scoring, SourceTrees, build_plan
from fastforest._sources import supported_source
from fastforest._sources.sklearn import private
from fastforest._sources.sklearn.categories import categories_of_trees, with_category_splits
from fastforest._sources.sklearn.trees import TREES, read_tree, task_of, tree_schema
from fastforest._sources.subclasses import refuse_overrides


def from_tree(model: Any) -> Plan:
    tree = read_tree(model)
    n_outputs = tree.value.shape[1]
    # Adding to -0.0 changes no number, whereas 0.0 + -0.0 loses the sign.
    base = (-0.0,) * n_outputs
    scoring = Scoring(n_outputs=n_outputs, base=base, keep_output_axis=is_classifier(model))
    return _build(model, [model], [tree], scoring)


def from_forest(model: Any) -> Plan:
    return _average(model, [read_tree(tree) for tree in model.estimators_], len(model.estimators_))


def from_bagging(model: Any) -> Plan:
    # Unlike a forest, bagging goes by `n_estimators` even if that was changed after fitting.
    count, estimators = model.n_estimators, list(map(predicting_step, model.estimators_))
    if any(categories_of_trees(tree) for tree in estimators):
        raise ValueError(
            f"{type(model).__name__} over trees with categorical_features is not supported, since "
            "each tree codes the categories in its own way; a random forest is"
        )
    members = zip(estimators[:count], model.estimators_features_, strict=False)
    trees = [read_tree(tree, _bagged_values(model, tree), features) for tree, features in members]
    return _average(model, trees, count)


def bags_plain_trees(model: Any) -> bool:
    """Say whether a bagging model, fitted or not, is made of decision trees of its own kind."""
    member = predicting_step(getattr(model, "estimator_", model.estimator))
    if member is None:
        return True
    supported_source(member)
    if isinstance(member, TREES):
        refuse_overrides(member, private.PREDICTING, "sklearn")
    return isinstance(member, TREES) and is_classifier(member) == is_classifier(model)


def predicting_step(member: Any) -> Any:
    """Return the last step of a pipeline whose other steps only resample, or else `member`."""
    steps = [step for _, step in getattr(member, "steps", ())]
    only_resamples = steps and all(hasattr(step, "fit_resample") for step in steps[:-1])
    return steps[-1] if only_resamples else member


def _bagged_values(model: Any, tree: Any) -> NDArray[np.float64] | None:
    """Class fractions with a column for each of the model's classes, if the tree missed some."""
    if not is_classifier(model) or tree.n_classes_ == model.n_classes_:
        return None
    values = np.zeros((tree.tree_.node_count, model.n_classes_))
    values[:, tree.classes_] = tree.tree_.value[:, 0]
    return values


def _average(model: Any, trees: list[SourceTrees], divisor: int) -> Plan:
    if not trees:
        raise ValueError(f"this {type(model).__name__} has no trees")
    n_outputs = trees[0].value.shape[1]
    scoring = Scoring(n_outputs=n_outputs, aggregate="mean", keep_output_axis=is_classifier(model))
    iteration_starts = np.minimum(np.arange(divisor + 1), len(trees))
    return _build(
        model, list(map(predicting_step, model.estimators_)), trees, scoring, iteration_starts
    )


def _build(
    model: Any,
    estimators: list[Any],
    trees: list[SourceTrees],
    scoring: Scoring,
    iteration_starts: NDArray[np.int64] | None = None,
) -> Plan:
    schema, sets = tree_schema(model, allow_nan=private.accepts_nan(estimators[0])), None
    if categories := categories_of_trees(model):
        # Numbers too are matched before the kernels, which would round them to float32 first.
        schema = dataclasses.replace(
            schema.with_conversion(sparse="refuse", arrays_hold_codes=False),
            feature_categories=tuple(categories.items()),
        )
        n_codes = np.array([len(categories.get(f, ())) for f in range(schema.n_features)])
        trees, sets = with_category_splits(trees, estimators, n_codes)
    task = task_of(model)
    return build_plan(trees, schema, scoring, task, iteration_starts=iteration_starts, sets=sets)
