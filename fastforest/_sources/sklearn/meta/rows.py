"""Lets a member read the data as AdaBoost and bagging hand them on: checked, and as one array."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastforest._model import Plan
from fastforest._model.plan import Uncompiled
from fastforest._sources.sklearn.steps.rows import CheckedRows
from fastforest._sources.sklearn.trees import feature_names


def reading_like(
    model: Any, plan: Plan, *, features: NDArray[np.intp] | None = None, allow_nan: bool = True
) -> Plan:
    """Return the plan of a member of `model` that was trained on the columns `features`."""
    if plan.members:
        members = tuple(
            reading_like(model, member, features=features, allow_nan=allow_nan)
            for member in plan.members
        )
        return Plan.of_members(members, plan.head, plan.task)
    every = range(model.n_features_in_)
    if plan.uncompiled or (features is not None and not np.array_equal(features, every)):
        picked = every if features is None else features.tolist()
        return plan.after(Uncompiled("features", CheckedRows(model, picked, allow_nan)))
    if not allow_nan:
        plan = plan.with_values(allow_nan=False, allow_infinity=False)
    schema = plan.schema.with_conversion(
        check_array=True, allow_empty=False, underscored_names=False, takes_frame_codes=False
    )
    return replace(plan, schema=replace(schema, feature_names=feature_names(model)))
