"""What a CatBoost model's scores mean: its loss, its classes and its threshold."""

import math
import reprlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastforest._model import Task
from fastforest._model.checks import check_indices, require
from fastforest._model.limits import check_limit
from fastforest._sources.catboost.document import settings_of

_BINARY = ("Logloss", "CrossEntropy", "Focal")
_MULTILABEL = ("MultiLogloss", "MultiCrossEntropy")
_MULTICLASS = ("MultiClass", "MultiClassOneVsAll")
_LABEL_TYPES: dict[str, tuple[type[Any], tuple[type, ...]]] = {
    "Integer": (np.int64, (int,)),
    "Float": (np.float64, (int, float)),
    "Boolean": (np.bool_, (bool,)),
    "String": (np.object_, (str,)),
}
_REGRESSION_LINKS = {
    "Poisson": "table_exp",
    "Tweedie": "table_exp",
    "RMSEWithUncertainty": "mean_and_variance",
}


class Outputs(NamedTuple):
    """The columns of a model's answer."""

    loss: str
    n_outputs: int
    places: NDArray[np.int64]
    """The column of each of a leaf's values. A class that training never saw has none."""
    task: Task

    @property
    def probability_link(self) -> str:
        """The link of the prediction type "Probability"."""
        is_separate = self.n_outputs == 1 or self.loss in (*_MULTILABEL, "MultiClassOneVsAll")
        return "sigmoid" if is_separate else "table_softmax"

    @property
    def link(self) -> str:
        """The link that suits the loss."""
        if self.task.kind == "classification":
            return self.probability_link
        return _REGRESSION_LINKS.get(self.loss, "identity")


def read_outputs(metadata: dict[str, Any], width: int, *, classifies: bool = False) -> Outputs:
    """Describe a model with `width` values in a leaf. One that `classifies` may have any loss."""
    loss = loss_of(metadata)
    settings = settings_of(metadata, "class_params") or settings_of(metadata, "multiclass_params")
    places = np.arange(width)
    require(loss != "RMSEWithUncertainty" or width == 2, f"{loss} needs two outputs")
    if not (classifies or settings or loss in _BINARY + _MULTILABEL + _MULTICLASS):
        return Outputs(loss, width, places, Task())
    n_outputs = width
    if loss in _MULTILABEL:
        classes = np.tile(np.array([0, 1], np.int64), (width, 1))
    else:
        classes, labels = _classes(settings, metadata, max(width, 2))
        if width > 1:
            n_outputs, places = len(classes), labels
        else:
            classes = classes[labels]
    by_threshold = loss in _MULTILABEL or width == 1
    task = Task(
        kind="classification",
        classes=(classes,),
        label_rule="raw_above_threshold" if by_threshold else "raw_above_zero",
        label_threshold=_threshold(metadata) if by_threshold else 0.0,
        both_probabilities=width == 1,
    )
    return Outputs(loss, n_outputs, places, task)


def loss_of(metadata: dict[str, Any]) -> str:
    """Return the name of the loss, or "" if there is none. A sum of models has no parameters."""
    match settings_of(metadata, "loss_function") or settings_of(metadata, "params"):
        case {"type": str(loss)} | {"loss_function": {"type": str(loss)}}:
            return loss
    return ""


def _classes(
    settings: dict[str, Any], metadata: dict[str, Any], n_trained: int
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Return all the declared classes, and the places among them of those that were trained."""
    names, count = settings.get("class_names") or [], settings.get("classes_count", 0)
    labels = settings.get("class_to_label", list(range(n_trained)))
    if not settings:
        match settings_of(metadata, "params"):
            case {"data_processing_options": {"class_names": list(listed)}}:
                names = listed
    require(
        isinstance(names, list)
        and isinstance(count, int)
        and isinstance(labels, list)
        and all(isinstance(label, int | float) and 0 <= label < 2**31 for label in labels)
        and len(set(map(int, labels))) == len(labels) == n_trained,
        "its classes do not match its outputs",
    )
    places = np.array(labels, np.int64)
    if not names:
        check_limit("outputs", count)
        if count <= 0:
            return places, np.arange(n_trained)
        names = list(range(count))
    check_indices("a class", places, len(names))
    return _typed(names, settings.get("class_label_type")), places


def _typed(names: list[Any], stated: object) -> NDArray[Any]:
    """Return the labels in their type, which old models do not state."""
    for name, (dtype, kinds) in _LABEL_TYPES.items():
        if stated in (None, name) and all(type(label) in kinds for label in names):
            try:
                return np.array(names, dtype)
            except OverflowError:
                break
    raise ValueError(f"invalid model: its class labels are not all of type {reprlib.repr(stated)}")


def _threshold(metadata: dict[str, Any]) -> float:
    """Return the raw score above which a row gets the second class."""
    try:
        probability = float(metadata.get("binclass_probability_threshold", 0.5))
    except (TypeError, ValueError, OverflowError):
        probability = math.nan
    require(0 <= probability <= 1, "its probability threshold is not between 0 and 1")
    if probability in (0, 1):
        return math.copysign(math.inf, probability - 0.5)
    return 0.0 - math.log(1 / probability - 1)
