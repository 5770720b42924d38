"""Notes which features own the lists of categories, where the text shows more than the trees."""

import math
import re
from dataclasses import replace

import numpy as np

from fastforest._model import Plan
from fastforest._model.placing import Traces, place_lists, traces_in
from fastforest._sources.lightgbm.sections import Sections


def with_category_features(plan: Plan, sections: Sections) -> Plan:
    """Return `plan` with what `feature_infos` and `categorical_feature` add to its splits."""
    schema, forest = plan.schema, plan.forest
    if not schema.ordered_categories:
        return plan
    by_splits = traces_in(forest)
    n_codes, is_categorical = by_splits.n_codes, by_splits.is_categorical.copy()
    found = re.search(rb"\nfeature_infos=(.*)", sections.text[: sections.trees_start])
    infos = found[1].split() if found else []
    if len(infos) == schema.n_features:
        n_codes = np.maximum(n_codes, list(map(_codes_needed, infos)))
        is_categorical |= [not info.startswith((b"[", b"none")) for info in infos]
    footer = sections.text[sections.trees_stop :]
    if found := re.search(rb"\n\[categorical_feature: ([0-9,]+)\]", footer):
        declared = [int(index) for index in re.findall(rb"\b[0-9]{1,9}\b", found[1])]
        is_categorical |= np.isin(np.arange(schema.n_features), declared)
    features = place_lists(schema, forest, traces=Traces(n_codes, is_categorical)).features
    # Left out where it adds nothing, so that older releases can open the saved file.
    if features == place_lists(schema, forest, traces=by_splits).features:
        return plan
    return replace(plan, schema=replace(schema, category_features=features))


def _codes_needed(info: bytes) -> float:
    """Return how many codes cover a range `[0:4]`, or a list `-1:0:2` whose -1 is missing."""
    try:
        numbers = [float(number) for number in info.strip(b"[]").split(b":")]
    except ValueError:
        return 0
    lowest = 0 if info.startswith(b"[") else -1
    are_codes = all(number >= lowest and number.is_integer() for number in numbers)
    return max(numbers) + 1 if are_codes else math.inf
