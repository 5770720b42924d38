"""The calls of quantile-forest's regressors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model.head import quantile_levels
from fastforest._runtime import Model
from fastforest._sources.dialect import Dialect


class QuantileDialect(Dialect):
    def __init__(self, source: Any) -> None:
        super().__init__(source)
        self.default_quantiles = source.default_quantiles
        self.pools_leaves = source.max_samples_leaf != 1

    def predict(
        self,
        model: Model,
        X: Any,
        quantiles: Any = None,
        interpolation: str | bytes = "linear",
        weighted_quantile: bool = True,
        weighted_leaves: bool = False,
        aggregate_leaves_first: bool = True,
        oob_score: bool = False,
        indices: Any = None,
        duplicates: Any = None,
    ) -> Any:
        """Return the source's `predict`. It reads `indices` and `duplicates` only out of bag."""
        unsupported = {
            f"interpolation={interpolation!r}": interpolation not in ("linear", b"linear"),
            "weighted_leaves=True": weighted_leaves and weighted_quantile and self.pools_leaves,
            "aggregate_leaves_first=False": not aggregate_leaves_first and self.pools_leaves,
            "oob_score=True": oob_score,
        }
        if refused := [option for option, is_asked in unsupported.items() if is_asked]:
            raise ValueError(f"{refused[0]} is not supported; call the source model's predict")
        if quantiles is None:
            quantiles = "mean" if self.default_quantiles is None else self.default_quantiles
        return model.quantile_scorer(quantile_levels(quantiles), bool(weighted_quantile))(X)

    def apply(self, model: Model, X: Any) -> NDArray[Any]:
        # Each target has a copy of the trees.
        return model.members[0].leaf_ids(X, dtype=np.intp)
