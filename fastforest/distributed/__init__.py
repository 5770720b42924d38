"""Predict on a Dask or Spark cluster."""

from collections.abc import Sequence
from typing import Any, Literal

from fastforest._model.libraries import package_of
from fastforest._predictor import load
from fastforest.distributed._request import Request

__all__ = ["predict"]


def predict(
    model: object,
    data: Any,
    *,
    method: Literal["predict", "classify"] = "predict",
    features: Sequence[Any] | None = None,
    categorical: Sequence[Any] = (),
    name: str = "prediction",
    raw_score: bool = False,
    start_iteration: int = 0,
    num_iteration: int | None = None,
) -> Any:
    """Return what `load(model)` predicts for `data`, lazily, in the same kind of collection.

    The model is sent once and loaded once per worker process. A task takes only its own share of
    the cores: one thread in Dask, `spark.task.cpus` in Spark.

    Parameters
    ----------
    model : model, str or path
        Anything that `fastforest.load` takes. A file is read here, and not by the workers.
    data : Dask array, Dask data frame or Spark data frame
    method : {"predict", "classify"}
        The method of `Predictor` to request: `predict` for numbers, which for a classifier are
        probabilities, or `classify` for labels.
    features : list of column names, optional
        The columns of a frame to read. By default, those with the names that the model was
        trained on, or all of them if it has none. In Spark, one column of arrays may hold them all.
    categorical : list of column names
        Columns of numbers that were pandas categories in training, and are not in `data`. Columns
        of text need no mention.
    name : str
        The new column of a frame. Several outputs become `name_0`, `name_1` and so on.
    raw_score, start_iteration, num_iteration
        As in `Predictor.predict`.

    Returns
    -------
    Dask array, Dask data frame or Spark data frame
        A Dask frame has the index of `data` and the new columns alone. A Spark frame has no index,
        so it keeps the columns of `data` too. The probabilities of several targets lie side by
        side.
    """
    kind = _kind_of(data)
    predictor = load(model)
    request = Request.prepare(predictor, method, raw_score, start_iteration, num_iteration)
    if kind == "dask array":
        from fastforest.distributed._dask import predict_array

        if features is not None or len(categorical):
            raise TypeError("features and categorical name columns, which an array does not have")
        return predict_array(predictor, request, data)
    if kind == "dask frame":
        from fastforest.distributed._dask import predict_frame
    else:
        from fastforest.distributed._spark import predict_frame
    if not isinstance(name, str) or not name:
        raise TypeError(f"name must be the name of a column, not {name!r}")
    return predict_frame(predictor, request, data, features, categorical, name)


def _kind_of(data: object) -> str:
    """Return the kind of collection. It is told by names, so as to import neither library."""
    bases = {(package_of(base), base.__name__) for base in type(data).__mro__}
    if ("dask", "Array") in bases:
        return "dask array"
    if ("dask", "DataFrame") in bases:
        return "dask frame"
    if ("pyspark", "DataFrame") not in bases:
        raise TypeError(
            "data must be a Dask array, a Dask data frame or a Spark data frame, not a "
            f"{package_of(type(data))} {type(data).__name__}. For rows that are in memory, use "
            "fastforest.load(model).predict."
        )
    if hasattr(type(data), "to_spark"):
        raise TypeError("data is a pandas-on-Spark frame. Call its to_spark() first.")
    return "spark frame"
