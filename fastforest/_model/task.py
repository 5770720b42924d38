"""What a model's outputs mean, stated as data."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fastforest._model.checks import check_choices, require
from fastforest._model.immutable import Immutable


class Task(Immutable, kw_only=True):
    """How scores become labels."""

    kind: Literal["regression", "classification", "outlier"] = "regression"
    classes: tuple[NDArray[Any], ...] = ()
    """The labels of each target. Several targets share the outputs in equal, padded runs."""
    label_rule: Literal[
        "probability", "raw_above_zero", "raw_from_zero", "raw_above_threshold", "raw_of_voted"
    ] = "probability"
    """The first highest probability wins, or the first highest raw score.

    A lone raw score gives the second class when it is `> 0`, or when it is `>= 0`.
    `raw_above_threshold` gives it when raw score `label_output` is above `label_threshold`.
    `raw_of_voted` passes over negative zero, the sum of a class that no leaf voted for.
    """
    label_output: int = 0
    label_threshold: float = 0.0
    both_probabilities: bool = False
    """`Predictor.predict` gives a lone probability p as `[1 - p, p]`."""
    outlier_offset: float = 0.0
    """A row is an outlier when its score is below this."""

    def check_fits(self, n_outputs: int) -> None:
        """Raise a ValueError unless the task can label that many scores."""
        check_choices(self)
        require(self.kind != "outlier" or n_outputs == 1, "an outlier score has one output")
        require(
            0 <= self.label_output < n_outputs, "its labels go by an output that does not exist"
        )
        # One target may have fewer classes than outputs: LightGBM lets num_class be too high.
        counts = [len(classes) for classes in self.classes]
        require(
            all(counts)
            and (len(counts) < 2 or len(counts) * max(counts) == n_outputs)
            and all(
                classes.ndim == 1 or (len(counts) == 1 and classes.shape == (n_outputs, 2))
                for classes in self.classes
            ),
            f"its classes do not match its {n_outputs} outputs",
        )

    def winners(self, scores: NDArray[Any]) -> NDArray[np.intp]:
        """Return each row's place in the classes of one target, from the scores of `label_rule`."""
        rule = self.label_rule
        if scores.ndim == 2 and rule != "raw_above_threshold":
            if rule == "raw_of_voted":
                scores = np.where((scores == 0) & np.signbit(scores), -np.inf, scores)
            highest: NDArray[np.intp] = scores.argmax(axis=1)
            return highest
        score = scores if scores.ndim == 1 else scores[:, self.label_output]
        is_second = score >= 0 if rule == "raw_from_zero" else score > self.label_threshold
        return is_second.astype(np.intp)
