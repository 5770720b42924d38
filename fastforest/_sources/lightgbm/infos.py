"""Reads what a model text says about the values that its features had in training."""

import math
import re
import warnings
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
    infos = _infos(sections)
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


def warn_of_rounded_frames(sections: Sections) -> None:
    """Warn of a model from before LightGBM 4 that may have seen large integers as float32."""
    if not re.search(rb"\nversion=v[23]\b", sections.text[: sections.trees_start]):
        return
    bounds = [number for info in _infos(sections) for number in _numbers(info)]
    if all(map(float.is_integer, bounds)) and max(map(abs, bounds), default=0) >= 2**24:
        warnings.warn(
            "This model is from before LightGBM 4, which rounded a pandas frame of only integers "
            "to float32. fastforest keeps integers above 2**24 exact, as LightGBM 4 does. For the "
            "old answers, pass X.astype('float32').",
            stacklevel=2,
        )


def _infos(sections: Sections) -> list[bytes]:
    found = re.search(rb"\nfeature_infos=(.*)", sections.text[: sections.trees_start])
    return found[1].split() if found else []


def _numbers(info: bytes) -> list[float]:
    """Return the ends of a range `[0:4]`, the items of a list `-1:0:2`, or nothing for `none`."""
    try:
        return [float(number) for number in info.strip(b"[]").split(b":")]
    except ValueError:
        return []


def _codes_needed(info: bytes) -> float:
    """Return how many codes cover a feature's values. In a list, -1 stands for a missing one."""
    numbers, lowest = _numbers(info), 0 if info.startswith(b"[") else -1
    are_codes = all(number >= lowest and number.is_integer() for number in numbers)
    return max(numbers, default=-1) + 1 if are_codes else math.inf
