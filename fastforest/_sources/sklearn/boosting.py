"""GradientBoosting."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor

from fastforest._model import Plan, Scoring, build_plan
from fastforest._sources.sklearn import private
from fastforest._sources.sklearn.links import link_of
from fastforest._sources.sklearn.trees import read_tree, task_of, tree_schema


def convert(model: Any) -> Plan:
    n_stages, n_outputs = model.estimators_.shape
    trees = [
        read_tree(tree, model.learning_rate * tree.tree_.value) for tree in model.estimators_.flat
    ]
    link, scale = link_of(model, "numpy_softmax") if is_classifier(model) else ("identity", 1.0)
    base, base_of_rows = _start(model)
    return build_plan(
        trees,
        tree_schema(model, allow_nan=False),
        Scoring(
            n_outputs=n_outputs, base=base, base_of_rows=base_of_rows, link=link, link_scale=scale
        ),
        task_of(model, label_rule="raw_from_zero", both_probabilities=True),
        tree_outputs=np.tile(np.arange(n_outputs), n_stages),
        iteration_starts=np.arange(n_stages + 1) * n_outputs,
    )


def _start(model: Any) -> tuple[tuple[float, ...] | None, private.InitialScores | None]:
    """The base where it is the same for every row, or else what computes it."""
    init = model.init_
    if isinstance(init, str):
        return None, None
    initial_scores = private.InitialScores(model)
    if type(init) in (DummyClassifier, DummyRegressor) and init.strategy != "stratified":
        any_row = np.zeros((1, model.n_features_in_))
        return tuple(initial_scores(any_row)[0].tolist()), None
    return None, initial_scores
