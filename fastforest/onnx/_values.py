"""The types of a graph's values, in onnx's form and in onnxruntime's."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, TypeProto, ValueInfoProto, helper

from fastforest._sources.onnx.graphs import dtype_of


@dataclass(frozen=True)
class NodeArg:
    """An input or output of a model, with the fields of onnxruntime's class of this name."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    """What a model says of itself, with the fields of onnxruntime's class of this name."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def describe_model(model: ModelProto) -> ModelMetadata:
    return ModelMetadata(
        producer_name=model.producer_name,
        graph_name=model.graph.name,
        domain=model.domain,
        description=model.doc_string,
        graph_description=model.graph.doc_string,
        version=model.model_version if model.HasField("model_version") else 2**63 - 1,
        custom_metadata_map={entry.key: entry.value for entry in model.metadata_props},
    )


def describe(name: str, value_type: TypeProto) -> NodeArg:
    return NodeArg(name, spell_type(value_type), _shape_of(value_type))


def _shape_of(value_type: TypeProto) -> list[int | str | None]:
    return [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in value_type.tensor_type.shape.dim
    ]


def spell_type(value_type: TypeProto) -> str:
    """Such as `seq(map(int64,tensor(float)))`."""
    match value_type.WhichOneof("value"):
        case "sequence_type":
            return f"seq({spell_type(value_type.sequence_type.elem_type)})"
        case "optional_type":
            return f"optional({spell_type(value_type.optional_type.elem_type)})"
        case "map_type":
            keys, values = value_type.map_type.key_type, value_type.map_type.value_type
            return f"map({_spell_element(keys)},{spell_type(values)})"
        case "sparse_tensor_type":
            return f"sparse_tensor({_spell_element(value_type.sparse_tensor_type.elem_type)})"
    return f"tensor({_spell_element(value_type.tensor_type.elem_type)})"


def _spell_element(element: int) -> str:
    return str(TensorProto.DataType.Name(element)).lower()


def read_type(spelling: str) -> TypeProto:
    """The reverse of `spell_type`. No shape is known."""
    kind, inner = re.split(r"\(", spelling.removesuffix(")"), maxsplit=1)
    if kind == "seq":
        return helper.make_sequence_type_proto(read_type(inner))
    if kind == "optional":
        return helper.make_optional_type_proto(read_type(inner))
    if kind == "map":
        keys, _, values = inner.partition(",")
        return helper.make_map_type_proto(_read_element(keys), read_type(values))
    if kind == "sparse_tensor":
        return helper.make_sparse_tensor_type_proto(_read_element(inner), None)
    return helper.make_tensor_type_proto(_read_element(inner), None)


def _read_element(spelling: str) -> Any:
    return TensorProto.DataType.Value(spelling.upper())


def tensor_type(dtype: np.dtype[Any], shape: list[int | None] | None = None) -> TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), shape)


def feed_checker(declared: ValueInfoProto) -> Callable[[Any], NDArray[Any]]:
    """Return a function that accepts for an input what onnxruntime does, and gives an array."""
    name, dtype, shape = declared.name, dtype_of(declared.type), _shape_of(declared.type)
    rank = len(shape) if declared.type.tensor_type.HasField("shape") else None
    fixed = [(axis, size) for axis, size in enumerate(shape) if isinstance(size, int)]

    is_text = dtype is not None and dtype.kind == "O"

    def check(feed: Any) -> NDArray[Any]:
        array = feed if type(feed) is np.ndarray else _to_array(name, feed, dtype)
        if is_text and array.dtype.kind in "SU":
            array = array.astype(str).astype(object)
        elif array.dtype != dtype:
            raise ValueError(f"input {name!r} must be {dtype}, not {array.dtype}")
        sizes = array.shape
        if rank is None:
            return array
        if len(sizes) == rank:
            for axis, size in fixed:
                if sizes[axis] != size:
                    break
            else:
                return array
        raise ValueError(f"input {name!r} must have shape {shape}, not {list(sizes)}")

    return check


def _to_array(name: str, feed: Any, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    if isinstance(feed, list):
        return np.array(feed, dtype)
    if isinstance(feed, np.ndarray):
        return np.asarray(feed)
    if type(feed).__name__ == "OrtValue":
        return np.asarray(feed.numpy())
    raise TypeError(f"input {name!r} must be a NumPy array or a list, not {type(feed).__name__}")
