"""`LinearExplainer`: SHAP values of a weighted sum of models, which are that sum of theirs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._inputs import replayable
from fastforest._model import Plan
from fastforest._runtime.explaining.explainer import Explainer
from fastforest._runtime.model import Model


class LinearExplainer(Explainer):
    """The raw score is `offset` plus, for each member, its raw score times its `weights`."""

    def __init__(
        self,
        plan: Plan,
        members: Sequence[Model],
        weights: dict[int, NDArray[np.float64]],
        offset: NDArray[np.float64],
    ) -> None:
        super().__init__(plan)
        self._terms = [(members[member], matrix) for member, matrix in weights.items()]
        self._offset = offset

    def values(self, X: Any, background: Any) -> NDArray[Any]:
        X, background = replayable(X), replayable(background)
        return self._add_up(lambda member: member.values(X, background))

    def pairs(self, X: Any) -> NDArray[Any]:
        X = replayable(X)
        return self._add_up(lambda member: member.pairs(X))

    def bases(self, background: Any) -> NDArray[np.float64]:
        parts = [member.explainer().bases(background) @ matrix for member, matrix in self._terms]
        bases: NDArray[np.float64] = np.sum([self._offset, *parts], axis=0)
        return bases

    def _add_up(self, explain: Callable[[Explainer], NDArray[Any]]) -> NDArray[Any]:
        total = None
        for member, matrix in self._terms:
            part = explain(member.explainer())
            if total is None:
                total = self.new_answer(*part.shape[:-1], self.n_outputs)
            # The bits of a matrix product would depend on the number of rows.
            for source, target in zip(*np.nonzero(matrix), strict=True):
                total[..., target] += part[..., source] * matrix[source, target]
        assert total is not None
        return total
