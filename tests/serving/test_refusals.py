"""Bad requests get a 4xx that names the cause, and the server lives on."""

import asyncio
import contextlib
import http.client
import json
import socket
import threading

import httpx
import pytest

import fastforest
from fastforest._serving import app, json_bodies, limits
from fastforest._serving.service import Service
from support.serving import expected_columns, people, pipeline, records_of

GOOD = {"age": 41, "town": "Oslo", "kids": 2}


@pytest.mark.parametrize("path", ["/predict", "/explain"])
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{"age": 41,}', "line 1 column"),
        (b'{"town": "\xff"}', "utf-8"),
        (b"9" * 5000, "digits"),
        (b"[" * 33 + b"]" * 33, "limit of 32 levels"),
        (b'{"a":' * 100_000, "limit of 32 levels"),
        (b"null", "expected a record"),
        ([41, "Oslo", 2], "expected a record"),
        ([GOOD, 7], "Record 1"),
        ([[41, "Oslo", 2], [41]], "row 1"),
        ([[41]], "has 3 features"),
        ({}, "'age', 'town', 'kids'"),
        ([GOOD, {"age": 1, "town": "Oslo"}], "Record 1 lacks the key 'kids'"),
        (GOOD | {"age": "\ud800"}, "'age'"),
        (GOOD | {"age": 10**400}, "'age'"),
        (GOOD | {"kids": {}}, "'kids'"),
        (GOOD | {"town": ["Oslo"]}, "'town'"),
        (GOOD | {"town": 7}, "'town'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_names_its_cause(server, path, body, cause):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = server.client.post(path, content=content)
    assert response.status_code == 400
    assert cause in response.json()["error"]


def test_brackets_in_text_are_not_nesting():
    value = ["\\", "[" * 40, '"' + "{" * 40, json.loads("[" * 31 + "]" * 31)]
    assert json_bodies.decode(json.dumps(value).encode()) == value


def test_other_routes_methods_and_encodings(server):
    client = server.client
    assert client.post("/v2/repository/models/churn/load", json={}).status_code == 404
    assert client.get("/churn.ff").status_code == 404
    assert client.get("/predict").headers["allow"] == "POST"
    assert client.post("/v2/health/live").status_code == 405
    assert client.head("/v2/health/live").status_code == 200
    assert (
        client.post("/predict", json=GOOD, headers={"Content-Encoding": "gzip"}).status_code == 415
    )
    assert client.put("/predict", json=GOOD).status_code == 405


def test_a_record_is_not_answered_before_its_body_ends(server):
    body = json.dumps(GOOD).encode()
    length = {"Content-Length": str(len(body) + 1)}
    for headers in ({}, length):
        response = server.client.post("/predict", content=iter([body, b"}"]), headers=headers)
        assert response.status_code == 400


def test_an_offer_of_http_2_is_declined_and_the_body_kept(server):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    for rows in (GOOD, [GOOD] * 3000, GOOD):
        expected = server.client.post("/predict", json=rows).json()
        assert server.client.post("/predict", json=rows, headers=offer).json() == expected
    assert server.client.request("CONNECT", "/predict", headers=offer).is_client_error


def test_a_declared_size_is_refused_before_the_body_comes(server):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request("POST", "/predict", headers={"Content-Length": str(2**40)})
        response = connection.getresponse()
        assert response.status == 413
        assert b"33,554,432 bytes" in response.read()


def test_a_client_that_sends_too_much_still_reads_the_refusal(server):
    chunks = [b" " * 2**20] * 40
    response = server.client.post("/predict", content=iter(chunks), headers={"Connection": "close"})
    assert response.status_code == 413


def test_too_many_values_are_refused(server, monkeypatch):
    response = server.client.post("/predict", content=b"[" + b"0," * limits.MOST_VALUES + b"0]")
    assert response.status_code == 413
    assert "the body has 5,000,001 values" in response.text
    monkeypatch.setattr(limits, "MOST_VALUES", 5)
    service = Service(fastforest.load(pipeline()), "churn")
    for method in (service.predict, service.explain):
        with pytest.raises(limits.Refusal, match="the answer has"):
            method(json.dumps([GOOD] * 2).encode())


def test_keys_are_limited_for_each_object_of_a_large_body(monkeypatch):
    monkeypatch.setattr(json_bodies, "MOST_KEYS", 3)
    monkeypatch.setattr(json_bodies, "_PIECE_BYTES", 0)
    full = {"a": GOOD, "b:": [GOOD, GOOD, ":::"], "c": {}}
    for value in (full, [full, full]):
        assert json_bodies.decode(json.dumps(value).encode()) == value
    for value in (full | {"d": 1}, [GOOD, {"a": GOOD | {"d": 1}}, GOOD]):
        with pytest.raises(limits.Refusal, match="limit of 3 keys"):
            json_bodies.decode(json.dumps(value).encode())


def test_a_large_body_is_decoded_in_small_pieces_at_any_depth(monkeypatch):
    sizes, decode = [], json_bodies._decode
    monkeypatch.setattr(json_bodies, "_PIECE_BYTES", 100)
    monkeypatch.setattr(json_bodies, "_PIECE_ITEMS", 4)
    monkeypatch.setattr(json_bodies, "_decode", lambda x: sizes.append(len(x)) or decode(x))
    value = {"inputs": [{"data": [[10**60] * 9, [0.1] * 99, []], "name": "a,]"}, None]}
    assert json_bodies.decode(json.dumps(value, indent=1).encode()) == value
    assert 0 < max(sizes) <= 100


def test_endless_headers_and_broken_requests_leave_the_server_alive(server):
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
        connection.sendall(b"GET /v2 HTTP/1.1\r\nlong: " + b"a" * limits.MOST_HEAD_BYTES)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")
    for text in (b"\0\xff", b"POST /predict HTTP/1.1\r\ncontent-length: 99\r\n\r\n{"):
        with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
            connection.sendall(text)
    assert server.client.post("/predict", json=GOOD).status_code == 200


def test_a_large_batch_is_answered_whole(server):
    X = people()[0]
    answer = server.client.post("/predict", json=records_of(X) * 400).json()
    assert answer == {name: own * 400 for name, own in expected_columns(pipeline(), X).items()}


def in_process(service):
    transport = httpx.ASGITransport(app.App(service))
    return httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1")


def test_a_large_request_blocks_neither_health_nor_small_requests(monkeypatch):
    service = Service(fastforest.load(pipeline()), "churn")
    started, may_end, columns = threading.Event(), threading.Event(), service.columns

    def held_up(X, n_rows):
        if n_rows > 1:
            started.set()
            assert may_end.wait(20)
        return columns(X, n_rows)

    monkeypatch.setattr(service, "columns", held_up)
    monkeypatch.setattr(app, "MOST_HELD_BYTES", 50_000)

    async def scenario():
        async with in_process(service) as client:
            large = asyncio.create_task(client.post("/predict", json=[GOOD] * 1000))
            await asyncio.to_thread(started.wait, 20)
            assert (await client.get("/v2/health/live")).json() == {"live": True}
            assert (await client.post("/predict", json=GOOD)).status_code == 200
            assert (await client.post("/predict", json=[GOOD] * 1000)).status_code == 429
            may_end.set()
            assert (await large).status_code == 200
            assert (await client.post("/predict", json=[GOOD] * 1000)).status_code == 200

    asyncio.run(scenario())


def test_a_stalled_body_times_out(monkeypatch):
    monkeypatch.setattr(app, "MOST_IDLE_SECONDS", 0.01)

    async def stalling():
        yield b"["
        await asyncio.sleep(60)

    async def scenario():
        async with in_process(Service(fastforest.load(pipeline()), "churn")) as client:
            return await client.post("/predict", content=stalling())

    assert asyncio.run(scenario()).status_code == 408
