"""ONNX's tree operators, as onnxruntime computes them. Reading them needs only the onnx package."""

try:
    import onnx.helper  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "ONNX models need the onnx package: pip install onnx", name="onnx"
    ) from error

from fastforest._sources.onnx.models import from_bytes, from_model

__all__ = ["from_bytes", "from_model"]
