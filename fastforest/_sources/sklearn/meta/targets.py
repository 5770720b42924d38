"""`TransformedTargetRegressor`."""

from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.pipeline import Pipeline

from fastforest._model import Plan
from fastforest._sources.sklearn import private
from fastforest._sources.sklearn.meta.members import Answer, Member, composite

_FUNCTIONS = {np.exp: "exp", np.expm1: "expm1", np.square: "square"}


def convert(model: Any) -> Plan:
    member = Member(0, model.regressor_)
    n_targets = int(getattr(model.transformer_, "n_features_in_", 1))
    shape = () if private.has_flat_target(model) else (n_targets,)
    answer = _inverse(member.answer("prediction"), model.transformer_)
    head: Any = {"prediction": answer.alone(*shape)}
    if member.plan.raw_shape is not None:
        head["raw"] = member.answer("raw").alone(*shape)
    return composite([member], head)


def _inverse(answer: Answer, transformer: Any) -> Answer:
    """Return `answer` after the transformer's `inverse_transform`."""
    kind = type(transformer)
    if kind is Pipeline:
        for _, step in reversed(transformer.steps):
            answer = answer if step in (None, "passthrough") else _inverse(answer, step)
        return answer
    name = kind.__name__
    if kind is preprocessing.FunctionTransformer:
        function = transformer.inverse_func
        if function is None:
            return answer
        if (
            isinstance(function, np.ufunc)
            and function in _FUNCTIONS
            and not transformer.inv_kw_args
        ):
            return answer.then(_FUNCTIONS[function])
        name = f"the function {getattr(function, '__name__', function)}"
    elif (steps := _scaling_steps(transformer)) is not None:
        for operation, constants in steps:
            rounded = constants.astype(answer.dtype) if _rounds_first(transformer) else constants
            answer = answer.then(operation, rounded)
        return answer
    raise TypeError(
        f"TransformedTargetRegressor with {name} is not a supported model: fastforest undoes "
        "NumPy's log, log1p and sqrt, and the Standard, MinMax, MaxAbs and Robust scalers"
    )


def _scaling_steps(scaler: Any) -> list[tuple[str, Any]] | None:
    """Return the operations that undo a scaler, or None for another transformer."""
    kind = type(scaler)
    if kind is preprocessing.MinMaxScaler:
        return [("add", -scaler.min_), ("divide", scaler.scale_)]
    if kind is preprocessing.MaxAbsScaler:
        return [("multiply", scaler.scale_)]
    if kind is preprocessing.StandardScaler:
        centre = scaler.mean_ if scaler.with_mean else None
    elif kind is preprocessing.RobustScaler:
        centre = scaler.center_
    else:
        return None
    steps = [("multiply", scaler.scale_), ("add", centre)]
    return [(name, constants) for name, constants in steps if constants is not None]


def _rounds_first(scaler: Any) -> bool:
    """Say whether the scaler rounds its constants for float32 input, which varies by version."""
    probe = np.linspace(-3, 3, 257, dtype=np.float32)[:, None].repeat(scaler.n_features_in_, 1)
    unrounded = probe.copy()
    for name, constants in _scaling_steps(scaler) or ():
        getattr(np, name)(unrounded, constants, out=unrounded, casting="same_kind")
    return not np.array_equal(scaler.inverse_transform(probe), unrounded)
