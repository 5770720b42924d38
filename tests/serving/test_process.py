"""The command: workers, signals and pickles."""

import http.client
import json
import pickle
import socket
import sys
from pathlib import Path

import pytest

import fastforest
from fastforest._cli import main
from support.serving import expected_columns, people, pipeline, records_of, running, wait_for


def assert_finishes_in_flight(server):
    X = people()[0]
    body = json.dumps(records_of(X)).encode()
    head = f"POST /predict HTTP/1.1\r\nexpect: 100-continue\r\ncontent-length: {len(body)}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", server.port), 60) as connection:
        connection.sendall(head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        wait_for(lambda: "Waiting for connections" in server.log.read_text(), server.log)
        connection.sendall(body)
        response = http.client.HTTPResponse(connection)
        response.begin()
        assert json.load(response) == expected_columns(pipeline(), X)
    assert server.process.wait(60) == 0
    assert "Traceback" not in server.log.read_text()


def test_sigterm_finishes_the_request_in_flight(tmp_path):
    fastforest.load(pipeline()).save(tmp_path / "model.ff")
    with running(tmp_path / "model.ff", "--name", "a b", "--unseen-categories", "error") as server:
        assert server.client.get("/v2/models/a%20b/ready").json() == {"name": "a b", "ready": True}
        unseen = server.client.post("/predict", json={"age": 1, "town": "Lund", "kids": 1})
        assert "unseen" in unseen.json()["error"]
        assert_finishes_in_flight(server)


@pytest.mark.parametrize("name", ["model.ff", "model.pkl"])
def test_workers_map_one_file(tmp_path, name):
    predictor, temporary = fastforest.load(pipeline()), tmp_path / "temporary"
    predictor.save(tmp_path / "model.ff")
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(predictor))
    temporary.mkdir()
    options = ("--workers", "2", "--allow-pickle")
    with running(tmp_path / name, *options, TMPDIR=str(temporary)) as server:
        wait_for(lambda: server.log.read_text().count("Started server") == 2, server.log)
        mapped = tmp_path / name if name == "model.ff" else next(temporary.glob("*/model.ff"))
        if sys.platform == "linux":
            for line in server.log.read_text().splitlines():
                if "Started server" in line:
                    worker = line.partition("[")[2].rstrip("]")
                    assert str(mapped) in Path("/proc", worker, "maps").read_text()
        assert_finishes_in_flight(server)
    assert not list(temporary.glob("fastforest*"))


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_pickle_needs_the_flag(tmp_path, capsys, workers):
    (tmp_path / "model.ff").write_bytes(pickle.dumps(pipeline()))
    assert main(["serve", str(tmp_path / "model.ff"), "--port", "0", "--workers", workers]) == 1
    assert "--allow-pickle" in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--host=", "--port=65536", "--workers=0", "--name=a/b"])
def test_bad_options_are_refused(option, capsys):
    with pytest.raises(SystemExit):
        main(["serve", "absent.ff", option])
    assert option.partition("=")[0] in capsys.readouterr().err
