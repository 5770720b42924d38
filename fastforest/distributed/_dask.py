"""Dask arrays and data frames."""

from collections.abc import Sequence
from typing import Any

import dask
from numpy.typing import NDArray

from fastforest._inputs.rows import check_shape
from fastforest._model import Schema
from fastforest._predictor import Predictor, model_of
from fastforest._runtime import InputFeatures
from fastforest.distributed._columns import category_columns, feature_columns, offered_columns
from fastforest.distributed._pickled_model import PickledModel
from fastforest.distributed._request import Request, as_frame

# A worker already runs a task on each of its cores.
_THREADS_PER_TASK = 1


def predict_array(predictor: Predictor, request: Request, array: Any) -> Any:
    """Return a lazy array of the answers."""
    from dask.array import blockwise

    if array.ndim != 2:
        raise ValueError(f"data must have the shape (n_rows, n_features), not {array.shape}")
    if isinstance(array.shape[1], float):
        raise ValueError("The width of data is unknown. Call its compute_chunk_sizes() first.")
    check_shape((1, array.shape[1]), model_of(predictor).schema)
    new_axes = dict(zip("k", request.example.shape[1:], strict=False))
    return blockwise(
        _predict_block,
        ("i", *new_axes),
        *(array.rechunk({1: -1}), "ij"),
        *(_in_graph(predictor), None),
        request=request,
        new_axes=new_axes,
        meta=request.example[:0],
        token="fastforest-predict",
    )


def predict_frame(
    predictor: Predictor,
    request: Request,
    frame: Any,
    features: Sequence[Any] | None,
    categorical: Sequence[Any],
    name: str,
) -> Any:
    """Return a lazy frame of the answers, with the index of `frame`."""
    model, labels = model_of(predictor), list(frame.columns)
    schema, inputs = model.schema, InputFeatures.of(model)
    chosen = feature_columns(labels, offered_columns(labels, features), schema, inputs)
    if schema.conversion.columns_by_name and inputs.names:
        chosen = {feature: chosen[feature] for feature in inputs.needed}
    # Selecting first lets Dask read only these columns from a file.
    frame = frame[list(chosen.values())]
    _refuse_unstable_codes(frame, schema)
    not_numbers = [label for label, dtype in frame.dtypes.items() if dtype.kind in "OU"]
    categories = category_columns(chosen, not_numbers, categorical, schema, inputs)
    # Text is read as it is, unless only the dtypes can show LightGBM's category columns.
    categories = categories if inputs.open_lists else list(categorical)
    names = request.column_names(name)
    return frame.map_partitions(
        _predict_partition,
        _in_graph(predictor),
        request=request,
        categories=categories,
        names=names,
        meta=as_frame(request.example, names).iloc[:0].set_axis(frame._meta.index),
    )


def _in_graph(predictor: Predictor) -> Any:
    """Return one key for all the tasks. Unlike scattered data, it survives any worker's death."""
    pickled = PickledModel.of(predictor)
    return dask.delayed(pickled, name=f"fastforest-model-{pickled.digest}", traverse=False)


def _refuse_unstable_codes(frame: Any, schema: Schema) -> None:
    """Refuse codes that each partition would make up, for a booster that keeps no categories."""
    keeps_categories = schema.ordered_categories is not None or schema.feature_categories
    if keeps_categories or not schema.conversion.takes_frame_codes:
        return
    categories = [label for label, dtype in frame.dtypes.items() if dtype.name == "category"]
    if unknown := [label for label in categories if not frame[label].cat.known]:
        raise ValueError(
            f"The model was trained on codes, but the categories of {unknown} are unknown, so "
            "their codes differ between partitions. Give them the CategoricalDtype of training."
        )


def _predict_block(
    row_of_blocks: list[Any], pickled: PickledModel, request: Request
) -> NDArray[Any]:
    (block,) = row_of_blocks
    return request.answer(pickled.load(_THREADS_PER_TASK), block, block.shape[0])


def _predict_partition(
    partition: Any, pickled: PickledModel, request: Request, categories: list[Any], names: list[str]
) -> Any:
    if categories:
        partition = partition.astype(dict.fromkeys(categories, "category"))
    answer = request.answer(pickled.load(_THREADS_PER_TASK), partition, len(partition))
    return as_frame(answer, names, partition.index)
