"""Joins the parts of a CatBoost model into a `Plan`."""

import numpy as np

from fastforest._model import Conversion, Plan, Schema, Scoring, Task, ValueRules, build_plan
from fastforest._model.checks import require
from fastforest._model.limits import check_limit
from fastforest._sources.catboost.cbm import read_cbm
from fastforest._sources.catboost.document import CatFeature, Document, FloatFeature
from fastforest._sources.catboost.export import read_export
from fastforest._sources.catboost.outputs import Outputs, read_outputs
from fastforest._sources.catboost.statistics import DerivedTests, build_lookups
from fastforest._sources.catboost.trees import Tests, source_trees

CONVERSION = Conversion(allow_empty=True, columns_by_name=True, arrays_hold_codes=False)


def from_cbm(content: bytes, *, classifies: bool = False, link: str | None = None) -> Plan:
    """Convert a .cbm file. With a `link`, that replaces the one that suits the model's loss."""
    # Damaged numbers overflow, and a statistic with no prior is 0 / 0.
    with np.errstate(all="ignore"):
        return _to_plan(read_cbm(content), classifies, link)


def from_json(text: bytes) -> Plan:
    """Convert a JSON export in UTF-8."""
    with np.errstate(all="ignore"):
        return _to_plan(read_export(text), False, None)


def _to_plan(document: Document, classifies: bool, link: str | None) -> Plan:
    trees, schema = document.trees, _schema(document)
    require(trees.n_outputs >= 1, "it has no outputs")
    check_limit("outputs", trees.n_outputs)
    outputs = read_outputs(document.metadata, trees.n_outputs, classifies=classifies)
    check_limit("outputs", outputs.n_outputs)
    n_leaves = len(trees.leaf_values) // trees.n_outputs
    check_limit("leaf values of unseen classes", n_leaves * (outputs.n_outputs - trees.n_outputs))
    lookups, derived = build_lookups(document)
    tests = _tests(document, derived, schema.n_features)
    batches, ids = source_trees(trees, tests, outputs.places, outputs.n_outputs)
    scoring = _scoring(document, outputs, link or outputs.link)
    task = Task() if link else outputs.task
    return build_plan(batches, schema, scoring, task, node_ids=ids, lookups=lookups)


def _schema(document: Document) -> Schema:
    features: list[FloatFeature | CatFeature] = [*document.floats.values(), *document.cats.values()]
    names = {feature.column: feature.name for feature in features}
    require(names, "it has no features")
    require(len(names) == len(features) and min(names) >= 0, "a feature has no column of its own")
    n_features = max(names) + 1
    check_limit("features", n_features)
    named = None
    if any(names.values()):
        check_limit("dropped features", n_features - len(names))
        names = {column: name or str(column) for column, name in names.items()}
        # `drop_unused_features` leaves gaps.
        named = tuple(names.get(column, "") for column in range(n_features))
    return Schema(
        values=ValueRules(n_features=n_features, dtype="float32"),
        conversion=CONVERSION,
        feature_names=named,
        hashed_features=tuple(sorted(feature.column for feature in document.cats.values())),
    )


def _tests(document: Document, derived: DerivedTests, n_features: int) -> Tests:
    floats = document.floats.values()
    counts = np.array([len(feature.borders) for feature in floats], np.int64)
    columns = np.array([feature.column for feature in floats], np.int64).repeat(counts)
    nan_is_highest = np.array([feature.nan_is_highest for feature in floats], bool).repeat(counts)
    borders = np.concatenate([np.empty(0), *(feature.borders for feature in floats)])
    require(not np.isnan(borders).any(), "a border is not a number")
    return Tests(
        features=np.append(columns, n_features + derived.columns),
        thresholds=np.append(borders, derived.thresholds),
        missing_left=np.append(
            ~nan_is_highest | (borders == np.inf), np.ones(len(derived.columns), bool)
        ),
    )


def _scoring(document: Document, outputs: Outputs, link: str) -> Scoring:
    require(len(document.biases) in (1, len(outputs.places)), "it needs one bias per output")
    require(
        np.isfinite([document.scale, *document.biases]).all(), "its scale or bias is not finite"
    )
    # A range of trees that does not start at the first gets no bias.
    base, later_base = np.full((2, outputs.n_outputs), -np.inf)
    base[outputs.places], later_base[outputs.places] = document.biases, 0
    return Scoring(
        n_outputs=outputs.n_outputs,
        scale=document.scale,
        base=tuple(base.tolist()),
        later_base=tuple(later_base.tolist()),
        base_last=True,
        link=link,
    )
