"""The tensors of the Open Inference Protocol, as JSON and as Triton's binary data."""

import math
import reprlib
from itertools import chain
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from fastforest._serving.json_bodies import plain_values

_DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(bool),
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
    "BYTES": np.dtype(object),
}
_DATATYPES = {dtype.name: datatype for datatype, dtype in _DTYPES.items()}
_JSON_TYPES = {
    "b": list[bool],
    "u": list[int],
    "i": list[int],
    "f": list[float | None],
    "O": list[str | None],
}
_LENGTH_BYTES = 4

Size = Annotated[int, msgspec.Meta(ge=0)]


class InputParameters(msgspec.Struct):
    binary_data_size: Size | None = None


class Input(msgspec.Struct):
    name: str
    shape: Annotated[list[Size], msgspec.Meta(min_length=1, max_length=2)]
    datatype: str
    parameters: InputParameters | None = None
    data: list[Any] | None = None


def datatype_of(dtype_name: str) -> str:
    """Return the protocol's name for a NumPy dtype. All but numbers travel as text."""
    return _DATATYPES.get(dtype_name, "BYTES")


def read_tensors(inputs: list[Input], binary: memoryview) -> dict[str, NDArray[Any]]:
    """Return each input as an array. `binary` is what follows the JSON in the body."""
    tensors, start = {}, 0
    for tensor in inputs:
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        try:
            if tensor.name in tensors:
                raise ValueError("it is given twice")
            if size is not None and start + size > len(binary):
                raise ValueError("the body ends before its binary_data_size")
            tensors[tensor.name] = _read(tensor, None if size is None else binary[start:][:size])
        except (ValueError, msgspec.ValidationError) as error:
            raise ValueError(f"input {reprlib.repr(tensor.name)}: {error}") from None
        start += size or 0
    if start < len(binary):
        raise ValueError(f"the body has {len(binary) - start} bytes that belong to no input")
    return tensors


def _read(tensor: Input, binary: memoryview | None) -> NDArray[Any]:
    if (dtype := _DTYPES.get(tensor.datatype)) is None:
        known = ", ".join(_DTYPES)
        raise ValueError(f"the datatype {reprlib.repr(tensor.datatype)} is none of {known}")
    if tensor.data is not None and binary is None:
        values = _from_json(tensor.data, tensor.shape, dtype)
    elif tensor.data is None and binary is not None:
        values = _from_binary(binary, dtype)
    else:
        raise ValueError("it needs either data or the parameter binary_data_size")
    if len(values) != math.prod(tensor.shape):
        raise ValueError(f"its {len(values)} values do not make the shape {tensor.shape}")
    return values.reshape(tensor.shape)


def _from_json(data: list[Any], shape: list[int], dtype: np.dtype[Any]) -> NDArray[Any]:
    if len(shape) == 2 and data and type(data[0]) is list:
        if any(type(row) is not list or len(row) != shape[1] for row in data):
            raise ValueError(f"its rows do not make the shape {shape}")
        data = list(chain.from_iterable(data))
    data = msgspec.convert(data, _JSON_TYPES[dtype.kind])
    if dtype.kind in "iu" and data:
        limits = np.iinfo(dtype)
        if min(data) < limits.min or max(data) > limits.max:
            raise ValueError(f"its values must be from {limits.min} to {limits.max}")
    with np.errstate(over="ignore"):
        return np.array(data, dtype)


def _from_binary(binary: memoryview, dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind == "b":
        return np.not_equal(np.frombuffer(binary, np.uint8), 0)
    if dtype.kind != "O":
        # The copy is aligned, wherever the JSON ended.
        return np.frombuffer(binary, dtype).copy()
    texts: list[str] = []
    stop = 0
    while stop < len(binary):
        start = stop + _LENGTH_BYTES
        stop = start + int.from_bytes(binary[stop:start], "little")
        if stop > len(binary):
            raise ValueError(f"element {len(texts)} is longer than the binary data")
        texts.append(str(binary[start:stop], "utf-8"))
    return np.array(texts, object)


def as_tensor(column: NDArray[Any]) -> NDArray[Any]:
    """Return a column of the answer as numbers or as text."""
    if datatype_of(column.dtype.name) != "BYTES":
        return column
    return np.array([str(label) for label in plain_values(column)], object)


def to_binary(tensor: NDArray[Any]) -> bytes:
    """Return the binary data of what `as_tensor` gave."""
    if tensor.dtype != object:
        return tensor.astype(tensor.dtype.newbyteorder("<"), copy=False).tobytes()
    texts = (text.encode() for text in tensor)
    return b"".join(len(text).to_bytes(_LENGTH_BYTES, "little") + text for text in texts)
