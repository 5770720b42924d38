"""The table from the file's keys to the fields of a plan.

Keys and their defaults are the format, and never change; fields may be renamed at will. A rule at
its default is left out, and a key that a reader does not know is refused. So an older release
opens just the files that it can get right.
"""

import math
from dataclasses import MISSING
from typing import Any, NamedTuple

from fastforest._model import Conversion, Schema, Scoring, Task, ValueRules


class Key(NamedTuple):
    """The field that a key of the description stands for."""

    record: type
    field: str
    default: object = MISSING


Keys = dict[str, Key]

VALUES: Keys = {
    "n_features": Key(ValueRules, "n_features"),
    "dtype": Key(ValueRules, "dtype"),
    "allow_nan": Key(ValueRules, "allow_nan", True),
    "allow_infinity": Key(ValueRules, "allow_infinity", True),
    "missing_value": Key(ValueRules, "missing_value", math.nan),
    "zero_band": Key(ValueRules, "zero_band", 0.0),
    "category_rounding": Key(ValueRules, "category_rounding", "none"),
}
INPUTS: Keys = VALUES | {
    "integers_as_float32": Key(Conversion, "integers_as_float32", False),
    "objects_as_float64": Key(Conversion, "objects_as_float64", False),
    "allow_empty": Key(Conversion, "allow_empty", False),
    "sparse": Key(Conversion, "sparse", "zero"),
    "sparse_nan_goes_right": Key(Conversion, "sparse_nan_goes_right", False),
    "unchecked_nan_is_missing": Key(Conversion, "unchecked_nan_is_missing", False),
    "underscored_names": Key(Conversion, "underscored_names", False),
    "columns_by_name": Key(Conversion, "columns_by_name", False),
    "open_width": Key(Conversion, "open_width", False),
    "arrays_hold_codes": Key(Conversion, "arrays_hold_codes", True),
    "check_array": Key(Conversion, "check_array"),
    "takes_frame_codes": Key(Conversion, "takes_frame_codes"),
    "feature_names": Key(Schema, "feature_names", None),
    "ordered_categories": Key(Schema, "ordered_categories", None),
    "feature_categories": Key(Schema, "feature_categories", ()),
    "category_features": Key(Schema, "category_features", None),
    "numeric_categories": Key(Schema, "numeric_categories", ()),
    "garbled_categories": Key(Schema, "garbled_categories", ()),
    "lost_categories": Key(Schema, "lost_categories", ()),
    "hashed_features": Key(Schema, "hashed_features", ()),
    "unseen_category": Key(Schema, "unseen_category", "missing"),
}
HINTS = ("category_features", "numeric_categories", "garbled_categories")
"""Keys of `INPUTS` without which every answer is still right, though more data are refused.

A bare model has them in `tuned`, the one part that the first release passes over.
"""
SCORING: Keys = {
    "n_outputs": Key(Scoring, "n_outputs"),
    "dtype": Key(Scoring, "dtype", "float64"),
    "aggregate": Key(Scoring, "aggregate", "sum"),
    "raw_is_undivided": Key(Scoring, "raw_is_undivided", False),
    "scale": Key(Scoring, "scale", 1.0),
    "base": Key(Scoring, "base", None),
    "later_base": Key(Scoring, "later_base", None),
    "base_last": Key(Scoring, "base_last", False),
    "base_of_rows": Key(Scoring, "base_of_rows", None),
    "link": Key(Scoring, "link", "identity"),
    "link_scale": Key(Scoring, "link_scale", 1.0),
    "best_iteration": Key(Scoring, "best_iteration", None),
    "keep_output_axis": Key(Scoring, "keep_output_axis", False),
}
TASK: Keys = {
    "kind": Key(Task, "kind", "regression"),
    "classes": Key(Task, "classes", ()),
    "label_rule": Key(Task, "label_rule", "probability"),
    "label_output": Key(Task, "label_output", 0),
    "label_threshold": Key(Task, "label_threshold", 0.0),
    "both_probabilities": Key(Task, "both_probabilities", False),
    "outlier_offset": Key(Task, "outlier_offset", 0.0),
}

# The names of arrays, each with its field of `Forest`, `LinearLeaves` or `Lookups`.
FOREST_ARRAYS = {
    "column_features": "column_features",
    "column_readings": "column_readings",
    "nodes": "nodes",
    "node_starts": "node_starts",
    "tree_outputs": "tree_outputs",
    "iteration_starts": "iteration_starts",
    "leaf_values": "leaf_values",
    "leaf_ids": "leaf_ids",
    "leaf_weights": "leaf_weights",
    "category_starts": "category_starts",
    "category_values": "category_values",
    "category_sets": "category_sets",
}
OPTIONAL_ARRAYS = ("leaf_weights",)
LINEAR_ARRAYS = {
    "linear.constants": "constants",
    "linear.starts": "starts",
    "linear.columns": "columns",
    "linear.coefficients": "coefficients",
}
LOOKUP_ARRAYS = {
    "lookups.term_starts": "term_starts",
    "lookups.term_features": "term_features",
    "lookups.term_kinds": "term_kinds",
    "lookups.term_operands": "term_operands",
    "lookups.term_weights": "term_weights",
    "lookups.key_starts": "key_starts",
    "lookups.keys": "keys",
    "lookups.column_starts": "column_starts",
    "lookups.lines": "lines",
}


def implied_inputs(written: dict[str, Any]) -> dict[str, bool]:
    """Return the defaults of the keys of `inputs` that follow from its other keys."""
    own_readers = written.get("own_readers") or written.get("integers_as_float32")
    return {
        "check_array": not (own_readers or written.get("sparse") == "missing"),
        "takes_frame_codes": written.get("category_rounding", "none") != "none",
    }
