"""Turns scores into labels, by the rule that a `Task` states."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model import Task


def labels_of(scores: NDArray[Any], task: Task) -> NDArray[Any]:
    """Return the labels for raw scores or for probabilities, as `task.label_rule` asks."""
    if task.kind == "outlier":
        return np.where(scores - task.outlier_offset < 0, -1, 1)
    if len(task.classes) > 1:
        labels = empty_labels(len(scores), task)
        for target, part in enumerate(split_targets(scores, task)):
            labels[:, target] = task.classes[target].take(part.argmax(axis=1))
        return labels
    if _is_multilabel(task):
        threshold = 0.5 if task.label_rule == "probability" else task.label_threshold
        return np.where(scores > threshold, task.classes[0][:, 1], task.classes[0][:, 0])
    winners = task.winners(scores)
    return take_labels(task.classes[0], winners) if task.classes else winners


def take_labels(classes: NDArray[Any], winners: NDArray[np.intp]) -> NDArray[Any]:
    """Return the winners' labels. LightGBM lets a model have more outputs than classes."""
    try:
        return classes.take(winners)
    except IndexError:
        raise ValueError(
            f"a row's scores pick class {winners.max()}, but the model has labels only up to class "
            f"{len(classes) - 1}; predict gives the scores"
        ) from None


def labels_of_numbers(numbers: NDArray[Any], task: Task) -> NDArray[Any]:
    """Return the labels for numbers of classes, which have a column per target if several."""
    places, classes = numbers.astype(np.intp), task.classes
    try:
        if len(classes) == 1 and classes[0].ndim == 1:
            return classes[0].take(places)
        targets = zip(classes[0] if len(classes) == 1 else classes, places.T, strict=True)
        return np.asarray([own.take(column) for own, column in targets]).T
    except (IndexError, ValueError):
        raise ValueError("invalid model: its head gives a class that does not exist") from None


def empty_labels(n_rows: int, task: Task) -> NDArray[Any]:
    """Return an array with the shape and dtype of `labels_of`."""
    if _is_multilabel(task):
        return np.zeros((n_rows, len(task.classes[0])), task.classes[0].dtype)
    shape = (n_rows, len(task.classes)) if len(task.classes) > 1 else (n_rows,)
    return np.zeros(shape, task.classes[0].dtype if task.classes else np.intp)


def split_targets(scores: NDArray[Any], task: Task) -> list[NDArray[Any]]:
    """Return each target's columns of `scores`, without the padding."""
    runs = np.split(scores, len(task.classes), axis=-1)
    return [run[..., : len(classes)] for run, classes in zip(runs, task.classes, strict=True)]


def _is_multilabel(task: Task) -> bool:
    """Say whether the classes are one table, with each output's labels for no and for yes."""
    return len(task.classes) == 1 and task.classes[0].ndim == 2
