"""`Service`: the answers of one model to `/predict` and `/explain`."""

import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model.head import Formula, Operation
from fastforest._predictor import Predictor, model_of
from fastforest._runtime import AnswerColumns, InputFeatures, Model, obstacle_to_probabilities
from fastforest._serving.batching import Batcher
from fastforest._serving.json_bodies import decode, encodable, encode, plain_values
from fastforest._serving.limits import check_value_count

# A higher raw score never has a lower probability under these links.
_RISING_LINKS = ("sigmoid", "softmax", "numpy_softmax", "numpy_softmax_by_column")


class Service:
    """Takes and returns bodies. Data that the model refuses raise a TypeError or a ValueError."""

    def __init__(self, predictor: Predictor, name: str) -> None:
        model = model_of(predictor)
        model.build_tables()
        self.name, self.inputs, self._predictor = name, InputFeatures.of(model), predictor
        has_probabilities = obstacle_to_probabilities(model) is None
        self._columns = AnswerColumns(model, probabilities=has_probabilities)
        self.example = self._columns.example
        """One row with the names and dtypes of the answer's columns."""
        self._keys = [feature.name for feature in self.inputs.features]
        self._names = list(self.example)
        # Finding a label by its own scorer would take as long again as the probabilities do.
        labels, score = _labels_by_probability(model) if has_probabilities else None, None
        if labels or model.task.kind == "regression":
            scorer = model.scorer("probabilities" if labels else "prediction")
            score = getattr(scorer, "try_native", scorer)
        self.batcher = Batcher(score, self._names, labels or ())
        """Gives the answers of `predict` to single records, faster."""

    def predict(self, body: bytes) -> bytes:
        """Return the columns of the answer, each as a list."""
        X, n_rows = self._rows(decode(body))
        return encode({name: encodable(own) for name, own in self.columns(X, n_rows).items()})

    def explain(self, body: bytes) -> bytes:
        """Return the SHAP values, shaped as `Predictor.shap_values` shapes them."""
        X, n_rows = self._rows(decode(body))
        expected = np.asarray(self._predictor.expected_value)
        check_value_count(n_rows * len(self._keys) * expected.size, "the answer")
        values = encodable(self._predictor.shap_values(X)) if n_rows else []
        return encode(
            {"features": self._keys, "expected_value": expected.tolist(), "shap_values": values}
        )

    def columns(self, X: Any, n_rows: int) -> dict[str, NDArray[Any]]:
        """Return an array for each column of the answer."""
        if not n_rows:
            return {name: column[:0] for name, column in self.example.items()}
        check_value_count(n_rows * len(self._names), "the answer")
        return self._columns(X)

    def by_position(self, columns: Sequence[Any] | NDArray[Any]) -> dict[Any, Any]:
        """Return columns in the model's order as a dict, in which no value is taken for a code."""
        width, needed = len(columns), len(self._keys)
        if width < needed or (width > needed and not self.inputs.open_width):
            raise ValueError(f"a row has {width} values, but the model has {needed} features")
        return dict(zip(self._keys, columns, strict=False))

    def _rows(self, data: Any) -> tuple[Any, int]:
        """Return a body's data as the scorers take them, and at most how many rows they have."""
        if type(data) is dict:
            lengths = [len(value) for value in data.values() if type(value) is list]
            return data, max([1, *lengths])
        if type(data) is not list or (data and type(data[0]) not in (dict, list)):
            raise TypeError(
                "expected a record, which is an object with a key for each feature, or a list of "
                f"records, not {reprlib.repr(data)}"
            )
        if not data or type(data[0]) is dict:
            return data, len(data)
        for number, row in enumerate(data):
            if type(row) is not list or len(row) != len(data[0]):
                raise ValueError(f"row {number} is not a list of {len(data[0])} values like row 0")
        places = self.by_position(range(len(data[0])))
        return {key: [row[place] for row in data] for key, place in places.items()}, len(data)


def _labels_by_probability(model: Model) -> list[Any] | None:
    """Return the label of each probability, if a row's probabilities tell its label."""
    task = model.task
    if len(task.classes) > 1 or any(classes.ndim > 1 for classes in task.classes):
        return None
    if not _highest_probability_wins(model):
        return None
    width = model.scorer("probabilities").example.size
    labels = plain_values(task.classes[0] if task.classes else np.arange(width))
    return labels if len(set(map(str, labels))) == len(labels) == width > 1 else None


def _highest_probability_wins(model: Model) -> bool:
    """Say whether a class whose probability is above all the others is always the label."""
    if model.members:
        scores, labels = model.plan.head["prediction"], model.plan.head["labels"]
        return _spelled(labels) == [*_spelled(scores), ("argmax", "float64", [])]
    rule, link = model.task.label_rule, model.forest.scoring.link
    if rule == "probability":
        return link != "argmax"
    return rule in ("raw_above_zero", "raw_from_zero") and link in _RISING_LINKS


def _spelled(formula: Formula) -> list[Any]:
    """Return a formula as a list that can be compared, and that ends with its operations."""

    def spell(operations: Sequence[Operation]) -> list[Any]:
        return [(op.name, op.dtype, [own.tobytes() for own in op.constants]) for op in operations]

    terms = [(term.member, term.output, spell(term.operations)) for term in formula.terms]
    return [terms, formula.combine, formula.sum_dtype, *spell(formula.operations)]
