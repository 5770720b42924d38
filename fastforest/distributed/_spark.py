"""Spark data frames, through a vectorised user-defined function."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pyspark import TaskContext
from pyspark.sql import functions, types

from fastforest._predictor import Predictor, model_of
from fastforest._runtime import InputFeatures
from fastforest.distributed._columns import category_columns, feature_columns, offered_columns
from fastforest.distributed._pickled_model import PickledModel
from fastforest.distributed._request import Request, as_frame

_NUMBERS = (types.NumericType, types.BooleanType, types.NullType)
_LABEL_TYPES = {bool: "boolean", int: "long", float: "double", str: "string"}


def predict_frame(
    predictor: Predictor,
    request: Request,
    frame: Any,
    features: Sequence[Any] | None,
    categorical: Sequence[Any],
    name: str,
) -> Any:
    """Return `frame` with columns for the answers."""
    schema, names = model_of(predictor).schema, request.column_names(name)
    inputs = InputFeatures.of(model_of(predictor))
    taken = {label.lower() for label in frame.columns}
    if clashes := [label for label in names if label.lower() in taken]:
        raise ValueError(f"data already has the columns {clashes}. Choose another `name`.")
    kinds = {field.name: field.dataType for field in frame.schema}
    chosen = offered_columns(frame.columns, features)
    packed = len(chosen) == 1 and isinstance(
        kinds[chosen[0]], types.ArrayType | types.UserDefinedType
    )
    if packed and len(categorical):
        raise TypeError("categorical cannot name a part of a column of arrays")
    keys, categories = list(chosen), []
    if not packed:
        found = feature_columns(frame.columns, chosen, schema, inputs)
        found = {feature: found[feature] for feature in inputs.needed}
        keys, chosen = [inputs.features[feature].name for feature in found], list(found.values())
        text = [label for label in chosen if isinstance(kinds[label], types.StringType)]
        categories = category_columns(found, text, categorical, schema, inputs)
    columns = [_readable(label, kinds[label], packed, label in categories) for label in chosen]
    if _has_huge_categories(inputs):
        # Integers beside a null reach pandas as floats, which would round them.
        columns = [
            column.cast("decimal(19, 0)")
            if label in categories and isinstance(kinds[label], types.LongType)
            else column
            for label, column in zip(chosen, columns, strict=True)
        ]
    # LightGBM does not name its category columns, so their dtype has to show them.
    marked = [key for key, label in zip(keys, chosen, strict=True) if label in categories]
    dtypes = dict.fromkeys(marked if schema.ordered_categories else (), "category")
    get_pickled, width = _send(frame.sparkSession, PickledModel.of(predictor)), schema.n_features

    def fastforest_predict(batch: pd.DataFrame) -> pd.DataFrame:
        context = TaskContext.get()
        model = get_pickled().load(context.cpus() if context else 1)
        batch.columns = keys
        if packed:
            return as_frame(
                request.answer(model, _unpack(batch[keys[0]], width), len(batch)), names
            )
        # In a dict of columns, a null is a missing value and a number is never a code.
        by_value = dict((batch.astype(dtypes) if dtypes else batch).items())
        return as_frame(request.answer(model, by_value, len(batch)), names)

    function = functions.pandas_udf(fastforest_predict, _answer_type(request.example, names))
    fields = functions.struct(*[column.alias(f"_{n}") for n, column in enumerate(columns)])
    answer = f"fastforest_{uuid.uuid4().hex}"
    return frame.withColumn(answer, function(fields)).select("*", f"{answer}.*").drop(answer)


def _send(session: Any, pickled: PickledModel) -> Callable[[], PickledModel]:
    """Return how a task gets the model."""
    if type(session).__module__.startswith("pyspark.sql.connect"):
        # Spark Connect has no broadcasts, so the model travels with the function.
        return lambda: pickled
    broadcast = session.sparkContext.broadcast(pickled)
    return lambda: broadcast.value


def _readable(label: str, kind: Any, packed: bool, is_category: bool) -> Any:
    """Return the column, in a type that reaches pandas as numbers even beside nulls."""
    column = functions.col("`" + label.replace("`", "``") + "`")
    if packed and isinstance(getattr(kind, "elementType", None), _NUMBERS):
        return column.cast("array<double>")
    if is_category or isinstance(kind, types.IntegralType | types.FloatType):
        return column
    if isinstance(kind, _NUMBERS):
        return column.cast("double")
    is_vector = isinstance(kind, types.UserDefinedType)
    advice = " Convert a vector with pyspark.ml.functions.vector_to_array." if is_vector else ""
    raise TypeError(
        f"Column {label!r} has the type {kind.simpleString()}, but the model reads numbers there."
        + advice
    )


def _has_huge_categories(inputs: InputFeatures) -> bool:
    lists = [*inputs.open_lists, *(feature.categories or () for feature in inputs.features)]
    return any(isinstance(value, int) and abs(value) >= 2**53 for run in lists for value in run)


def _unpack(arrays: Any, width: int) -> NDArray[Any]:
    if arrays.isna().any() or (arrays.map(len) != width).any():
        raise ValueError(f"Every row of column {arrays.name!r} must hold {width} numbers.")
    return np.array(arrays.tolist(), np.float64).reshape(len(arrays), width)


def _answer_type(example: NDArray[Any], names: list[str]) -> Any:
    value_type = type(example.ravel().tolist()[0])
    if example.dtype == np.float32:
        kind = "float"
    elif (kind := _LABEL_TYPES.get(value_type, "")) == "":
        raise TypeError(f"Spark cannot hold labels of the type {value_type.__name__}")
    schema = types.StructType()
    for name in names:
        schema.add(name, kind)
    return schema
