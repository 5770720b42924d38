"""Lets a member read the data as AdaBoost and bagging hand them on: checked, and as one array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model import Plan
from fastforest._model.plan import Uncompiled
from fastforest._sources.sklearn.steps.rows import CheckedRows


def reading_like(
    model: Any, plan: Plan, *, features: NDArray[np.intp] | None = None, allow_nan: bool = True
) -> Plan:
    """Return the plan of a member of `model` that was trained on the columns `features`."""
    picked = range(model.n_features_in_) if features is None else features.tolist()
    return plan.after(Uncompiled("features", CheckedRows(model, picked, allow_nan)))
