"""Runs the application in uvicorn, in this process or in several workers."""

import json
import os
import signal
import sys
from typing import Any, NamedTuple

import uvicorn

from fastforest._predictor import Predictor, load
from fastforest._serving.app import App
from fastforest._serving.connection import Connection
from fastforest._serving.service import Service

# uvicorn starts its workers afresh, and hands them nothing but the environment.
_WORKER_SETTINGS = "FASTFOREST_WORKER_SETTINGS"
_SHUTDOWN_SECONDS = 60
# uvicorn kills a worker that is silent this long, as a large body on a busy machine can make it.
_SILENT_SECONDS = 60


class Address(NamedTuple):
    host: str
    port: int


def serve(predictor: Predictor, name: str, address: Address) -> None:
    """Serve a model in this process, until a signal stops it."""
    run(App(Service(predictor, name)), address)


def serve_mapped(path: str, name: str, address: Address, n_workers: int, **settings: Any) -> None:
    """Serve a saved file in workers that each map it. `settings` are keywords of `load`."""
    os.environ[_WORKER_SETTINGS] = json.dumps([os.path.abspath(path), name, settings])
    run(f"{__name__}:make_worker_app", address, workers=n_workers, factory=True)


def make_worker_app() -> App:
    """Return the application of one of the workers that `serve_mapped` starts."""
    path, name, settings = json.loads(os.environ[_WORKER_SETTINGS])
    return App(Service(load(path, mmap=True, **settings), name))


def run(app: Any, address: Address, workers: int = 1, factory: bool = False) -> None:
    """Run any ASGI application with the server's settings."""
    # uvicorn finishes the requests in flight, and then passes the signal on to this handler.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    uvicorn.run(
        app,
        host=address.host,
        port=address.port,
        workers=workers,
        factory=factory,
        http=Connection,
        interface="asgi3",
        ws="none",
        lifespan="off",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=_SILENT_SECONDS,
    )
