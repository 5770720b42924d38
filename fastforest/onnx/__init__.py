"""Run a whole ONNX graph, with its tree operators on fastforest's engine."""

from fastforest.onnx._session import InferenceSession

__all__ = ["InferenceSession"]
