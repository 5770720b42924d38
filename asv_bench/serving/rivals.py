"""The servers to compare with, on the same settings of uvicorn: rivals.py constant|fastapi FILE."""

import pickle
import sys
from pathlib import Path
from typing import Any

from fastforest._serving.server import Address, run


def constant(answer: bytes) -> Any:
    """Return the least application that reads a request and answers it."""
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]

    async def app(scope: Any, receive: Any, send: Any) -> None:
        await receive()
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": answer})

    return app


def around_pipeline(pickled: bytes) -> Any:
    """Return the usual FastAPI service, which runs the pipeline once for each request."""
    import pandas as pd
    from fastapi import FastAPI

    app, pipeline = FastAPI(), pickle.loads(pickled)

    @app.post("/predict")
    async def predict(record: dict[str, Any]) -> dict[str, Any]:
        return {"probabilities": pipeline.predict_proba(pd.DataFrame([record])).tolist()}

    return app


if __name__ == "__main__":
    make_app = {"constant": constant, "fastapi": around_pipeline}[sys.argv[1]]
    run(make_app(Path(sys.argv[2]).read_bytes()), Address("127.0.0.1", 0))
