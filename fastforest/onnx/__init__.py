"""Run a whole ONNX graph, with its tree operators on fastforest's engine."""

try:
    from fastforest.onnx._session import InferenceSession
except ModuleNotFoundError as error:
    if error.name != "onnx":
        raise
    raise ModuleNotFoundError(
        "ONNX models need the onnx package: pip install onnx", name="onnx"
    ) from error

__all__ = ["InferenceSession"]
