"""Conversion to ONNX with each library's usual converter."""

from typing import Any

import numpy as np

from .recipes import Rows


def to_onnx(model: Any, X: Rows) -> Any:
    """A float32 graph whose last output is a plain tensor of scores."""
    module = type(model).__module__
    if module.startswith("sklearn"):
        try:
            import skl2onnx
        except ImportError as error:
            # It can lag behind scikit-learn, and is then as good as absent.
            raise ModuleNotFoundError(str(error), name="skl2onnx") from error

        options = {"zipmap": False} if hasattr(model, "predict_proba") else None
        return skl2onnx.to_onnx(model, X[:1].astype(np.float32), options=options)

    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    inputs = [("X", FloatTensorType([None, X.shape[1]]))]
    if module.startswith("xgboost"):
        return onnxmltools.convert_xgboost(model, initial_types=inputs)
    return onnxmltools.convert_lightgbm(model, initial_types=inputs, zipmap=False)
