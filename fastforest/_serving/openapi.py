"""The OpenAPI description of a served model."""

from typing import Any
from urllib.parse import quote

import msgspec
import numpy as np

from fastforest._inputs import Feature
from fastforest._runtime.describe import to_json
from fastforest._serving import inference_protocol
from fastforest._serving.service import Service
from fastforest._version import __version__

_Schema = dict[str, Any]
_TYPES = {"b": "boolean", "i": "integer", "u": "integer", "f": "number", "U": "string"}
_SCHEMAS = "#/components/schemas/"
_NUMBER = {"type": ["number", "null"]}


def describe_api(service: Service) -> _Schema:
    """Return the OpenAPI 3.1 document."""
    record = _reference("Record")
    rows = {"anyOf": [record, _array(record), _array(_reference("Row"))]}
    (request,), request_parts = msgspec.json.schema_components(
        [inference_protocol.InferenceRequest], ref_template=_SCHEMAS + "{name}"
    )
    paths = {
        "/predict": _post("predict", "Score records.", rows, _reference("Answer")),
        "/explain": _post("explain", "Give SHAP values.", rows, _reference("Explanation")),
        f"{inference_protocol.model_paths(service.name)[0]}/infer": _post(
            "infer", "Score tensors, by the Open Inference Protocol.", request, {"type": "object"}
        ),
    }
    for path in inference_protocol.documents(service):
        paths[path] = {"get": {"responses": {"200": _response("Success.", {"type": "object"})}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": service.name, "version": __version__},
        "paths": {quote(path): operations for path, operations in paths.items()},
        "components": {"schemas": _model_schemas(service) | request_parts},
    }


def _model_schemas(service: Service) -> dict[str, _Schema]:
    features, needed = service.inputs.features, set(service.inputs.needed)
    cells = [_cell(each) if index in needed else {} for index, each in enumerate(features)]
    columns = {name: _array(_output(column[0])) for name, column in service.example.items()}
    per_output = {"anyOf": [_NUMBER, _array(_NUMBER)]}
    return {
        "Record": _object({str(features[i].name): cells[i] for i in service.inputs.needed}),
        "Row": {"type": "array", "prefixItems": cells, "minItems": len(cells)},
        "Answer": _object(columns),
        "Explanation": _object(
            {
                "features": _array({"type": ["string", "integer"]}),
                "expected_value": per_output,
                "shap_values": _array(_array(per_output)),
            }
        ),
        "Error": _object({"error": {"type": "string"}}),
    }


def _cell(feature: Feature) -> _Schema:
    """Return the schema of a feature. Categories are examples, as a model may take unseen ones."""
    kind = "number" if feature.kind == "number" else _TYPES.get(np.dtype(feature.dtype).kind)
    types = [kind] if kind else ["string", "number", "boolean"]
    schema = {"type": [*types, "null"] if feature.nullable else types}
    return schema | ({"examples": to_json(feature.categories)} if feature.categories else {})


def _output(example: Any) -> _Schema:
    kind = _TYPES.get(np.asarray(example).dtype.kind, "string")
    return _NUMBER if kind == "number" else {"type": kind}


def _post(name: str, summary: str, body: _Schema, answer: _Schema) -> _Schema:
    operation = {
        "operationId": name,
        "summary": summary,
        "requestBody": {"required": True, "content": {"application/json": {"schema": body}}},
        "responses": {
            "200": _response("The answer, in the order of the rows.", answer),
            "4XX": _response("Why the request is refused.", _reference("Error")),
        },
    }
    return {"post": operation}


def _response(description: str, schema: _Schema) -> _Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _object(properties: dict[str, _Schema]) -> _Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _array(items: _Schema) -> _Schema:
    return {"type": "array", "items": items}


def _reference(name: str) -> _Schema:
    return {"$ref": _SCHEMAS + name}
