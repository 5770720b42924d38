"""An MLflow flavor. A model is stored as fastforest's own file, so loading it takes no pickle."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any, Literal

import mlflow.artifacts
import mlflow.pyfunc
import numpy as np
import pandas as pd
from mlflow.models import Model, ModelSignature, infer_signature
from mlflow.types.schema import AnyType, ColSpec, Schema, TensorSpec

from fastforest._predictor import Predictor, load, model_of
from fastforest._runtime import InputFeatures, Output
from fastforest._version import __version__

__all__ = ["load_model", "log_model", "save_model"]

_FLAVOR, _FILE = "fastforest", "model.ff"
_OUTPUTS: dict[str, Output] = {"predict": "prediction", "classify": "labels"}


def save_model(
    model: object,
    path: str | os.PathLike[str],
    *,
    method: Literal["predict", "classify"] | None = None,
    signature: ModelSignature | Literal[False] | None = None,
    input_example: Any = None,
    **options: Any,
) -> None:
    """Write a model as an MLflow model, with the flavors `fastforest` and `python_function`.

    Parameters
    ----------
    model : anything that `fastforest.load` takes
    path : str or path
        A folder that is absent or empty.
    method : "predict" or "classify", optional
        The method of `Predictor` that the pyfunc calls. By default it answers like the `predict`
        of `model`: with labels for a scikit-learn classifier or outlier detector, and with numbers
        for a regressor, a booster, a `Predictor` or a file.
    signature : ModelSignature or False, optional
        By default it is made from the model, with the column types of `input_example`.
    input_example : data frame, array or records, optional
        A few rows, which MLflow stores with the model.
    **options
        Go to `mlflow.pyfunc.save_model`, such as `pip_requirements` and `metadata`.
    """
    predictor = load(model)
    if method is None:
        gives_labels = hasattr(model, "fit") and model_of(predictor).task.kind != "regression"
        method = "classify" if gives_labels else "predict"
    if method not in _OUTPUTS:
        raise ValueError(f'method must be "predict", "classify" or None, not {method!r}')
    outputs = _output_schema(predictor, method)
    if signature is None:
        signature = ModelSignature(_input_schema(predictor, input_example), outputs)
    if options.get("conda_env") is None and options.get("pip_requirements") is None:
        extra = options.pop("extra_pip_requirements", None) or []
        extra = [f"-r {extra}"] if isinstance(extra, str) else extra
        options["pip_requirements"] = [f"fastforest-predict=={__version__}", "pandas", *extra]
    description = options.pop("mlflow_model", None) or Model()
    description.add_flavor(
        _FLAVOR, fastforest_version=__version__, data=f"data/{_FILE}", method=method
    )
    with tempfile.TemporaryDirectory() as folder:
        predictor.save(file := os.path.join(folder, _FILE))
        mlflow.pyfunc.save_model(
            os.fspath(path),
            loader_module=__name__,
            data_path=file,
            mlflow_model=description,
            signature=signature or None,
            input_example=input_example,
            **options,
        )


def log_model(model: object, name: str | None = None, **options: Any) -> Any:
    """Log a model to the active MLflow run or a new one, and return MLflow's `ModelInfo`.

    `options` are the keywords of `save_model`, and those of `mlflow.models.Model.log`, such as
    `registered_model_name`.
    """
    artifact_path = options.pop("artifact_path", None)
    return Model.log(artifact_path, sys.modules[__name__], name=name, model=model, **options)


def load_model(model_uri: str | os.PathLike[str], dst_path: str | None = None) -> Predictor:
    """Return the `Predictor` at a local path or an MLflow URI, such as `models:/churn/3`.

    A model that has to be downloaded is put in the folder `dst_path`, if that is given.
    """
    folder = mlflow.artifacts.download_artifacts(os.fspath(model_uri), dst_path=dst_path)
    if _FLAVOR not in Model.load(folder).flavors:
        raise ValueError(f"the MLflow model at {model_uri} has no {_FLAVOR} flavor")
    return load(Path(folder, "data", _FILE))


class _Pyfunc:
    """What `mlflow.pyfunc.load_model` wraps."""

    def __init__(self, predictor: Predictor, method: str) -> None:
        self._predictor, self._method = predictor, getattr(predictor, method)
        features = InputFeatures.of(model_of(predictor)).features
        self._has_categories = any(feature.kind == "category" for feature in features)

    def get_raw_model(self) -> Predictor:
        """Return the predictor."""
        return self._predictor

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> Any:
        """Return the answer for data that MLflow has checked against the signature."""
        # MLflow drops the category dtype. In a dict of columns, a number is not taken for a code.
        is_frame = self._has_categories and isinstance(data, pd.DataFrame)
        if is_frame and data.select_dtypes("category").columns.empty:
            has_names = self._predictor.feature_names is not None
            data = {n if has_names else i: own for i, (n, own) in enumerate(data.items())}
        return self._method(data)


def _load_pyfunc(path: str) -> _Pyfunc:
    """Return the pyfunc for a model's file. MLflow calls this by its name."""
    description = Model.load(os.fspath(Path(path).parents[1]))
    return _Pyfunc(load(path), description.flavors[_FLAVOR]["method"])


def _input_schema(predictor: Predictor, example: Any) -> Schema:
    """Return the columns that the model needs.

    MLflow refuses int64 for a double, and a category column for a string. A model does not record
    which it was trained on, so only an example gives a frame's types.
    """
    inputs = InputFeatures.of(model_of(predictor))
    if isinstance(example, pd.DataFrame):
        named = example.items() if inputs.names else ((None, own) for _, own in example.items())
        return Schema([ColSpec(_column_type(column), name) for name, column in named])
    if inputs.needed_names is not None:
        return Schema([ColSpec(AnyType(), name) for name in inputs.needed_names])
    if isinstance(example, np.ndarray):
        return infer_signature(example).inputs
    return Schema([ColSpec("double" if f.kind == "number" else AnyType()) for f in inputs.features])


def _column_type(column: Any) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return AnyType()
    return infer_signature(column.to_frame("column")).inputs.input_types()[0]


def _output_schema(predictor: Predictor, method: str) -> Schema | None:
    """Return the answer's tensor, or None for the list of a multi-output classifier."""
    model = model_of(predictor)
    example = model.scorer(_OUTPUTS[method]).example
    if method == "predict" and len(model.task.classes) > 1:
        return None
    # MLflow takes no length of text.
    dtype = np.dtype(example.dtype.kind) if example.dtype.kind in "SU" else example.dtype
    return Schema([TensorSpec(dtype, (-1, *example.shape[1:]))])
