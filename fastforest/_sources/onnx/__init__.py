"""ONNX's tree operators, as onnxruntime computes them. Reading them needs only the onnx package."""

from fastforest._sources.source import Format, Source

_OPENING = rb"\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a\x42\x72]"

SOURCE = Source(
    "onnx",
    "models:from_model",
    "models:refuse_estimator",
    formats=(Format("ONNX", _OPENING, "models:from_bytes"),),
)
