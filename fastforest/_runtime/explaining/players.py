"""`Players`: from a forest's columns to what gets a SHAP value, and on to the user's features."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model import Plan


def origins_of(plan: Plan) -> list[tuple[int, ...]]:
    """Return, for each column of the plan's forest, the user's features that it comes from."""
    forest = plan.forests[0]
    n_inputs, derived = forest.inputs.n_features, forest.lookups.players() if forest.lookups else ()
    origins = [
        (feature,) if feature < n_inputs else derived[feature - n_inputs]
        for feature in forest.column_features.tolist()
    ]
    if plan.steps is None:
        return origins
    columns = plan.steps.players.tolist()
    return [tuple(sorted({columns[feature] for feature in origin})) for origin in origins]


class Players:
    """Columns with the same origins are one player, whose features share its value equally."""

    def __init__(self, origins: list[tuple[int, ...]]) -> None:
        numbers = {origin: number for number, origin in enumerate(sorted(set(origins)))}
        self.of_column = np.array([numbers[origin] for origin in origins], np.int32)
        shares = sorted(
            (f, number, len(origin)) for origin, number in numbers.items() for f in origin
        )
        features, self._players, self._sizes = np.array(shares, np.intp).reshape(-1, 3).T
        self.features, self._starts = np.unique(features, return_index=True)
        """The features that get a value, ascending."""
        self.are_features = bool((self._sizes == 1).all())
        """Whether each player is one feature."""

    def to_features(self, values: NDArray[np.float64]) -> NDArray[Any]:
        """Turn a last axis of players into one of `features`."""
        if self.are_features:
            return values
        return np.add.reduceat(values[..., self._players] / self._sizes, self._starts, axis=-1)
