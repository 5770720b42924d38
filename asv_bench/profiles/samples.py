"""Reads the samples back from a flame graph, and says what each was doing."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from xml.etree import ElementTree

_SVG, _INFERNO = "{http://www.w3.org/2000/svg}", "{http://github.com/jonhoo/inferno}"

DISPATCH, CHECKS, WALKING = "joblib dispatch", "input checks", "walking trees"
UNNAMED, OTHER = "unnamed native code", "other"
ACTIVITIES = (DISPATCH, CHECKS, WALKING, UNNAMED, OTHER)
_RULES = (
    (CHECKS, r"sklearn/utils/validation\.py|_validate_X_predict|_support_missing_values"),
    (CHECKS, r"fastforest/_inputs/|has_refused_value"),
    (WALKING, r"sklearn/tree/_tree\.|fastforest::"),
    (UNNAMED, r"onnxruntime_pybind11_state"),
    (OTHER, r"_accumulate_prediction"),  # the job that joblib runs, and so no longer dispatch
    (DISPATCH, r"joblib/|sklearn/utils/parallel\.py"),
)
"""The first pattern that is found anywhere in a sample's stack decides."""


def _read_stacks(svg: Path) -> list[str]:
    """Each sample's frames, one to a line."""
    frames = defaultdict(list)
    for group in ElementTree.parse(svg).iter(f"{_SVG}g"):
        title, box = group.findtext(f"{_SVG}title"), group.find(f"{_SVG}rect")
        if title and box is not None:
            first, count = (int(box.attrib[f"{_INFERNO}{name}"]) for name in "xw")
            for sample in range(first, first + count):
                frames[sample].append(title)
    return ["\n".join(stack) for stack in frames.values()]


def count_activities(svg: Path) -> Counter[str]:
    return Counter(
        next((activity for activity, pattern in _RULES if re.search(pattern, stack)), OTHER)
        for stack in _read_stacks(svg)
        if "_keep_calling" in stack  # and not starting or stopping py-spy
    )
