"""Joins the parts of an XGBoost model into a `Plan`."""

import reprlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model import Plan, Schema, Scoring, Task, build_plan
from fastforest._sources.xgboost.document import Part, parse
from fastforest._sources.xgboost.features import read_schema
from fastforest._sources.xgboost.objectives import Version, read_scoring, read_task
from fastforest._sources.xgboost.trees import Trees, read_trees

_OLDEST = (1, 4)
_REFUSES_NEGATIVE_CODES_FROM = (1, 6)
_LEARNER_KEYS = (
    "attributes",
    "feature_names",
    "feature_types",
    "gradient_booster",
    "learner_model_param",
    "objective",
)
_MODEL_KEYS = (
    "cats",
    "gbtree_model_param",
    "iteration_indptr",
    "tree_info",
    "trees",
    "weight_drop",
)


class ParsedModel(NamedTuple):
    """A model that has been read, and that a wrapper's settings may still change."""

    version: Version
    schema: Schema
    scoring: Scoring
    task: Task
    trees: Trees
    iteration_starts: NDArray[np.int64]
    dart_weights: NDArray[np.float32] | None


def from_bytes(content: bytes) -> Plan:
    """Convert a model in UBJSON or in UTF-8 JSON."""
    return to_plan(read_model(content))


def read_model(content: bytes) -> ParsedModel:
    top = parse(content)
    learner, version = top.part("learner"), tuple(top.integers("version", 3).tolist())
    if "learner_train_param" in learner:
        raise ValueError("it holds the settings from save_config(); use save_model() instead")
    if version < _OLDEST:
        raise ValueError(
            f"it was written by XGBoost {'.'.join(map(str, version))}; load it in 1.4 or later, "
            "and save it again"
        )
    learner.refuse_unknown(_LEARNER_KEYS)
    booster = learner.part("gradient_booster")
    model = _tree_model(booster)
    n_trees = len(model.parts("trees", "tree"))
    scoring = read_scoring(learner, version, n_trees)
    trees = read_trees(model, scoring.n_outputs, version)
    # In 3.3 dart became a gbtree with weights, and in 3.4 those moved next to the trees.
    has_weights = "gbtree" in booster or "weight_drop" in booster
    weighted = booster if has_weights else model if "weight_drop" in model else None
    schema = read_schema(learner, model, version)
    if version < _REFUSES_NEGATIVE_CODES_FROM:
        schema = replace(schema, values=replace(schema.values, category_rounding="trunc"))
    return ParsedModel(
        version=version,
        schema=schema,
        scoring=scoring,
        task=read_task(learner, scoring),
        trees=trees,
        iteration_starts=_iteration_starts(model, n_trees, scoring.n_outputs),
        dart_weights=None if weighted is None else weighted.floats("weight_drop", n_trees),
    )


# A damaged file's numbers may overflow or be signalling NaN, which is no cause for a warning.
@np.errstate(all="ignore")
def to_plan(model: ParsedModel) -> Plan:
    trees = model.trees
    if model.dart_weights is not None:
        trees = trees.with_values(trees.nodes.value * trees.per_node(model.dart_weights))
    return build_plan(
        [trees.nodes],
        model.schema,
        model.scoring,
        model.task,
        tree_outputs=trees.outputs,
        iteration_starts=model.iteration_starts,
        sets=trees.sets,
    )


def _tree_model(booster: Part) -> Part:
    name = booster.text("name")
    if name == "dart":
        booster.refuse_unknown(("gbtree", "name", "weight_drop"))
        booster = booster.part("gbtree")
        booster.refuse_unknown(("model", "name"))
    elif name == "gbtree":
        booster.refuse_unknown(("model", "name", "weight_drop"))
    else:
        raise ValueError(f"the booster {reprlib.repr(name)} is not supported, only gbtree and dart")
    model = booster.part("model")
    model.refuse_unknown(_MODEL_KEYS)
    return model


def _iteration_starts(model: Part, n_trees: int, n_outputs: int) -> NDArray[np.int64]:
    if "iteration_indptr" in model:
        return model.integers("iteration_indptr")
    per_iteration = n_outputs * model.part("gbtree_model_param").count("num_parallel_tree", 1)
    if per_iteration == 0 or n_trees % per_iteration:
        raise model.fault("trees", f"does not make whole iterations of {per_iteration}")
    return np.array(range(0, n_trees + 1, per_iteration))
