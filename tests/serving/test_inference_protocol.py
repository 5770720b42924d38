"""The Open Inference Protocol, through Triton's own client."""

import json

import numpy as np
import pytest
import tritonclient.http as triton
from sklearn.ensemble import RandomForestRegressor
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import fastforest
from fastforest._serving import inference_protocol
from fastforest._serving.service import Service
from support.serving import expected_columns, people, pipeline

INFER = "/v2/models/churn/infer"


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as opened:
        yield opened


def tensor(name, array, is_binary=True):
    made = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    made.set_data_from_numpy(array, binary_data=is_binary)
    return made


def test_health_and_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("churn")
    assert client.is_model_ready("churn", "1")
    assert not client.is_model_ready("churn", "2")
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    metadata = client.get_model_metadata("churn")
    assert [tuple(each.values()) for each in metadata["inputs"] + metadata["outputs"]] == [
        ("age", "FP64", [-1]),
        ("town", "BYTES", [-1]),
        ("kids", "FP64", [-1]),
        ("prediction", "BYTES", [-1]),
        ("proba_går", "FP64", [-1]),
        ("proba_stays", "FP64", [-1]),
    ]
    with pytest.raises(InferenceServerException, match="the model is 'churn'"):
        client.get_model_metadata("other")


@pytest.mark.parametrize("is_binary", [True, False])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_a_tensor_for_each_feature(client, is_binary, shape):
    X = people()[0]
    inputs = [tensor(name, X[name].to_numpy().reshape(shape), is_binary) for name in X]
    expected = expected_columns(pipeline(), X)
    outputs = None if is_binary else [triton.InferRequestedOutput(n, False) for n in expected]
    result = client.infer("churn", inputs, outputs=outputs, request_id="7")
    found = {name: result.as_numpy(name).tolist() for name in expected}
    found["prediction"] = [own.decode() if is_binary else own for own in found["prediction"]]
    assert found == expected
    assert result.get_response()["id"] == "7"
    chosen = client.infer("churn", inputs, "1", [triton.InferRequestedOutput("proba_stays")])
    assert [output["name"] for output in chosen.get_response()["outputs"]] == ["proba_stays"]


@pytest.mark.parametrize("is_binary", [True, False])
@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i8", "i1", "u2", "u8", "?"])
def test_one_matrix_of_any_type(dtype, is_binary):
    X = (np.random.default_rng(0).random((30, 2)) * 3).round(1).astype(dtype)
    model = RandomForestRegressor(2, random_state=0).fit(X, np.arange(30))
    body, length = triton.InferenceServerClient.generate_request_body([tensor("x", X, is_binary)])
    service = Service(fastforest.load(model), "model")
    body, length = inference_protocol.infer(service, body, length and b"%d" % length)
    result = triton.InferenceServerClient.parse_response_body(body, header_length=length)
    assert result.as_numpy("prediction").tolist() == model.predict(X).tolist()


def request(**changes):
    age = {"name": "age", "shape": [1], "datatype": "FP64", "data": [30]} | changes
    town = {"name": "town", "shape": [1], "datatype": "BYTES", "data": ["Oslo"]}
    return {"inputs": [age, town, {"name": "kids", "shape": [1], "datatype": "INT8", "data": [1]}]}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "missing required field `inputs`"),
        ({"inputs": []}, "length >= 1"),
        (request() | {"id": 7}, "$.id"),
        (request() | {"outputs": [{"name": "odds"}]}, "no output 'odds'"),
        (request(name="height"), "lacks the key 'age'"),
        (request(name="town"), "given twice"),
        (request(datatype="fp64"), "'fp64' is none of"),
        (request(shape=[2**64, 2**64]), "do not make the shape"),
        (request(shape=[-1]), ">= 0"),
        (request(shape=[2], data=[1, 2]), "for each of the 2 rows"),
        (request(shape=[2, 1], data=[[1, 2], []]), "rows do not make"),
        (request(data=["30"]), "got `str`"),
        (request(datatype="INT32", data=[1.5]), "got `float`"),
        (request(datatype="UINT8", data=[256]), "from 0 to 255"),
        (request(data=None), "either data or"),
        (request(data=None, parameters={"binary_data_size": 8}), "the body ends"),
        ({"inputs": request(name="x", shape=[1, 1])["inputs"][:1]}, "has 3 features"),
    ],
)
def test_a_bad_request_names_its_cause(server, body, cause):
    response = server.client.post(INFER, json=body)
    assert response.status_code == 400
    assert cause in response.json()["error"]


@pytest.mark.parametrize(
    ("datatype", "size", "binary", "cause"),
    [
        ("FP64", 7, bytes(7), "multiple of element size"),
        ("FP64", 8, bytes(9), "belong to no input"),
        ("BYTES", 5, b"\xff\xff\xff\xffa", "longer than the binary data"),
        ("BYTES", 5, b"\x01\0\0\0\xff", "utf-8"),
    ],
)
def test_bad_binary_data_name_their_cause(server, datatype, size, binary, cause):
    head = json.dumps(request(datatype=datatype, data=None, parameters={"binary_data_size": size}))
    for length, words in ((len(head), cause), (10**6, "within the body"), (-1, "within the body")):
        headers = {"Inference-Header-Content-Length": str(length)}
        response = server.client.post(INFER, content=head.encode() + binary, headers=headers)
        assert response.status_code == 400
        assert words in response.json()["error"]
