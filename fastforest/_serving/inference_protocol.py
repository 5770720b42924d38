"""The Open Inference Protocol (v2, REST), with Triton's extension for binary tensor data."""

import reprlib
import uuid
from typing import Annotated, Any

import msgspec
from numpy.typing import NDArray

from fastforest._serving.json_bodies import decode, encodable, encode
from fastforest._serving.service import Service
from fastforest._serving.tensors import Input, as_tensor, datatype_of, read_tensors, to_binary
from fastforest._version import __version__

VERSION = "1"
"""The one version that a served model has."""


class OutputParameters(msgspec.Struct):
    binary_data: bool | None = None
    classification: int = 0


class Output(msgspec.Struct):
    name: str
    parameters: OutputParameters | None = None


class Parameters(msgspec.Struct):
    binary_data_output: bool = False


class InferenceRequest(msgspec.Struct):
    inputs: Annotated[list[Input], msgspec.Meta(min_length=1)]
    id: str | None = None
    parameters: Parameters | None = None
    outputs: list[Output] | None = None


def model_paths(name: str) -> list[str]:
    """Return the paths under which a model's routes are."""
    return [f"/v2/models/{name}", f"/v2/models/{name}/versions/{VERSION}"]


def documents(service: Service) -> dict[str, Any]:
    """Return the answer of each route for health and metadata, by its path."""
    found: dict[str, Any] = {
        "/v2": {"name": "fastforest", "version": __version__, "extensions": ["binary_tensor_data"]},
        "/v2/health/live": {"live": True},
        # The specification calls this key "live", and KServe's client reads "ready".
        "/v2/health/ready": {"live": True, "ready": True},
    }
    # The protocol's OpenAPI file spells it so.
    found["/v2/"] = found["/v2"]
    for path in model_paths(service.name):
        found[path] = _model_metadata(service)
        found[f"{path}/ready"] = {"name": service.name, "ready": True}
    return found


def _model_metadata(service: Service) -> dict[str, Any]:
    def tensor(name: object, dtype_name: str, *row_shape: int) -> dict[str, Any]:
        return {"name": str(name), "datatype": datatype_of(dtype_name), "shape": [-1, *row_shape]}

    if _takes_matrix(service):
        inputs = [tensor("input", "float64", service.inputs.n_features)]
    else:
        needed = [service.inputs.features[index] for index in service.inputs.needed]
        # FP64 holds what any number column had in training, and its missing values too.
        inputs = [tensor(f.name, "float64" if f.kind == "number" else f.dtype) for f in needed]
    return {
        "name": service.name,
        "versions": [VERSION],
        "platform": "fastforest",
        "inputs": inputs,
        "outputs": [tensor(name, column.dtype.name) for name, column in service.example.items()],
    }


def infer(
    service: Service, body: bytes, json_length: bytes | None = None
) -> bytes | tuple[bytes, int]:
    """Return the body of the response, with the length of its JSON if binary data follow.

    `json_length` is the request's header Inference-Header-Content-Length.
    """
    if json_length is not None and not (json_length.isdigit() and int(json_length) <= len(body)):
        raise ValueError("Inference-Header-Content-Length must be a length within the body")
    split = len(body) if json_length is None else int(json_length)
    try:
        request = msgspec.convert(decode(body[:split]), InferenceRequest)
    except msgspec.ValidationError as error:
        raise ValueError(f"the body is not an inference request: {error}") from None
    wanted = _wanted_outputs(request, list(service.example))
    columns = service.columns(
        *_rows(service, read_tensors(request.inputs, memoryview(body)[split:]))
    )
    outputs, binaries = [], []
    for name, is_binary in wanted.items():
        tensor = as_tensor(columns[name])
        output = {"name": name, "datatype": datatype_of(tensor.dtype.name), "shape": [len(tensor)]}
        if is_binary:
            binaries.append(to_binary(tensor))
            outputs.append({**output, "parameters": {"binary_data_size": len(binaries[-1])}})
        else:
            outputs.append({**output, "data": encodable(tensor)})
    head = encode(
        {
            "model_name": service.name,
            "model_version": VERSION,
            "id": str(uuid.uuid4()) if request.id is None else request.id,
            "outputs": outputs,
        }
    )
    return (b"".join([head, *binaries]), len(head)) if binaries else head


def _wanted_outputs(request: InferenceRequest, names: list[str]) -> dict[str, bool]:
    """Return whether each output that is asked for is to be binary."""
    default = request.parameters is not None and request.parameters.binary_data_output
    wanted = {}
    for output in request.outputs or map(Output, names):
        own = output.parameters or OutputParameters()
        if output.name not in names:
            raise ValueError(f"the model has no output {reprlib.repr(output.name)}, but {names}")
        if own.classification:
            raise ValueError("the classification extension is not supported")
        wanted[output.name] = default if own.binary_data is None else own.binary_data
    return wanted


def _rows(service: Service, tensors: dict[str, NDArray[Any]]) -> tuple[Any, int]:
    """Return the data and the number of rows in one matrix, or in a tensor for each feature."""
    (first_name, first), *others = tensors.items()
    if not others and first.ndim == 2 and first_name not in (service.inputs.names or ()):
        columns = service.by_position(first.T)
        is_plain = _takes_matrix(service) and first.dtype != object
        return first if is_plain else columns, len(first)
    for name, tensor in tensors.items():
        if tensor.shape not in ((len(first),), (len(first), 1)):
            raise ValueError(
                f"input {reprlib.repr(name)} has the shape {list(tensor.shape)}, but each feature "
                f"needs one value for each of the {len(first)} rows"
            )
    return {name: tensor.ravel() for name, tensor in tensors.items()}, len(first)


def _takes_matrix(service: Service) -> bool:
    inputs = service.inputs
    return inputs.names is None and all(each.kind == "number" for each in inputs.features)
