"""Joins the parts of a LightGBM model text into a `Forest`."""

import numpy as np

from fastforest._model import Forest, InputRules, Scoring, Task, build_forest
from fastforest._sources.lightgbm.categories import category_sets
from fastforest._sources.lightgbm.fields import read_fields
from fastforest._sources.lightgbm.objectives import read_scoring, read_task
from fastforest._sources.lightgbm.sections import Sections, read_sections
from fastforest._sources.lightgbm.trees import Shapes, linear_terms, source_trees

# LightGBM's kZeroThreshold is a float32 literal.
_ZERO_BAND = float(np.float32(1e-35))


def from_bytes(text: bytes) -> Forest:
    """Convert a model text in UTF-8 with Unix line ends."""
    sections = read_sections(text)
    return to_forest(sections, read_scoring(sections), read_task(sections))


def to_forest(
    sections: Sections, scoring: Scoring, task: Task, *, objects_as_float64: bool = False
) -> Forest:
    fields = read_fields(sections.text, sections.trees_start, sections.trees_stop)
    shapes = Shapes(fields)
    n_trees, per_iteration = len(shapes.n_leaves), scoring.n_outputs
    if sections.n_trees not in (None, n_trees):
        raise ValueError(
            f"invalid model: tree_sizes lists {sections.n_trees} trees, but there are {n_trees}"
        )
    if n_trees % per_iteration:
        raise ValueError(
            f"invalid model: {n_trees} trees do not make whole iterations of {per_iteration}"
        )
    sets, set_of_split = category_sets(fields, shapes)
    return build_forest(
        [source_trees(fields, shapes, set_of_split)],
        _input_rules(sections, objects_as_float64),
        scoring,
        task,
        tree_outputs=np.arange(n_trees) % per_iteration,
        iteration_starts=np.arange(0, n_trees + 1, per_iteration),
        node_ids=shapes.leaf_ids(),
        sets=sets,
        linear=linear_terms(fields, shapes),
    )


def _input_rules(sections: Sections, objects_as_float64: bool) -> InputRules:
    names = sections.feature_names
    automatic = all(name == f"Column_{index}" for index, name in enumerate(names))
    return InputRules(
        n_features=len(names),
        dtype="float64",
        integers_as_float32=True,
        objects_as_float64=objects_as_float64,
        allow_empty=True,
        zero_band=_ZERO_BAND,
        category_rounding="trunc",
        feature_names=None if automatic else names,
        underscored_names=True,
        ordered_categories=sections.pandas_categories,
    )
