"""Joins the parts of a LightGBM model text into a `Plan`."""

from dataclasses import replace

import numpy as np

from fastforest._model import Conversion, Plan, Schema, Scoring, Task, ValueRules, build_plan
from fastforest._sources.lightgbm.categories import category_sets
from fastforest._sources.lightgbm.fields import read_fields
from fastforest._sources.lightgbm.infos import warn_of_rounded_frames, with_category_features
from fastforest._sources.lightgbm.objectives import read_scoring, read_task
from fastforest._sources.lightgbm.sections import Sections, read_sections
from fastforest._sources.lightgbm.trees import Shapes, linear_terms, source_trees

# LightGBM's kZeroThreshold is a float32 literal.
_ZERO_BAND = float(np.float32(1e-35))

BOOSTER_CONVERSION = Conversion(
    integers_as_float32=True, allow_empty=True, underscored_names=True, takes_frame_codes=True
)
# The wrappers also pass arrays through scikit-learn's checks.
WRAPPER_CONVERSION = replace(BOOSTER_CONVERSION, objects_as_float64=True)


def from_bytes(text: bytes) -> Plan:
    """Convert a model text in UTF-8 with Unix line ends."""
    sections = read_sections(text)
    return to_plan(sections, read_scoring(sections), read_task(sections))


def to_plan(
    sections: Sections, scoring: Scoring, task: Task, conversion: Conversion = BOOSTER_CONVERSION
) -> Plan:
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
    plan = build_plan(
        [source_trees(fields, shapes, set_of_split)],
        _schema(sections, conversion),
        scoring,
        task,
        tree_outputs=np.arange(n_trees) % per_iteration,
        iteration_starts=np.arange(0, n_trees + 1, per_iteration),
        node_ids=shapes.leaf_ids(),
        sets=sets,
        linear=linear_terms(fields, shapes),
    )
    warn_of_rounded_frames(sections)
    return with_category_features(plan, sections)


def _schema(sections: Sections, conversion: Conversion) -> Schema:
    if not sections.has_pandas_line:
        # A cut just before that line cannot be seen, and a frame's own codes would then be wrong.
        conversion = replace(conversion, takes_frame_codes=False)
    names = sections.feature_names
    automatic = all(name == f"Column_{index}" for index, name in enumerate(names))
    return Schema(
        values=ValueRules(
            n_features=len(names), dtype="float64", zero_band=_ZERO_BAND, category_rounding="trunc"
        ),
        conversion=conversion,
        feature_names=None if automatic else names,
        ordered_categories=sections.pandas_categories,
    )
