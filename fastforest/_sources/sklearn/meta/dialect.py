"""The calls of scikit-learn's meta-estimators."""

from typing import Any

import numpy as np

from fastforest._runtime import Model
from fastforest._sources.dialect import Dialect


class MetaDialect(Dialect):
    def __init__(self, source: Any) -> None:
        super().__init__(source)
        self.optional_methods -= {"apply"}

    def plain_outputs(self, model: Model) -> Any:
        outputs = super().plain_outputs(model)
        return {name: output for name, output in outputs.items() if output in model.plan.head}

    def predict_proba(self, model: Model, X: Any) -> Any:
        if "prediction" not in model.plan.head:
            raise AttributeError("the source model has no predict_proba")
        return model.scorer("prediction")(X)


class AdaBoostDialect(MetaDialect):
    """The others compute `predict_log_proba` in ways of their own, so the source serves it."""

    def predict_log_proba(self, model: Model, X: Any) -> Any:
        return np.log(self.predict_proba(model, X))
